from fastapi import APIRouter

from app.accounts.pages import entry, own_account, people

public = entry.router

router = APIRouter()
router.include_router(own_account.router)
router.include_router(people.router)
