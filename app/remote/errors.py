"""What can go wrong between the portal and a cluster."""

from app.errors import BatchdeckError, Conflict, Unavailable


class Unreachable(Unavailable):
    """No answer. It may pass, and says nothing of whether a request was carried out."""


class LoginRefused(Conflict):
    """The cluster said no. Only the member may try again: all share the portal's address."""


class WorkerFailed(Conflict):
    """The login worked, but the worker did not start."""


class UntrustedHostKey(Conflict):
    def __init__(self, host: str, key: str, *, jump: bool) -> None:
        super().__init__(f"{host} presented a host key that nobody has confirmed.")
        self.key = key
        self.jump = jump


class RemoteError(BatchdeckError):
    """The worker could not do what it was asked."""

    status = 502


class RemoteFileMissing(RemoteError):
    status = 404
