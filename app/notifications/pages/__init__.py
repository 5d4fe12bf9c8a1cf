from fastapi import APIRouter

from app.notifications.pages import reading, setting_up

load_bell = reading.load_bell

router = APIRouter()
router.include_router(reading.router)
router.include_router(setting_up.router)
