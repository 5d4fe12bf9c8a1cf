from fastapi import APIRouter

from app.usage.api import groups, reading

router = APIRouter()
router.include_router(reading.router)
router.include_router(groups.router)
