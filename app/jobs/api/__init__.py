from fastapi import APIRouter

from app.jobs.api import jobs, logs

router = APIRouter()
for part in (jobs, logs):
    router.include_router(part.router)
