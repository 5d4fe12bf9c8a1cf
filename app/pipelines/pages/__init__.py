from app.pipelines.pages import editing, following, saved

routers = [editing.router, saved.router, following.router]
