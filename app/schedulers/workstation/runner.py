# Batchdeck's job supervisor. Usage: FOLDER start JOB | cancel ID... | show ID... | recent SECONDS
#
# Passed to `python3 -c` on the workstation, so it uses only Python 3.6's standard library.
# FOLDER/ID holds a job's record, and a lock that its supervisor keeps for as long as it lives.

import contextlib
import fcntl
import json
import os
import re
import resource
import signal
import socket
import subprocess
import sys
import time
from typing import Any, Dict, List, Optional

Record = Dict[str, Any]

GRACE = 10  # Seconds between SIGTERM and SIGKILL.


def job_ids(root: str) -> List[int]:
    os.makedirs(root, 0o700, exist_ok=True)
    return sorted(int(name) for name in os.listdir(root) if name.isdigit())


def claim_id(root: str) -> str:
    while True:
        job_id = str(max(job_ids(root), default=0) + 1)
        with contextlib.suppress(FileExistsError):
            os.mkdir(os.path.join(root, job_id))
            return job_id


def save(folder: str, record: Record) -> None:
    with open(os.path.join(folder, "draft"), "w") as file:
        json.dump(record, file)
    os.rename(file.name, os.path.join(folder, "record"))


def load(folder: str) -> Optional[Record]:
    try:
        with open(os.path.join(folder, "lock")) as lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
                supervised = False
            except BlockingIOError:
                supervised = True
        with open(os.path.join(folder, "record")) as file:
            record: Record = json.load(file)
    except FileNotFoundError:
        return None
    if record["state"] == "running" and not supervised:
        reason = "The machine restarted, or the job's supervisor was killed."
        record.update(state="failed", reason=reason, ended=time.time())
        with contextlib.suppress(OSError):  # A full disk must not hide the other jobs.
            save(folder, record)
    return record


def start(root: str, description: str) -> None:
    record = json.loads(description)
    job_id = claim_id(root)
    folder = os.path.join(root, job_id)
    lock = os.open(os.path.join(folder, "lock"), os.O_WRONLY | os.O_CREAT, 0o600)
    fcntl.flock(lock, fcntl.LOCK_EX)
    logs = []
    for pattern in (record["stdout"], record["stderr"]):
        path = re.sub("%[%j]", lambda match: job_id if match.group() == "%j" else "%", pattern)
        logs.append(
            os.open(path.encode(), os.O_WRONLY | os.O_CREAT | os.O_TRUNC | os.O_APPEND, 0o666)
        )
    os.chmod(record["script"].encode(), 0o700)
    record.update(id=job_id, state="running", started=time.time(), host=socket.gethostname())
    with open(os.path.join(folder, "spare"), "w") as spare:
        spare.write(description + " " * 1000)
    save(folder, record)
    if os.fork():
        print(job_id)
        return
    os.setsid()
    os.dup2(logs[0], 1)
    os.dup2(logs[1], 2)
    record.update(supervise(folder, record), ended=time.time())
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    mebibyte = 2**20 if sys.platform == "darwin" else 2**10
    record.update(cpu=used.ru_utime + used.ru_stime, memory=used.ru_maxrss // mebibyte)
    save_outcome(folder, record)


def save_outcome(folder: str, record: Record) -> None:
    """The job may have filled the disk. The spare file has kept room, or else we wait for some."""
    with contextlib.suppress(FileNotFoundError):
        os.unlink(os.path.join(folder, "spare"))
    while os.path.isdir(folder):
        with contextlib.suppress(OSError):
            save(folder, record)
            return
        time.sleep(1)


def supervise(folder: str, record: Record) -> Record:
    environment = dict(os.environ, BATCHDECK_JOB_ID=record["id"])
    argv = [word.encode() for word in (record["script"], *record["arguments"])]
    try:
        job = subprocess.Popen(argv, env=environment, start_new_session=True)
    except OSError as error:
        return {"state": "failed", "reason": f"The script cannot be run: {error.strerror}."}

    deadline = time.monotonic() + (record["time_limit"] or float("inf"))
    outcome: Record = {}
    while not outcome:
        with contextlib.suppress(subprocess.TimeoutExpired):
            job.wait(0.2)
        if job.returncode is not None:
            code = job.returncode if job.returncode >= 0 else 128 - job.returncode
            outcome = {"state": "failed" if code else "completed", "exit_code": code}
        elif os.path.exists(os.path.join(folder, "cancel")):
            outcome = {"state": "cancelled"}
        elif time.monotonic() > deadline:
            outcome = {"state": "timeout"}
    stop(job)
    return outcome


def stop(job: "subprocess.Popen[bytes]") -> None:
    """End the job's whole session: programs such as `timeout` leave its process group."""
    signal_session(job.pid, signal.SIGTERM)
    deadline = time.monotonic() + GRACE
    while (job.poll() is None or signal_session(job.pid, 0)) and time.monotonic() < deadline:
        time.sleep(0.05)
    signal_session(job.pid, signal.SIGKILL)


def signal_session(session: int, number: int) -> bool:
    """Whether it still has a process."""
    pids = os.listdir("/proc") if os.path.isdir("/proc") else [str(session)]
    groups = set()
    for pid in map(int, filter(str.isdigit, pids)):
        with contextlib.suppress(OSError):
            if os.getsid(pid) == session:
                groups.add(os.getpgid(pid))
    for group in groups:
        with contextlib.suppress(OSError):
            os.killpg(group, number)
    return bool(groups)


def cancel(root: str, *ids: str) -> None:
    # A file and no signal, since a stored process id may have gone to another process.
    for job_id in ids:
        open(os.path.join(root, job_id, "cancel"), "w").close()


def show(root: str, *ids: str) -> None:
    for record in filter(None, (load(os.path.join(root, job_id)) for job_id in ids)):
        print(json.dumps(record))


def recent(root: str, seconds: str) -> None:
    for record in filter(None, (load(os.path.join(root, str(n))) for n in job_ids(root))):
        if record.get("ended", time.time()) > time.time() - float(seconds):
            print(json.dumps(record))


if __name__ == "__main__":
    actions: Dict[str, Any] = {"start": start, "cancel": cancel, "show": show, "recent": recent}
    try:
        actions[sys.argv[2]](sys.argv[1], *sys.argv[3:])
    except OSError as failure:
        sys.exit(f"{os.fsdecode(failure.filename or sys.argv[1])}: {failure.strerror}.")
