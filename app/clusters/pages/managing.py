"""The administrator's side of clusters: adding them, and vouching for their host keys."""

from typing import Annotated

from fastapi import APIRouter, Depends, Form, Request, Response
from pydantic import BaseModel

from app.accounts import audit
from app.accounts.access import Admin, require_admin
from app.accounts.models import Act, Person
from app.clusters import registry
from app.clusters.links import MemberLinks
from app.clusters.pages.connecting import Page
from app.clusters.profiles import Sites
from app.clusters.registry import Address
from app.db import Database
from app.errors import BatchdeckError
from app.remote import ssh
from app.web.forms import Typed
from app.web.rendering import redirect, render
from app.web.services import Db

router = APIRouter(prefix="/clusters", dependencies=[Depends(require_admin)])


class ClusterForm(BaseModel):
    name: str = ""
    profile: str = "slurm"
    host: str = ""
    port: str = ""
    jump: str = ""


Submitted = Annotated[ClusterForm, Form()]


@router.get("/new")
async def new(request: Request, sites: Sites) -> Response:
    return render(request, "clusters/new.html", form=ClusterForm(), profiles=sites.all)


@router.post("/new")
async def add(request: Request, admin: Admin, db: Db, sites: Sites, form: Submitted) -> Response:
    try:
        profile = sites.named(form.profile)
        address = Address.parse(form.host.strip() or profile.host or "", form.port, form.jump)
        first = address.first_host
        key = await ssh.fetch_host_key(first)
        name = form.name.strip() or form.profile
        cluster = await db.write(registry.add_cluster, name, form.profile, address)
    except BatchdeckError as error:
        return render(request, "clusters/new.html", error=error, form=form, profiles=sites.all)
    await db.write(registry.offer_key, cluster.id, key, first.is_jump)
    await _record(db, admin, f"Added the cluster {cluster.name} at {cluster.host}.")
    return redirect(f"/clusters/{cluster.name}")


@router.post("/this-machine")
async def try_this_machine(admin: Admin, db: Db, links: MemberLinks) -> Response:
    cluster = await db.write(registry.ensure_this_machine)
    await links.connect(admin, cluster.name, "", None, patience=60)
    return redirect(f"/compose?cluster={cluster.name}")


@router.post("/{name}/trust")
async def trust_key(page: Page, fingerprint: Typed = "") -> Response:
    async def trust() -> None:
        cluster = await page.db.write(registry.trust_offered_key, page.name, fingerprint)
        await _record(page.db, page.viewer, f"Trusted {fingerprint} for {cluster.name}.")
        page.links.close(cluster_id=cluster.id)

    return await page.attempt(trust())


@router.post("/{name}/check-key")
async def check_key(page: Page) -> Response:
    async def check() -> None:
        cluster = (await page.seat()).cluster
        await registry.look_up_key(page.db, cluster)
        page.links.close(cluster_id=cluster.id)

    return await page.attempt(check())


@router.post("/{name}/address")
async def move(page: Page, form: Submitted) -> Response:
    async def change() -> None:
        address = Address.parse(form.host, form.port, form.jump)
        before = (await page.seat()).cluster
        cluster = await page.db.write(registry.move_cluster, page.name, address)
        if cluster.revision != before.revision:
            await _record(page.db, page.viewer, f"Moved {cluster.name} to {cluster.host}.")
            page.links.close(cluster_id=cluster.id)
            await registry.look_up_key(page.db, cluster)

    return await page.attempt(change(), address_form=form)


@router.post("/{name}/remove")
async def remove(page: Page) -> Response:
    cluster = (await page.seat()).cluster
    try:
        await page.db.write(registry.remove_cluster, page.name)
    except BatchdeckError as error:
        return await page.show(error=error)
    page.links.close(cluster_id=cluster.id)
    await _record(page.db, page.viewer, f"Removed the cluster {cluster.name}.")
    return redirect("/clusters")


async def _record(db: Database, admin: Person, text: str) -> None:
    await db.write(audit.record, admin.id, Act.ADMINISTRATION, text)
