from fastapi import APIRouter

from app.clusters.pages import connecting, managing

router = APIRouter()
router.include_router(managing.router)  # First, so that /clusters/new is no cluster's name.
router.include_router(connecting.router)
