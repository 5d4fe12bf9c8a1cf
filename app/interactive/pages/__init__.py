from app.interactive.pages import launching, showing
from app.interactive.pages.sockets import router as sockets

routers = [launching.router, showing.router]

__all__ = ["routers", "sockets"]
