r"""Paths as text. A name may hold any bytes, so those that cannot be shown are spelt as `\xff`.

Inside the portal, a path is a string in which bytes that are not UTF-8 are lone surrogates.
"""

import posixpath
import re
from typing import Annotated
from urllib.parse import quote, urlencode

from fastapi import Query

from app.errors import Invalid
from app.spec.site import Target

LONGEST_PATH = 4095
LONGEST_NAME = 255

Given = Annotated[str, Query(min_length=1)]

_CODE = r"x(?:[0189a-f][0-9a-f]|5c|7f)"
_ESCAPE = re.compile(rf"\\({_CODE})".encode())
_UNWRITABLE = re.compile(rf"[\udc80-\udcff]|\\(?={_CODE})")
# Forms change line breaks, and marks of direction make one name pass for another.
_INVISIBLE = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")


def raw(path: str) -> bytes:
    return path.encode(errors="surrogateescape")


def spelt(path: str) -> str:
    """For JSON. Nearly every name is spelt as itself."""
    return _UNWRITABLE.sub(_escaped, path)


def visible(path: str) -> str:
    """For pages, which spell control characters too."""
    return _INVISIBLE.sub(_escaped, spelt(path))


def read(text: str, field: str = "path") -> str:
    """The path that either spelling stands for."""
    try:
        data = _ESCAPE.sub(lambda code: bytes.fromhex(code[1][1:].decode()), text.encode())
    except UnicodeEncodeError:
        raise Invalid(r"Write bytes that are not UTF-8 as \xff.", field=field) from None
    if b"\0" in data:
        raise Invalid("A path cannot hold a NUL character.", field=field)
    if len(data) > LONGEST_PATH or max(map(len, data.split(b"/"))) > LONGEST_NAME:
        limits = f"{LONGEST_NAME} bytes, and a path {LONGEST_PATH:,}"
        raise Invalid(f"That is too long: a name may take {limits}.", field=field)
    return data.decode(errors="surrogateescape")


def resolve(target: Target, text: str, field: str = "path") -> str:
    """An absolute path. Only its first part expands, since files may be called `$USER` too."""
    first, slash, rest = read(text, field).partition("/")
    path = (target.expand(first) if first or not slash else "") + slash + rest
    return "/" + posixpath.normpath(path).lstrip("/")


def child(folder: str, text: str, field: str = "name") -> str:
    """The path of one name in `folder`, and of nothing outside it."""
    if (name := read(text, field)) in ("", ".", "..") or "/" in name:
        raise Invalid("Enter a name, with no / in it.", field=field)
    return posixpath.join(folder, name)


def is_within(path: str, folder: str) -> bool:
    return f"{path}/".startswith(folder.rstrip("/") + "/")


def address(cluster: str, path: str, action: str = "", **query: object) -> str:
    """The page that shows `path`, or does `action` with it."""
    values = {"path": spelt(path)} | {name: value for name, value in query.items() if value}
    return f"/files/{cluster}{action and '/'}{action}?{urlencode(values, doseq=True, safe='/')}"


def disposition(name: str) -> str:
    """The header that has a browser save a download under `name`."""
    plain = re.sub(r"(?a)[^\w .+=,@()-]", "_", name)
    shown = _INVISIBLE.sub("_", raw(name).decode(errors="replace"))
    return f"attachment; filename=\"{plain}\"; filename*=UTF-8''{quote(shown, safe='')}"


def _escaped(match: re.Match[str]) -> str:
    return "".join(rf"\x{byte:02x}" for byte in raw(match[0]))
