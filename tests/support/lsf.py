"""An SSH server on whose PATH lie stand-ins for LSF's commands."""

import json
import shlex
import subprocess
import sys
from pathlib import Path

from tests.support.servers import SshServer

_PROGRAMS = ("bsub", "bjobs", "bhist", "bkill", "bstop", "bresume", "bqueues", "bparams")


class StandInLsf(SshServer):
    def __init__(self, home):
        super().__init__(home)
        self._folder = home / "lsf"
        self._folder.mkdir()
        commands = Path(__file__).with_name("lsf_commands.py")
        self._call = [sys.executable, "-IS", str(commands), str(self._folder)]
        for name in _PROGRAMS:
            (self._folder / name).write_text(
                f'#!/bin/sh\nexec {shlex.join(self._call)} {name} "$@"'
            )
            (self._folder / name).chmod(0o700)
        (self._folder / "jobs.json").write_text("{}")
        # A zone far from UTC, since LSF prints times without naming theirs.
        (home / ".bash_profile").write_text('export PATH="$HOME/lsf:$PATH" TZ=JST-9\n')
        self.configure()

    def __exit__(self, *_):
        super().__exit__()
        subprocess.run([*self._call, "shut_down"], check=True)

    def configure(self, minute=60, forgotten=(), loses_replies=False):
        """`minute` is in seconds. The `forgotten` ids are left to bhist."""
        settings = {"minute": minute, "forgotten": forgotten, "loses_replies": loses_replies}
        (draft := self._folder / "settings.new").write_text(json.dumps(settings))
        draft.replace(self._folder / "settings.json")

    def calls(self, program):
        """The arguments of each call so far."""
        calls = map(json.loads, (self._folder / "calls.jsonl").read_text().splitlines())
        return [arguments for name, *arguments in calls if name == program]
