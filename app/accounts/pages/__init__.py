from fastapi import APIRouter

from app.accounts.pages import audit, entry, own_account, people, sso

public = APIRouter()
for part in (entry, sso):
    public.include_router(part.router)

router = APIRouter()
for part in (own_account, people, audit):
    router.include_router(part.router)
