"""Every feature's API and pages."""

from fastapi import APIRouter, Depends

from app.accounts import api as account_api
from app.accounts import pages as account_pages
from app.clusters import api as cluster_api
from app.clusters import pages as cluster_pages
from app.clusters.alerts import load_seats
from app.composer import api as composer_api
from app.composer import pages as composer_pages
from app.files import api as file_api
from app.files import pages as file_pages
from app.interactive import pages as interactive_pages
from app.jobs import api as job_api
from app.jobs import pages as job_pages
from app.library import api as library_api
from app.library import pages as library_pages
from app.notifications import api as notification_api
from app.notifications import pages as notification_pages
from app.pipelines import api as pipeline_api
from app.pipelines import pages as pipeline_pages
from app.usage import api as usage_api
from app.usage import pages as usage_pages

api = APIRouter()
for feature in (
    job_api,
    composer_api,
    library_api,
    pipeline_api,
    usage_api,
    file_api,
    cluster_api,
    account_api,
    notification_api,
):
    api.include_router(feature.router)

_signed_in = APIRouter(dependencies=[Depends(load_seats), Depends(notification_pages.load_bell)])
for feature in (
    job_pages,
    composer_pages,
    interactive_pages,
    library_pages,
    usage_pages,
    pipeline_pages,
    file_pages,
    cluster_pages,
    account_pages,
    notification_pages,
):
    _signed_in.include_router(feature.router)

pages = APIRouter()
pages.include_router(_signed_in)
pages.include_router(account_pages.public)
pages.include_router(interactive_pages.sockets)


@pages.get("/healthz")
async def health() -> dict[str, str]:
    return {"status": "ok"}
