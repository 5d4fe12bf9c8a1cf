"""Routes name the long-lived objects that they need, and `main` supplies them."""

from typing import Annotated, Any

from fastapi import Depends
from fastapi.requests import HTTPConnection

from app.db import Database
from app.settings import Settings


def service(kind: type) -> Any:
    async def look_up(request: HTTPConnection) -> object:
        return request.app.state.services[kind]

    return Depends(look_up)


Db = Annotated[Database, service(Database)]
Config = Annotated[Settings, service(Settings)]
