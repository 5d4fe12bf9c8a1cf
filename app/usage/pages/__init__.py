from fastapi import APIRouter

from app.usage.pages import groups, reading

router = APIRouter()
router.include_router(reading.router)
router.include_router(groups.router)
