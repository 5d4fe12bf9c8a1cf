from fastapi import APIRouter

from app.files.pages import browsing, changing, editing, picking, transfers

router = APIRouter()
for part in (browsing, changing, editing, picking, transfers):
    router.include_router(part.router, prefix="/files")
