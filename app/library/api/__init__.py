from fastapi import APIRouter

from app.library.api import managing, running, snapshots, templates

router = APIRouter()
for part in (templates, managing, running):
    router.include_router(part.router, prefix="/templates", tags=["templates"])
router.include_router(snapshots.router, tags=["snapshots"])
