from fastapi import APIRouter

from app.jobs.pages import job, logs

router = APIRouter()
for part in (job, logs):
    router.include_router(part.router)
