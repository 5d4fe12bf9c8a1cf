from fastapi import APIRouter

from app.pipelines.pages import editing, following, saved

router = APIRouter()
for part in (editing, saved, following):
    router.include_router(part.router)
