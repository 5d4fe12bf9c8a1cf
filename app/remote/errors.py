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


class AnswerTooLong(RemoteError):
    """Asking again will not help, but asking for less may."""


class RemoteFileMissing(RemoteError):
    status = 404


class RemoteFileChanged(RemoteError):
    """It is not the file that the request took it for."""

    status = 412


_STATUSES = {
    403: ("EACCES", "EPERM", "EROFS"),
    409: ("EEXIST", "ENOTEMPTY", "EBUSY", "ECANCELED"),
    422: ("EISDIR", "ENOTDIR", "EINVAL", "ENAMETOOLONG", "ELOOP", "EXDEV", "EFBIG"),
    429: ("EMFILE",),
    507: ("ENOSPC", "EDQUOT"),
}


def failure(message: str, code: str | None) -> RemoteError:
    """The error for the name of an `errno`. Its number would differ between systems."""
    kinds = {"ENOENT": RemoteFileMissing, "ESTALE": RemoteFileChanged}
    error = kinds.get(code or "", RemoteError)(message)
    error.status = next((n for n, codes in _STATUSES.items() if code in codes), error.status)
    return error
