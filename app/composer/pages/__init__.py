from fastapi import APIRouter

from app.composer.pages import composing, importing, templating

router = APIRouter()
router.include_router(composing.router)
router.include_router(importing.router)
router.include_router(templating.router)
