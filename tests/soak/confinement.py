"""A portal and a cluster that generated input cannot get out of."""

import asyncio
import shlex
import socket

from app.notifications import apart, apprising
from app.remote import launch, ssh
from app.remote.errors import Unreachable
from tests.support.scripted import ScriptedSlurm

_SYSTEM = ("/usr", "/bin", "/lib", "/lib64", "/etc/passwd", "/etc/alternatives")
_STAND_INS = ("sbatch", "sinfo", "sshare", "sacctmgr", "scontrol", "scancel")


def jailed_slurm(folder, bwrap):
    """It has no network, sees no other process, and can write only to its home."""
    home, shell = folder / "box", folder / "jailed-shell"
    argv = [bwrap, "--unshare-all", "--cap-drop", "ALL", "--dev", "/dev", "--bind", home, home]
    # With the stand-ins read-only, no upload can take the place of a program.
    for path in (*_SYSTEM, *(home / name for name in _STAND_INS)):
        argv += ["--ro-bind-try", path, path]
    argv += ["--remount-ro", "/", "--setenv", "PATH", "/usr/bin:/bin", "bash"]
    shell.write_text(f'#!/bin/sh\nexec {shlex.join(map(str, argv))} "$@"\n')
    shell.chmod(0o755)
    return ScriptedSlurm(home, shell=str(shell))


def confine_portal(monkeypatch, site):
    """It then dials only `site`, sends no message, and starts no worker on its own machine."""
    connect, look_up = ssh.connect, socket.getaddrinfo

    async def refuse(*_):
        raise Unreachable("The test allows no such connection.")

    async def connect_to_site(host, *rest, **options):
        is_site = (host.name, host.port) == (site.host, site.port)
        return await (connect(host, *rest, **options) if is_site else refuse())

    async def only_check(function, *args):
        if function is apprising.check_chat:
            return await asyncio.to_thread(function, *args)
        return None

    def look_up_loopback(host, *rest, **options):
        if host != site.host:
            raise socket.gaierror(socket.EAI_NONAME, "The test looks up no name")
        return look_up(host, *rest, **options)

    monkeypatch.setattr(ssh, "connect", connect_to_site)
    monkeypatch.setattr(ssh, "fetch_host_key", refuse)
    monkeypatch.setattr(launch, "on_this_machine", refuse)
    monkeypatch.setattr(apart, "call", only_check)
    monkeypatch.setattr(socket, "getaddrinfo", look_up_loopback)
