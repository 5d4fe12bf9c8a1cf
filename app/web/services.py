"""Routes name the long-lived objects that they need, and `main` supplies them."""

from typing import Annotated, Any

from fastapi import Depends
from fastapi.requests import HTTPConnection

from app.db import Database
from app.settings import Settings


def service_of[T](request: HTTPConnection, kind: type[T]) -> T:
    """For what runs with every request: FastAPI would resolve a dependency at each mention."""
    found: T = request.app.state.services[kind]
    return found


def service(kind: type) -> Any:
    async def look_up(request: HTTPConnection) -> object:
        return service_of(request, kind)

    return Depends(look_up)


Db = Annotated[Database, service(Database)]
Config = Annotated[Settings, service(Settings)]
