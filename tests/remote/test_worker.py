"""The worker, started over SSH under the shells and start-up files that members really have."""

import ast
import asyncio
import io
import os
from contextlib import asynccontextmanager, closing
from pathlib import Path

import pytest

from app.remote import client, launch, ssh
from app.remote.commands import Command
from app.remote.errors import RemoteError, Unreachable, WorkerFailed
from tests.support.servers import PASSWORD, SshServer
from tests.support.waiting import eventually, has_ended

pytestmark = pytest.mark.anyio

APP = Path(launch.__file__).parents[1]


@pytest.fixture
def server(tmp_path):
    with SshServer(tmp_path / "home") as server:
        yield server


@asynccontextmanager
async def started(server):
    host = ssh.Host(server.host, server.port, [server.host_key])
    async with await ssh.connect(host, ssh.Login("alice", password=PASSWORD)) as connection:
        with closing(await launch.over_ssh(connection)) as worker:
            yield worker


@pytest.mark.parametrize("shell", ["bash", "dash", "tcsh", "zsh", "fish"])
async def test_it_starts_under_any_login_shell_and_passes_words_untouched(server, program, shell):
    server.shell = program(shell)
    word = "a 'b' $HOME 2>&1 \n ü"

    async with started(server) as worker:
        result = await worker.run(Command(["printf", "%s", word]))

    assert result.stdout == word
    assert not (server.home / "1").exists()


@pytest.mark.parametrize(
    ("name", "text"),
    [
        (".bashrc", "echo Welcome, 3 notices; head -c 300000 /dev/urandom"),
        (".bashrc", "read -r answer"),
        (".bash_profile", "exec sh"),
        (".bash_profile", "export PYTHONHOME=/nowhere"),
        ("json.py", "raise SystemExit"),
    ],
)
async def test_start_up_files_do_not_spoil_it(server, name, text):
    (server.home / name).write_text(text + "\n")

    async with started(server) as worker:
        assert (await worker.run(Command(["echo", "4021"]))).stdout == "4021\n"


async def test_a_start_up_file_that_blocks_is_named(server, monkeypatch):
    monkeypatch.setattr(launch, "START_DEADLINE", 0.5)
    (server.home / ".bashrc").write_text("cat >/dev/null\n")

    with pytest.raises(WorkerFailed, match=r"~/\.bashrc"):
        async with started(server):
            pass


async def test_commands_get_the_login_environment_and_their_own_variables(server):
    (server.home / ".bash_profile").write_text("export KEPT=1 SBATCH_X=2\n")

    async with started(server) as worker:
        result = await worker.run(Command(["env"], env={"ADDED": "3"}, unset="SBATCH_.*"))

    assert {"KEPT=1", "ADDED=3"} <= set(result.stdout.splitlines())
    assert "SBATCH_X" not in result.stdout


async def test_commands_have_a_deadline_and_a_cap_and_hold_up_no_other(server):
    os.mkfifo(server.home / "pipe")
    async with started(server) as worker:
        slow, loud, binary = await asyncio.gather(
            worker.run(Command(["sleep", "60"], timeout=0.2)),
            worker.run(Command(["yes"], limit=1000)),
            worker.run(Command(["printf", r"\377"])),
        )
        with pytest.raises(RemoteError, match="Not a regular file"):
            await worker.read("~/pipe")

    assert (slow.cut, loud.cut, binary.stdout) == ("timeout", "limit", "\ufffd")


async def test_it_leaves_with_its_children_when_the_connection_is_cut(server):
    async with started(server) as worker:
        loop = Command(["sh", "-c", "echo $$ $PPID > pids; while :; do sleep 0.1; done"])
        running = asyncio.create_task(worker.run(loop))
        pids = (await worker.follow("~/pids", 0)).data.split()

        server.drop_connections()

        with pytest.raises(Unreachable):
            await running
    eventually(lambda: all(map(has_ended, pids)))


async def test_it_leaves_when_the_heartbeat_stops(server, monkeypatch):
    monkeypatch.setattr(launch, "_SOURCE", launch._SOURCE + b"\nSILENCE_LIMIT = 0.3\n")

    async with started(server) as worker:
        async with asyncio.timeout(30):
            await worker.closed.wait()


@pytest.mark.parametrize(
    "name",
    [
        "remote/worker.py",
        "remote/filing/carrying.py",
        "remote/filing/looking.py",
        "remote/tools.py",
        "remote/scanner.py",
        "schedulers/workstation/runner.py",
    ],
)
def test_code_for_the_cluster_is_python_3_6(name):
    tree = ast.parse((APP / name).read_text(), feature_version=(3, 6))

    assert not [n for n in ast.walk(tree) if "app" in (getattr(n, "module", "") or "").split(".")]


async def test_an_answer_that_is_too_long_fails_alone(server, monkeypatch):
    monkeypatch.setattr(client, "LONGEST_LISTING", 10)
    (server.home / "a-rather-long-name").touch()

    async with started(server) as worker:
        with pytest.raises(RemoteError, match="too long"):
            await worker.names_in("~")

        assert (await worker.run(Command(["true"]))).ok


@pytest.mark.parametrize(
    ("header", "header_length", "body_length"),
    [
        (b"", 2**30, 0),
        (b'{"id": 1}', None, 2**21),
        (b'{"id": 2}', None, 0),
        (b"[]", None, 0),
        (b"7", None, 0),
        (b"[" * 10**5, None, 0),
    ],
    ids=["long header", "long body", "unasked", "list", "number", "deep"],
)
async def test_a_worker_that_breaks_the_rules_is_dropped_unread(header, header_length, body_length):
    replies = asyncio.StreamReader()
    worker = client.Worker(replies, io.BytesIO(), hang_up=lambda: None)
    asking = asyncio.create_task(worker.read("~/log"))
    await asyncio.sleep(0)

    replies.feed_data(client.LENGTHS.pack(header_length or len(header), body_length) + header)

    with pytest.raises(Unreachable, match="was lost"):
        await asking
