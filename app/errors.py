"""Errors that a person will read. Each message says what happened and what to do."""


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
