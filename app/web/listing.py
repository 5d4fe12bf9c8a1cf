"""The shape of every list in the API."""

from fastapi import Request
from pydantic import BaseModel


class Listing[T](BaseModel):
    items: list[T]
    next: str | None = None  # The address of the following page.


def next_page(request: Request, **position: int | None) -> str | None:
    if None in position.values():
        return None
    return f"{request.url.path}?{request.url.include_query_params(**position).query}"
