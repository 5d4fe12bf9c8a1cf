"""A person's own password, sign-ins, API tokens and secrets."""

from typing import Annotated, Any

from fastapi import APIRouter, Request, Response

from app.accounts import audit, credentials, job_secrets, people
from app.accounts.access import COOKIE, Viewer, address_of, sign_in_and_go
from app.accounts.gate import Gate
from app.accounts.models import Act, ApiToken, Person, SignIn
from app.accounts.passwords import hash_password
from app.db import Database
from app.errors import Invalid
from app.jobs.desk import JobDesk
from app.vault import Vault
from app.web.changes import Updates
from app.web.forms import Id, Typed
from app.web.rendering import redirect, render
from app.web.services import Db, service

router = APIRouter(prefix="/account")


async def _page(request: Request, db: Database, viewer: Person, **context: Any) -> Response:
    return render(
        request,
        "accounts/account.html",
        groups=(await db.read(people.groups_by_person))[viewer.id],
        sign_ins=await db.read(credentials.held_by, SignIn, viewer),
        tokens=await db.read(credentials.held_by, ApiToken, viewer),
        secrets=await db.read(job_secrets.held_by, viewer.id),
        this_sign_in=credentials.digest(request.cookies[COOKIE]),
        **context,
    )


@router.get("")
async def show(request: Request, viewer: Viewer, db: Db) -> Response:
    return await _page(request, db, viewer)


@router.post("/password")
async def change_password(
    request: Request,
    viewer: Viewer,
    db: Db,
    changes: Updates,
    gate: Annotated[Gate, service(Gate)],
    current: Typed = "",
    password: Typed = "",
) -> Response:
    try:
        await gate.check(viewer.name, current, address_of(request))
    except Invalid:
        wrong = Invalid("That is not your current password.", field="current")
        return await _page(request, db, viewer, error=wrong)
    try:
        await db.write(people.change_password, viewer, await hash_password(password))
    except Invalid as error:
        return await _page(request, db, viewer, error=error)
    changes.end_streams(viewer.id)
    return await sign_in_and_go(request, db, viewer, "/account?changed=password")


@router.post("/tokens")
async def create_token(request: Request, viewer: Viewer, db: Db, label: Typed = "") -> Response:
    try:
        token = await db.write(credentials.create_token, viewer, label)
    except Invalid as error:
        return await _page(request, db, viewer, error=error)
    await db.write(audit.record, viewer.id, Act.SIGN_IN, "Made an API token.")
    return await _page(request, db, viewer, new_token=token)


@router.post("/tokens/{token_id}/revoke")
async def revoke_token(viewer: Viewer, db: Db, changes: Updates, token_id: Id) -> Response:
    await db.write(credentials.revoke, ApiToken, viewer, token_id)
    changes.end_streams(viewer.id)
    return redirect("/account")


@router.post("/sign-ins/{sign_in_id}/revoke")
async def revoke_sign_in(viewer: Viewer, db: Db, changes: Updates, sign_in_id: Id) -> Response:
    await db.write(credentials.revoke, SignIn, viewer, sign_in_id)
    changes.end_streams(viewer.id)
    return redirect("/account")


@router.post("/secrets")
async def save_secret(
    request: Request,
    viewer: Viewer,
    db: Db,
    vault: Annotated[Vault, service(Vault)],
    name: Typed = "",
    value: Typed = "",
) -> Response:
    try:
        await db.write(job_secrets.save, vault, viewer, name, value)
    except Invalid as error:
        return await _page(request, db, viewer, error=error, secret_name=name)
    return redirect("/account#secrets")


@router.post("/secrets/{name}/delete")
async def delete_secret(
    request: Request, viewer: Viewer, db: Db, desk: JobDesk, name: str
) -> Response:
    if left_on := await desk.delete_secret(viewer, name):
        return await _page(request, db, viewer, secret_left_on=left_on)
    return redirect("/account#secrets")
