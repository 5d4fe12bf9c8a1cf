"""Every feature's API and pages."""

from fastapi import Depends, FastAPI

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
from app.web.assets import static_files, static_url

_APIS = (
    job_api,
    composer_api,
    library_api,
    pipeline_api,
    usage_api,
    file_api,
    cluster_api,
    account_api,
    notification_api,
)
_PAGES = (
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
)


def add_routes(app: FastAPI) -> None:
    for api in _APIS:
        app.include_router(api.router, prefix="/api/v1")

    # One by one: given nested routers and no prefix, FastAPI builds every route anew, at once.
    frame = [Depends(load_seats), Depends(notification_pages.load_bell)]
    for feature in _PAGES:
        for router in feature.routers:
            app.include_router(router, dependencies=frame, include_in_schema=False)
    for router in (*account_pages.public, job_pages.streams, interactive_pages.sockets):
        app.include_router(router, include_in_schema=False)
    app.mount(static_url().rstrip("/"), static_files())

    @app.get("/healthz", include_in_schema=False)
    async def health() -> dict[str, str]:
        return {"status": "ok"}
