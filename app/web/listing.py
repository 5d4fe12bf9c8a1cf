"""The shape of every list in the API."""

from typing import Generic, TypeVar

from pydantic import BaseModel

T = TypeVar("T")


class Listing(BaseModel, Generic[T]):
    items: list[T]
    next: str | None = None  # The address of the following page.
