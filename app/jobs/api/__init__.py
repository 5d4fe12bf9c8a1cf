from fastapi import APIRouter

from app.jobs.api import acting, logs, reading, submitting

router = APIRouter()
for part in (submitting, reading, acting, logs):
    router.include_router(part.router)
