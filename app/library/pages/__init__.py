from app.library.pages import browsing, importing, managing, running, snapshots

routers = [importing.router, browsing.router, running.router, managing.router, snapshots.router]
