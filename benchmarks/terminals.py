"""From a key on the terminal's WebSocket to its echo."""

from benchmarks.timing import Figure, timed
from tests.support.terminals import Shell, start_session

KEYS = 300


def echoes(shell):
    def press():
        shell.type("x")
        shell.read("x")

    shell.ask("ready")
    shell.type('echo list""ening; cat >/dev/null\r')
    shell.read(r"listening")
    shell.text = ""
    seconds = timed(press, KEYS)
    shell.type("\x03")
    return seconds


def measure(member, slurm):
    login = f"/interactive/clusters/{member.cluster}/shell"
    yield Figure("Keystroke, login shell", echoes(Shell(member, login)), p95_under=20)

    job = start_session(member, time="10m")
    member.wait_for(job, "running")
    shell = Shell(member, f"/interactive/jobs/{job['id']}/shell")
    yield Figure("Keystroke, in an allocation", echoes(shell), p95_under=20)

    for number in range(2, 8):
        other = Shell(member, f"{login}?number={number}")
        other.ask("ready")
        other.type("while sleep 0.1; do seq 100; done\r")
    yield Figure("The same, beside six busy terminals", echoes(shell), p95_under=20)
    member.cancel(job)
