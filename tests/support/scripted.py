"""A cluster whose Slurm commands say what a test tells them to."""

import time

from app.schedulers.slurm import replies
from tests.support import servers

_SQUEUE_FIELDS = (*replies.SACCT_FIELDS[:16], *replies.SQUEUE_FIELDS[16:])


def row(fields=replies.SACCT_FIELDS, **said):
    usual = {"JobID": "51", "State": "RUNNING", "Submit": "1700000000", "NodeList": "eu-c1"}
    return "".join(str((usual | said).get(name, "")) + replies.SEPARATOR for name in fields) + "\n"


def ago(seconds):
    return int(time.time() - seconds)


def finished(job_id, start, seconds, state="COMPLETED", **more):
    times = {"Submit": start, "Start": start, "End": start + seconds}
    return {"JobID": job_id, "State": state, "ExitCode": "0:0", **times, **more}


class ScriptedSlurm(servers.SshServer):
    def set_up(self):
        (self.home / ".bash_profile").write_text("PATH=$HOME:$PATH\n")
        for name in ("squeue", "sacct", "sinfo", "sshare", "sacctmgr", "scontrol", "scancel"):
            self.command(name, "true")
        self.command("sbatch", "echo 7")

    def command(self, name, text):
        noting = f'echo {name} "$@" >> {self.home}/calls'
        (draft := self.home / "draft").write_text(f"#!/bin/sh\n{noting}\n{text}\n")
        draft.chmod(0o755)
        draft.rename(self.home / name)

    def queue(self, *jobs, first=""):
        self.prints("squeue", "".join(row(_SQUEUE_FIELDS, **job) for job in jobs), first)

    def accounting(self, *jobs):
        self.prints("sacct", "".join(row(**job) for job in jobs))

    def calls(self, name):
        lines = (self.home / "calls").read_text().split("\n")
        return [line for line in lines if line.startswith(f"{name} ")]

    def prints(self, name, text, first=""):
        self.command(name, f"{first}\ncat <<'END'\n{text}END")
