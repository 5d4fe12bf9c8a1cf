from app.composer.pages import composing, importing, templating

routers = [composing.router, importing.router, templating.router]
