from fastapi import APIRouter

from app.library.pages import browsing, importing, managing, running, snapshots

router = APIRouter()
for part in (importing, browsing, running, managing, snapshots):
    router.include_router(part.router)
