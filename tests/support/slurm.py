"""The real Slurm that `make cluster` starts."""

import contextlib
import fcntl
import os
import re
import signal
import socket
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

from tests.support.waiting import eventually

TESTCLUSTER = Path(__file__).parents[2] / "testcluster" / "testcluster"
POINTER = Path("/run/testcluster.dir")
IMAGES = "/cluster/software/images"
JUPYTER = "/cluster/software/jupyter"
# The Unix user behind the member alice. Each process of a parallel run has its own.
ALICE = "alice" + os.environ.get("PYTEST_XDIST_WORKER", "").removeprefix("gw")


class Turn:
    """Tests take turns at the users other than alice, from their first use to the test's end."""

    def __init__(self):
        self._lock = None

    def take(self, user):
        if user != ALICE and not self._lock:
            self._lock = os.open(POINTER, os.O_RDONLY)
            fcntl.flock(self._lock, fcntl.LOCK_EX)

    def release(self):
        if self._lock:
            os.close(self._lock)
        self._lock = None


shared_users = Turn()


@dataclass(frozen=True)
class RealCluster:
    folder: Path
    port: int
    host: str = "127.0.0.1"

    @classmethod
    def find(cls):
        with contextlib.suppress(OSError):
            folder = Path(POINTER.read_text().strip())
            port = int(re.search(r"SSH_PORT=(\d+)", (folder / "env").read_text())[1])
            cluster = cls(folder, port)
            cluster.password(ALICE)
            socket.create_connection((cluster.host, port), timeout=2).close()
            return cluster
        return None

    @property
    def has_containers(self):
        return Path(IMAGES, "busybox.sif").exists()

    @property
    def known_hosts(self):
        return self.folder / "known_hosts"

    @property
    def host_key(self):
        return self.known_hosts.read_text().split(maxsplit=1)[1].strip()

    def password(self, user):
        shared_users.take(user)
        return (self.folder / "keys" / f"{user}.password").read_text().strip()

    def ssh_command(self, user):
        shared_users.take(user)
        config = str(self.folder / "ssh_config")
        return ["ssh", "-F", config, "-o", "BatchMode=yes", "-l", user, user]

    def run(self, user, command, stdin="", check=True):
        """Run a shell command as a user, past the portal."""
        done = subprocess.run(
            [*self.ssh_command(user), command], input=stdin.encode(), capture_output=True
        )
        output = (done.stdout + done.stderr).decode(errors="replace")
        assert not check or done.returncode == 0, output
        return output

    @contextlib.contextmanager
    def kept_connection(self, user):
        """Gives a function that runs a command over one shared SSH connection."""
        with tempfile.TemporaryDirectory() as folder:
            *ssh, _ = self.ssh_command(user)
            ssh += ["-oControlMaster=auto", "-oControlPersist=60", "-S", f"{folder}/s", user]
            subprocess.run([*ssh, "true"], check=True, stderr=subprocess.DEVNULL)
            yield lambda command: subprocess.check_output([*ssh, command], text=True)
            subprocess.run([*ssh, "-O", "exit"], capture_output=True)

    @contextlib.contextmanager
    def without(self, daemon):
        """Stops one of the cluster's daemons for a while. Needs root, and disturbs other tests."""
        pid = int((self.folder / "pids" / f"{daemon}.pid").read_text().split()[0])
        os.kill(pid, signal.SIGTERM)
        try:
            eventually(lambda: not Path(f"/proc/{pid}/exe").exists())
            yield
        finally:
            subprocess.run([TESTCLUSTER, "up"], check=True, capture_output=True)

    def put(self, user, path, text):
        """Write an executable file."""
        self.run(user, f"mkdir -p $(dirname {path}) && cat > {path} && chmod +x {path}", text)

    def options_read_from(self, user, scripts):
        """For each script, sbatch's own account of what it asks for."""
        each = 'while IFS= read -rd "" s; do sbatch -v --test-only <<<"$s" 2>&1; echo @@@; done'
        for said in self.run(user, each, stdin="\0".join(scripts) + "\0").split("@@@")[:-1]:
            listing = said.partition("defined options")[2].partition("end of defined")[0]
            options = dict(re.findall(r"(?m)^sbatch: ([a-z-]+) *: (.*)$", listing))
            assert "test-only" in options, said
            yield options

    def show_job(self, user, scheduler_id):
        text = self.run(user, f"scontrol show job {scheduler_id}")
        return dict(re.findall(r"(?:^|\s)([\w/:]+)=(\S*)", text))

    @contextlib.contextmanager
    def bashrc_starting_with(self, user, text):
        saved = self.run(user, "cat .bashrc")
        self.run(user, "cat > .bashrc", stdin=f"{text}\n{saved}")
        try:
            yield
        finally:
            self.run(user, "cat > .bashrc", stdin=saved)
