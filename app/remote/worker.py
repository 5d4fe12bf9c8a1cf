"""The worker: runs on the cluster as the member and serves the portal over one channel.

This file is sent over the channel and never installed. It may use only the standard library
of Python 3.6. A frame is two lengths, a JSON header and a body of bytes; requests arrive on
descriptor 3 and are answered, in any order, on descriptor 4.
"""

import contextlib
import errno
import json
import os
import pwd
import re
import selectors
import signal
import stat
import struct
import subprocess
import tempfile
import threading
import time
from typing import Any, BinaryIO, Callable, Dict, Iterator, List, Optional, Set, Tuple

Json = Dict[str, Any]
Reply = Tuple[Json, bytes]

LENGTHS = struct.Struct(">II")
SILENCE_LIMIT = 45.0
SUBMIT_LIMIT = 120.0
ADVICE = {
    errno.ENOSPC: ". The disk is full: delete or move something there, then try again.",
    errno.EDQUOT: ". Your quota of space or files is full: delete or move some, then try again.",
}


def login_environment() -> Dict[str, str]:
    # Python adds LC_CTYPE to its own environment, and jobs should not inherit that.
    try:
        with open("/proc/self/environ", "rb") as file:
            pairs = (os.fsdecode(entry).partition("=") for entry in file.read().split(b"\0"))
            return {name: value for name, _, value in pairs if name}
    except OSError:
        return dict(os.environ)


ENVIRONMENT = login_environment()
children: Set[int] = set()


class Request:
    def __init__(self, header: Json, body: bytes) -> None:
        self.id = header.pop("id")
        self.operation = header.pop("op")
        self.room = header.pop("room", None)  # For the reply's header and body.
        self.arguments = header
        self.body = body
        self.cancelled = threading.Event()

    def polls(self, shortest: float, longest: float) -> Iterator[None]:
        """Yield until cancelled: often at first, and less often the longer nothing happens."""
        started = time.monotonic()
        while True:
            yield
            pause = (time.monotonic() - started) / 200
            if self.cancelled.wait(min(max(pause, shortest), longest)):
                return


# Commands


def signal_group(pid: int, number: int) -> None:
    with contextlib.suppress(OSError):
        os.killpg(pid, number)


def collect(process: Any, timeout: float, limit: int) -> Tuple[bytes, bytes, Optional[str]]:
    """The process's output, and "timeout" or "limit" if we stopped listening early."""
    output = {process.stdout: bytearray(), process.stderr: bytearray()}
    deadline = time.monotonic() + timeout
    cut = None
    with selectors.DefaultSelector() as selector:
        for pipe in output:
            selector.register(pipe, selectors.EVENT_READ)
        while selector.get_map() and not cut:
            for key, _ in selector.select(deadline - time.monotonic()):
                chunk = os.read(key.fd, 65536)
                output[key.fileobj] += chunk
                if not chunk:
                    selector.unregister(key.fileobj)
            if sum(map(len, output.values())) > limit:
                cut = "limit"
            elif selector.get_map() and time.monotonic() >= deadline:
                cut = "timeout"
    return bytes(output[process.stdout]), bytes(output[process.stderr]), cut


def execute(command: Json, stdin: Any = subprocess.DEVNULL, outlive: bool = False) -> Reply:
    unwanted = re.compile(command["unset"])
    environment = {k: v for k, v in ENVIRONMENT.items() if not unwanted.fullmatch(k)}
    with subprocess.Popen(
        [word.encode() for word in command["argv"]],
        cwd=native(command["folder"]),
        env=dict(environment, **command["env"]),
        stdin=stdin,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        start_new_session=True,
    ) as process:
        if not outlive:
            children.add(process.pid)
        stdout, stderr, cut = collect(process, command["timeout"], command["limit"])
        if cut:
            # SIGTERM first: a killed srun or salloc would leave its allocation running.
            signal_group(process.pid, signal.SIGTERM)
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(2)
            signal_group(process.pid, signal.SIGKILL)
    children.discard(process.pid)
    message = stderr[-65536:].decode("utf-8", "replace")
    return {"status": process.returncode, "stderr": message, "cut": cut}, stdout


def run(request: Request, command: Json) -> Reply:
    if not request.body:
        return execute(command)
    with tempfile.TemporaryFile() as stdin:
        stdin.write(request.body)
        stdin.seek(0)
        return execute(command, stdin)


# Files


def native(path: str) -> bytes:
    """Paths are UTF-8, whatever the login's locale says."""
    return os.path.expanduser(path.encode("utf-8", "surrogateescape"))


def read_range(path: str, offset: int, length: int) -> Reply:
    # Opening anew makes NFS and Lustre look for other hosts' writes. A FIFO must not block us.
    descriptor = os.open(native(path), os.O_RDONLY | os.O_NONBLOCK)
    try:
        status = os.fstat(descriptor)
        if not stat.S_ISREG(status.st_mode):
            raise OSError(errno.EINVAL, "Not a regular file", path)
        start = max(status.st_size + offset, 0) if offset < 0 else offset
        data = os.pread(descriptor, length, start)
    finally:
        os.close(descriptor)
    return {"offset": start, "size": max(status.st_size, start + len(data) if data else 0)}, data


def read(request: Request, path: str, offset: int, length: int) -> Reply:
    return read_range(path, offset, length)


def follow(request: Request, path: str, offset: int, length: int, size: int) -> Reply:
    """Like read, but waits until the file exists and its size differs from `size`."""
    for _ in request.polls(0.04, 1):
        with contextlib.suppress(FileNotFoundError):
            header, data = read_range(path, offset, length)
            if header["size"] != size:
                return header, data
    return {}, b""


def write_whole(path: bytes, data: bytes, sync: bool = True) -> None:
    """Readers see the old file or the new one, never a part. New files are private."""
    path = os.path.realpath(path)
    draft = None
    try:
        descriptor, draft = tempfile.mkstemp(dir=os.path.dirname(path), prefix=b".batchdeck-")
        with open(descriptor, "wb") as file:
            file.write(data)
            file.flush()
            with contextlib.suppress(FileNotFoundError):
                os.fchmod(descriptor, stat.S_IMODE(os.stat(path).st_mode))
            if sync:
                os.fsync(descriptor)
        os.rename(draft, path)
    except OSError as error:
        if draft:
            os.unlink(draft)
        raise OSError(error.errno, error.strerror, path) from None


def write(request: Request, path: str) -> Reply:
    write_whole(native(path), request.body)
    return {}, b""


def make_folders(request: Request, paths: List[str], mode: int) -> Reply:
    for path in paths:
        os.makedirs(native(path), mode, exist_ok=True)
    return {}, b""


def remove(request: Request, paths: List[str]) -> Reply:
    for path in paths:
        with contextlib.suppress(FileNotFoundError):
            os.unlink(native(path))
    return {}, b""


def names_in(folder: str) -> Set[str]:
    try:
        return {name.decode("utf-8", "replace") for name in os.listdir(native(folder))}
    except FileNotFoundError:
        return set()


def watch(request: Request, folder: str, seen: Optional[List[str]]) -> Reply:
    """The names in `folder`, once there is one that is not among `seen`. Without that, at once."""
    known = set(seen or ())
    for _ in request.polls(0.1, 0.25):
        present = names_in(folder)
        if seen is None or present - known:
            return {}, "/".join(present).encode()
    return {}, b""


# Submitting


def submit(
    request: Request,
    folder: str,
    folders: Dict[str, int],
    files: Dict[str, str],
    requires: List[str],
    command: Optional[Json],
) -> Reply:
    """Claim `folder`, and only then write the script and run the command, leaving a receipt.

    Whoever finds the folder claimed gets its receipt, or none while the outcome is open.
    Without a command, claiming just makes sure that a delayed request can never submit.
    """
    receipt_path = os.path.join(native(folder), b"receipt.json")
    for parent in (os.path.dirname(os.path.dirname(folder)), os.path.dirname(folder)):
        os.makedirs(native(parent), 0o700, exist_ok=True)
    try:
        os.mkdir(native(folder), 0o700)
    except FileExistsError:
        try:
            with open(receipt_path, "rb") as file:
                return {"receipt": json.loads(file.read().decode())}, b""
        except (FileNotFoundError, ValueError):
            return {"receipt": None}, b""

    receipt: Json = {"not_sent": "It did not reach the cluster in time."}
    if command:
        try:
            for path in requires:
                os.stat(native(path))
            for path, mode in folders.items():
                os.makedirs(native(path), mode, exist_ok=True)
            for path, text in files.items():
                write_whole(native(path), text.encode())
            # The scheduler reads it on this host, so it need not wait for a shared disk.
            write_whole(os.path.join(native(folder), b"job.sh"), request.body, sync=False)
            receipt, stdout = execute(command, outlive=True)
            receipt["stdout"] = stdout.decode("utf-8", "replace")
        except OSError as error:
            receipt = {"not_sent": describe(error)}
    # The answer matters more than its copy, which a full disk may refuse.
    with contextlib.suppress(OSError):
        write_whole(receipt_path, json.dumps(receipt).encode(), sync=False)
    return {"receipt": receipt}, b""


# The channel


def hello(request: Request, variables: List[str]) -> Reply:
    return {
        "user": pwd.getpwuid(os.getuid()).pw_name,
        "home": os.path.expanduser("~"),
        "variables": {name: ENVIRONMENT[name] for name in variables if name in ENVIRONMENT},
    }, b""


def ping(request: Request) -> Reply:
    return {}, b""


OPERATIONS: Dict[str, Callable[..., Reply]] = {}
for function in (hello, ping, run, read, follow, write, make_folders, remove, watch, submit):
    OPERATIONS[function.__name__] = function


def learn(source: bytes) -> None:
    """Take on the operations of a module that the portal has sent along."""
    module: Json = {}
    exec(source, module)
    OPERATIONS.update((operation.__name__, operation) for operation in module["OPERATIONS"])


def describe(error: OSError) -> str:
    name = error.filename
    if isinstance(name, bytes):
        name = name.decode("utf-8", "replace")
    reason = f"{error.strerror}{ADVICE.get(error.errno or 0, '')}"
    return f"{name}: {reason}" if name else reason


class Server:
    def __init__(self, requests: BinaryIO, replies: BinaryIO) -> None:
        self.requests = requests
        self.replies = replies
        self.sending = threading.Lock()
        self.open: Dict[int, Request] = {}
        self.heard = threading.Event()
        self.closed = threading.Event()

    def serve(self) -> None:
        threading.Thread(target=self.listen, daemon=True).start()
        while not self.closed.is_set() and self.heard.wait(SILENCE_LIMIT):
            self.heard.clear()
        for pid in list(children):
            signal_group(pid, signal.SIGTERM)
        # A submission under way is seen through, so that its receipt exists.
        deadline = time.monotonic() + SUBMIT_LIMIT
        while self.submitting() and time.monotonic() < deadline:
            time.sleep(0.05)

    def submitting(self) -> bool:
        return any(request.operation == "submit" for request in list(self.open.values()))

    def listen(self) -> None:
        try:
            while True:
                header_length, body_length = LENGTHS.unpack(self.receive(LENGTHS.size))
                header = json.loads(self.receive(header_length).decode())
                self.start(Request(header, self.receive(body_length)))
                self.heard.set()
        except (EOFError, OSError):
            pass
        finally:
            self.close()

    def close(self, *_: object) -> None:
        self.closed.set()
        self.heard.set()

    def receive(self, length: int) -> bytes:
        data = self.requests.read(length)
        if len(data) < length:
            raise EOFError  # Half a request is no request.
        return data

    def start(self, request: Request) -> None:
        if request.operation == "cancel":
            self.open.get(request.id, request).cancelled.set()
            return
        # A thread each, so that one blocked file or command holds up no other.
        self.open[request.id] = request
        threading.Thread(target=self.answer, args=(request,), daemon=True).start()

    def answer(self, request: Request) -> None:
        try:
            header, body = OPERATIONS[request.operation](request, **request.arguments)
        except OSError as error:
            code = errno.errorcode.get(error.errno or 0)
            header, body = {"error": describe(error), "code": code}, b""
        except Exception as error:
            header, body = {"error": repr(error), "code": None}, b""
        del self.open[request.id]
        encoded = json.dumps(dict(header, id=request.id)).encode()
        if len(encoded) > request.room[0] or len(body) > request.room[1]:
            refusal = {"id": request.id, "error": "The answer was too long", "code": None}
            encoded, body = json.dumps(refusal).encode(), b""
        with self.sending, contextlib.suppress(OSError):
            self.replies.write(LENGTHS.pack(len(encoded), len(body)) + encoded + body)
            self.replies.flush()


def main(requests: BinaryIO) -> None:
    for descriptor in (3, 4):
        os.set_inheritable(descriptor, False)
    threading.stack_size(512 * 1024)  # Login nodes limit address space.
    with open(4, "wb", closefd=False) as replies:
        server = Server(requests, replies)
        for number in (signal.SIGHUP, signal.SIGTERM):
            signal.signal(number, lambda *_: threading.Thread(target=server.close).start())
        server.serve()
        os._exit(0)  # Threads may be stuck in a file system that no longer answers.
