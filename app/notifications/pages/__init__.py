from app.notifications.pages import reading, setting_up

load_bell = reading.load_bell

routers = [reading.router, setting_up.router]
