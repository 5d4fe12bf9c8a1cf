from fastapi import APIRouter

from app.interactive.pages import launching, showing
from app.interactive.pages.sockets import router as sockets

router = APIRouter()
router.include_router(launching.router)
router.include_router(showing.router)

__all__ = ["router", "sockets"]
