"""Errors that a person will read. Each message says what happened and what to do."""

from collections.abc import Mapping
from typing import Any


class BatchdeckError(Exception):
    status = 400

    def __init__(self, message: str, *, field: str | None = None) -> None:
        super().__init__(message)
        self.message = message
        self.field = field

    def details(self) -> dict[str, object]:
        """The error as the API reports it."""
        return {"detail": self.message, "field": self.field}


class NotSignedIn(BatchdeckError):
    status = 401


class Forbidden(BatchdeckError):
    status = 403


class NotFound(BatchdeckError):
    status = 404


class Conflict(BatchdeckError):
    status = 409


class Invalid(BatchdeckError):
    status = 422


class TooManyAttempts(BatchdeckError):
    status = 429


class Unavailable(BatchdeckError):
    status = 503


def explain(problem: Mapping[str, Any]) -> str:
    """One of Pydantic's validation errors as a sentence."""
    messages = {"missing": "This is required.", "extra_forbidden": "There is no such field."}
    message = str(problem["msg"]).removeprefix("Value error, ").replace("Input should", "This must")
    return messages.get(problem["type"], message if message[-1] in ".?" else f"{message}.")
