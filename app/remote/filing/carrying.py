"""Carrying files to and from the cluster, and moving and deleting them there.

A transfer is a stream, which keeps its file open: NFS would flush at every close, and a file that
is replaced during a download must not arrive as half of each.
"""

import contextlib
import errno
import hashlib
import os
import shutil
import stat
import subprocess
import tempfile
import threading
from typing import Any, Dict, Iterator, List, Optional, Tuple

Json = Dict[str, Any]
Reply = Tuple[Json, bytes]

MOST_STREAMS = 64
LARGEST_HASHED = 2**20
WRITE_BEHIND = 32 * 2**20
SAMPLE = 4096


def native(path: str) -> bytes:
    return path.encode("utf-8", "surrogateescape")


def open_regular(path: bytes) -> Tuple[int, os.stat_result]:
    descriptor = os.open(path, os.O_RDONLY | os.O_NONBLOCK)  # A FIFO must not block us.
    status = os.fstat(descriptor)
    if not stat.S_ISREG(status.st_mode):
        os.close(descriptor)
        kind = "a folder" if stat.S_ISDIR(status.st_mode) else "a device, pipe or socket"
        raise OSError(errno.EINVAL, f"This is {kind}, not a file", path)
    return descriptor, status


def version_of(descriptor: int, status: os.stat_result) -> str:
    """Files small enough to edit go by their content, since Lustre's times are whole seconds."""
    if status.st_size <= LARGEST_HASHED:
        return hashlib.sha256(os.pread(descriptor, status.st_size, 0)).hexdigest()[:32]
    return f"{status.st_ino:x}-{status.st_size:x}-{status.st_mtime_ns:x}"


def version_at(path: bytes) -> str:
    """Empty where there is no file."""
    try:
        descriptor, status = open_regular(path)
    except FileNotFoundError:
        return ""
    try:
        return version_of(descriptor, status)
    finally:
        os.close(descriptor)


def rename_to_new(source: bytes, target: bytes) -> None:
    """Unlike a rename, a link never replaces. Folders and some file systems cannot have one."""
    try:
        os.link(source, target, follow_symlinks=False)
    except OSError:
        if os.path.lexists(target):
            raise OSError(errno.EEXIST, "That name is taken", target) from None
        os.rename(source, target)
    else:
        try:
            os.unlink(source)
        except PermissionError:
            os.unlink(target)
            raise


# Streams


class Stream:
    """Requests run in threads of their own, so each waits here for its turn.

    Opening is the first turn. So an opening that a slow disk has held up neither leaks what it
    opens after the portal has given up, nor cuts a draft that a later request is writing.
    """

    def __init__(self) -> None:
        self.path = b""
        self.changed = threading.Condition()
        self.next = 0
        self.failure: Optional[OSError] = None
        self.resources = contextlib.ExitStack()

    @contextlib.contextmanager
    def turn(self, number: int) -> Iterator[None]:
        with self.changed:
            self.changed.wait_for(lambda: self.next == number or self.failure)
            if self.failure:
                raise self.failure  # Nothing may follow a gap.
            try:
                yield
            except OSError as error:
                error.filename = error.filename or self.path
                self.failure = error
                raise
            finally:
                self.next += 1
                self.changed.notify_all()

    def close(self) -> None:
        with self.changed:
            self.failure = OSError(errno.ECANCELED, "Another transfer of this file has taken over")
            self.changed.notify_all()
            self.resources.close()


class Download(Stream):
    def open(self, path: str) -> Json:
        self.path = native(path)
        with self.turn(0):
            self.descriptor, status = open_regular(self.path)
            self.resources.callback(os.close, self.descriptor)
            self.status = status
            self.first_ends = self.ends()
            return {"size": status.st_size, "version": version_of(self.descriptor, status)}

    def ends(self) -> List[bytes]:
        """The start and the end of what the file held when it was opened."""
        length = min(self.status.st_size, SAMPLE)
        return [os.pread(self.descriptor, length, at) for at in (0, self.status.st_size - length)]

    def is_rewritten(self) -> bool:
        """A log that only grows is not: what had been written is still the same."""
        before, now = self.status, os.fstat(self.descriptor)
        if now.st_size > before.st_size:
            return self.ends() != self.first_ends
        return now.st_mtime_ns != before.st_mtime_ns

    def read(self, offset: int, length: int) -> bytes:
        data = os.pread(self.descriptor, length, offset)
        if len(data) < length or self.is_rewritten():
            raise OSError(errno.ESTALE, "It was rewritten while it was being read")
        return data


class Archive(Stream):
    def open(self, folder: str, names: List[str]) -> Json:
        with self.turn(0):
            self.start_tar(folder, names)
        return {}

    def start_tar(self, folder: str, names: List[str]) -> None:
        self.complaints = self.resources.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
        self.tar: Any = self.resources.enter_context(
            subprocess.Popen(
                # Without --no-unquote, tar reads backslashes in names as escapes.
                [b"tar", b"-cf", b"-", b"--no-unquote", b"--", *map(native, names)],
                cwd=native(folder),
                env={"PATH": os.environ.get("PATH", os.defpath)},  # TAR_OPTIONS could drop files.
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=self.complaints,
            )
        )
        self.resources.callback(self.tar.kill)

    def read(self, offset: int, length: int) -> bytes:
        data: bytes = self.tar.stdout.read(length)
        if len(data) < length and self.tar.wait():
            self.complaints.seek(0)
            said = self.complaints.read().decode("utf-8", "replace")
            # 1 means that a file changed meanwhile. A log may grow, but zeros are no file's end.
            # Where nothing was said, /tmp had no room for it.
            if self.tar.returncode != 1 or "padding with zeros" in said or not said:
                raise OSError(errno.EIO, said[-500:])
        return data


class Upload(Stream):
    """Writes a draft beside the file. Its size is how far an upload has come."""

    def open(
        self,
        path: str,
        draft: str,
        offset: int,
        size: Optional[int],
        replaces: Optional[str],
        parents: bool,
        keep: bool,
    ) -> Json:
        self.path, self.draft = places_of(path, draft)
        self.replaces, self.position, self.flushed = replaces, offset, offset
        for other in list(streams.values()):
            # After a break, the request before this one may not have noticed yet.
            if other is not self and getattr(other, "draft", None) == self.draft:
                other.close()
        with self.turn(0):
            self.prepare(offset, size, parents, keep)
        return {}

    def prepare(self, offset: int, size: Optional[int], parents: bool, keep: bool) -> None:
        folder = os.path.dirname(self.path)
        if parents:
            os.makedirs(folder, exist_ok=True)
        self.check_target()
        disk = os.statvfs(folder)
        arrived = size_of(self.draft)
        if size and disk.f_blocks and size - arrived > disk.f_bavail * disk.f_frsize:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        if offset > arrived:
            raise OSError(errno.ECANCELED, f"Only {arrived} bytes have arrived so far")
        self.open_draft()
        if not keep:
            self.resources.callback(discard, self.draft)
        os.ftruncate(self.descriptor, offset)
        self.take_permissions()

    def open_draft(self) -> None:
        existed = os.path.lexists(self.draft)
        # Whoever opened the draft of a private file in its first instant could read it all.
        mode = 0o600 if os.path.exists(self.path) else 0o666
        try:
            self.descriptor = os.open(self.draft, os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW, mode)
        except OSError as error:
            raise OSError(error.errno, error.strerror, os.path.dirname(self.draft)) from None
        self.resources.callback(os.close, self.descriptor)
        # In a group's folder it may be a colleague's, or another name of some other file.
        status = os.fstat(self.descriptor)
        if existed and (status.st_uid != os.geteuid() or status.st_nlink > 1):
            raise OSError(errno.EEXIST, "This is in the way, and is no draft of yours", self.draft)

    def check_target(self) -> None:
        version = version_at(self.path)
        if self.replaces is not None and version != self.replaces:
            reason = "It has changed since it was read" if self.replaces else "That name is taken"
            raise OSError(errno.ESTALE, reason, self.path)
        if version and not os.access(self.path, os.W_OK):
            raise OSError(errno.EACCES, "This file is read-only", self.path)

    def take_permissions(self) -> None:
        with contextlib.suppress(FileNotFoundError):
            old = os.stat(self.path)
            with contextlib.suppress(PermissionError):
                os.fchown(self.descriptor, -1, old.st_gid)
            os.fchmod(self.descriptor, old.st_mode & 0o777 | 0o600)

    def write(self, data: bytes) -> None:
        rest = memoryview(data)
        while rest:
            written = os.pwrite(self.descriptor, rest, self.position)
            self.position += written
            rest = rest[written:]
        if self.position - self.flushed > WRITE_BEHIND and hasattr(os, "posix_fadvise"):
            # Starts the disk on it now, so that little is left for the fsync at the end.
            os.posix_fadvise(self.descriptor, self.flushed, 0, os.POSIX_FADV_DONTNEED)
            self.flushed = self.position

    def finish(self) -> str:
        os.fsync(self.descriptor)  # On NFS, this is where a full disk shows.
        # Another login node may have taken the draft over, and would not have told us.
        if size_of(self.draft) != self.position:
            raise OSError(errno.ECANCELED, "The upload was discarded or restarted elsewhere")
        with finishing:
            self.check_target()
            (rename_to_new if self.replaces == "" else os.rename)(self.draft, self.path)
        return version_of(self.descriptor, os.fstat(self.descriptor))


streams: Dict[str, Any] = {}
finishing = threading.Lock()


def places_of(path: str, draft: str) -> Tuple[bytes, bytes]:
    """A link is written through, as by cp and editors."""
    real = os.path.realpath(native(path))
    return real, os.path.join(os.path.dirname(real), native(draft))


def size_of(draft: bytes) -> int:
    try:
        return os.lstat(draft).st_size
    except FileNotFoundError:
        return 0


def discard(draft: bytes) -> None:
    with contextlib.suppress(FileNotFoundError):
        os.unlink(draft)


def open_stream(request: Any, stream: str, kind: str, **details: Any) -> Reply:
    if len(streams) >= MOST_STREAMS:
        raise OSError(errno.EMFILE, f"{MOST_STREAMS} transfers are under way. Wait for one to end")
    kinds: Json = {"download": Download, "archive": Archive, "upload": Upload}
    opened = streams[stream] = kinds[kind]()
    return opened.open(**details), b""


def pull(request: Any, stream: str, turn: int, offset: int, length: int) -> Reply:
    source = streams[stream]
    with source.turn(turn):
        return {}, source.read(offset, length)


def push(request: Any, stream: str, turn: int) -> Reply:
    upload = streams[stream]
    with upload.turn(turn):
        upload.write(request.body)
    return {}, b""


def finish(request: Any, stream: str, turn: int) -> Reply:
    upload = streams[stream]
    with upload.turn(turn):
        return {"version": upload.finish()}, b""


def close_stream(request: Any, stream: str) -> Reply:
    streams.pop(stream, Stream()).close()
    return {}, b""


def upload_state(request: Any, path: str, draft: str, give_up: bool) -> Reply:
    real, beside = places_of(path, draft)
    if give_up:
        discard(beside)
    return {"offset": size_of(beside), "version": version_at(real)}, b""


# Tidying


def spare(path: bytes, roots: List[str]) -> None:
    """Refuse a storage area and all that holds one, by whichever links it is reached."""

    def located(path: bytes) -> bytes:
        folder, name = os.path.split(path)
        return os.path.join(os.path.realpath(folder), name, b"")

    for root in map(native, roots):
        if any(form.startswith(located(path)) for form in (located(root), located(root + b"/"))):
            raise OSError(errno.EPERM, "A whole storage area cannot be moved or deleted", path)


def new_folder(request: Any, path: str) -> Reply:
    if os.path.lexists(native(path)):
        raise OSError(errno.EEXIST, "That name is taken", native(path))
    os.makedirs(native(path))
    return {}, b""


def move(request: Any, path: str, to: str, roots: List[str]) -> Reply:
    source, target = native(path), native(to)
    spare(source, roots)
    os.lstat(source)
    os.stat(os.path.dirname(target))
    try:
        rename_to_new(source, target)
    except OSError as error:
        if error.errno == errno.EXDEV:
            reason = "That is on another file system. Use mv or rsync in a shell"
            raise OSError(errno.EXDEV, reason, target) from None
        raise
    return {}, b""


def on_undeletable(action: Any, path: Any, failure: Any) -> None:
    """Left to itself, rmtree names a file without its folder, and stops at one that has gone."""
    error = failure[1]
    if not isinstance(error, FileNotFoundError):
        raise OSError(error.errno, error.strerror or str(error), os.fsencode(path))


def delete(request: Any, paths: List[str], recursive: bool, roots: List[str]) -> Reply:
    modes = {path: os.lstat(path).st_mode for path in map(native, paths)}
    for path in modes:
        spare(path, roots)
    for path, mode in modes.items():
        if not stat.S_ISDIR(mode):
            os.unlink(path)
        elif recursive:
            shutil.rmtree(path, onerror=on_undeletable)
        else:
            os.rmdir(path)
    return {}, b""


OPERATIONS = (open_stream, pull, push, finish, close_stream, upload_state, new_folder, move, delete)
