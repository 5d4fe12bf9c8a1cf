from app.files.pages import browsing, changing, editing, picking, transfers

routers = [browsing.router, changing.router, editing.router, picking.router, transfers.router]
