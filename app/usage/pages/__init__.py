from app.usage.pages import groups, reading

routers = [reading.router, groups.router]
