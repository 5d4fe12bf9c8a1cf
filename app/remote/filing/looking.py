"""Looking at files, folders and disks. Nothing here changes them."""

import contextlib
import errno
import fnmatch
import glob
import os
import re
import stat
import time
from typing import Any, Callable, Dict, Iterator, List, Tuple

Json = Dict[str, Any]
Reply = Tuple[Json, bytes]

NUMBER = re.compile(r"[0-9]+")
MOST_IMAGES = 200
UNKNOWN = {"kind": "other", "size": None, "modified": 0, "mode": "?" * 10, "link": None}


def raw(path: str) -> bytes:
    return path.encode("utf-8", "surrogateescape")


def text(path: bytes) -> str:
    return path.decode("utf-8", "surrogateescape")


def described(path: bytes) -> Json:
    """A link is described by what it points to."""
    status, link = os.lstat(path), None
    if stat.S_ISLNK(status.st_mode):
        link = text(os.readlink(path))
        with contextlib.suppress(OSError):
            status = os.stat(path)
    kinds = {stat.S_IFDIR: "folder", stat.S_IFREG: "file"}
    kind = kinds.get(stat.S_IFMT(status.st_mode), "other")
    return {
        "path": text(path),
        "kind": kind,
        "size": status.st_size if kind == "file" else None,
        "modified": status.st_mtime,
        "mode": stat.filemode(status.st_mode),
        "link": link,
    }


def all_described(paths: List[bytes]) -> List[Json]:
    entries = []
    for path in paths:
        try:
            entries.append(described(path))
        except FileNotFoundError:
            pass  # Jobs delete files while we look.
        except OSError:  # One dead mount must not hide its neighbours.
            entries.append(dict(UNKNOWN, path=text(path)))
    return entries


def examine(request: Any, path: str) -> Reply:
    return {"entry": described(raw(path))}, b""


def is_folder(entry: "os.DirEntry[bytes]") -> bool:
    try:
        return entry.is_dir()
    except OSError:
        return False


def by_name(entry: "os.DirEntry[bytes]") -> str:
    """Puts epoch-9 before epoch-10."""
    return NUMBER.sub(lambda number: number.group().zfill(20), text(entry.name).lower())


def by_status(field: str) -> Callable[["os.DirEntry[bytes]"], float]:
    def key(entry: "os.DirEntry[bytes]") -> float:
        try:
            return float(getattr(entry.stat(), field))
        except OSError:
            return 0

    return key


def list_folder(
    request: Any,
    path: str,
    sort: str,
    match: str,
    hidden: bool,
    start: int,
    count: int,
    unfinished: str,
) -> Reply:
    """One page of it. Sorted by name, only that page needs `stat`, which is slow on Lustre."""
    entries = sorted(os.scandir(raw(path)), key=lambda entry: entry.name)
    drafts = [entry.path for entry in entries if entry.name.endswith(raw(unfinished))]
    if match:
        wanted = fnmatch.translate(match) if re.search(r"[*?]", match) else ".*" + re.escape(match)
        pattern = re.compile(wanted, re.IGNORECASE | re.DOTALL)
        entries = [entry for entry in entries if pattern.match(text(entry.name))]
    shown = [entry for entry in entries if hidden or not entry.name.startswith(b".")]
    keys: Json = {"name": by_name, "size": by_status("st_size"), "modified": by_status("st_mtime")}
    shown.sort(key=keys[sort.lstrip("-")], reverse=sort.startswith("-"))
    shown.sort(key=is_folder, reverse=True)
    return {
        "entries": all_described([entry.path for entry in shown[start : start + count]]),
        "total": len(shown),
        "hidden": len(entries) - len(shown),
        "unfinished": all_described(drafts[:100]),
        "writable": os.access(raw(path), os.W_OK),
    }, b""


def within(paths: List[bytes]) -> Iterator[Tuple[bytes, os.stat_result]]:
    """The paths and all beneath them, without following links."""
    waiting = list(paths)
    while waiting:
        path = waiting.pop()
        with contextlib.suppress(FileNotFoundError, PermissionError):
            status = os.lstat(path)
            yield path, status
            if stat.S_ISDIR(status.st_mode):
                waiting += [os.path.join(path, name) for name in os.listdir(path)]


def tally(request: Any, paths: List[str], seconds: float) -> Reply:
    """What the paths hold, as far as can be counted in that time."""
    deadline = time.monotonic() + seconds
    for path in paths:
        os.lstat(raw(path))
    found: Json = {"files": 0, "size": 0, "complete": True, "unreadable": None}
    for name, status in within([raw(path) for path in paths]):
        if not stat.S_ISDIR(status.st_mode):
            found["files"] += 1
            found["size"] += status.st_size
        if not stat.S_ISLNK(status.st_mode) and not os.access(name, os.R_OK):
            found["unreadable"] = text(name)
        if time.monotonic() > deadline:
            found["complete"] = False
            break
    return {"tally": found}, b""


def find(request: Any, folders: List[str], endings: List[str]) -> Reply:
    """What has one of the endings, in folders that may be given with wildcards."""
    wanted = tuple(map(raw, endings))
    paths = {path for folder in folders for path in glob.glob(os.path.join(raw(folder), b"*"))}
    found = all_described([path for path in paths if path.lower().endswith(wanted)])
    found.sort(key=lambda entry: -entry["modified"])
    return {"entries": found[:MOST_IMAGES]}, b""


def disk_of(path: bytes) -> Json:
    """The file system that the path lies on, or would once it is created."""
    real = existing = os.path.realpath(path)
    while not os.path.exists(existing):
        existing = os.path.dirname(existing)
    try:
        disk = os.statvfs(existing)
    except OSError as error:
        if error.errno not in (errno.EACCES, errno.ENOSYS):
            raise
        disk = os.statvfs_result((0,) * 10)
    return {
        "path": text(real),
        "exists": real == existing,
        "used": (disk.f_blocks - disk.f_bfree) * disk.f_frsize,
        "free": disk.f_bavail * disk.f_frsize,
        "files": disk.f_files - disk.f_ffree,
        "free_files": disk.f_favail,
    }


def disks(request: Any, paths: List[str]) -> Reply:
    return {"disks": [disk_of(raw(path)) for path in paths]}, b""


OPERATIONS = (examine, list_folder, tally, find, disks)
