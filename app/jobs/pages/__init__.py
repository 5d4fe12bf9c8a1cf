from fastapi import APIRouter

from app.jobs.pages import acting, job, lists, logs

router = APIRouter()
for part in (lists, job, acting, logs):
    router.include_router(part.router)
