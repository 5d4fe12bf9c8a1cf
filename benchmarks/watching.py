"""From something happening in a job to a client knowing of it."""

import re
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

from benchmarks.timing import Figure

# Each line is the time at which it was written, at intervals that match no poller's rhythm.
WRITER = "sleep 1; for _ in {1..150}; do echo $EPOCHREALTIME; sleep 0.0$((RANDOM % 80 + 20)); done"


def measure(member, slurm):
    job = member.submit(WRITER, name="lines")
    with ThreadPoolExecutor() as pool:
        polled = pool.submit(_poll_log, slurm, f".batchdeck/logs/lines-{job['scheduler_id']}.out")
        with member.follow(job) as events:
            delays = [d for name, data in events if name == "log" for d in _delays(data["text"])]
    baseline = "polling each second", polled.result()
    yield Figure("Log line to client", delays, *baseline, times_faster=10)


def _delays(text):
    return [time.time() - float(line) for line in re.findall(r"\d+\.\d+", text)]


def _poll_log(slurm, path):
    loop = f"exec 3<>{path}; for _ in {{1..12}}; do sleep 1; cat <&3; done"
    with subprocess.Popen(
        [*slurm.ssh_command("alice"), loop], stdout=subprocess.PIPE, text=True
    ) as ssh:
        return [delay for line in ssh.stdout for delay in _delays(line)]
