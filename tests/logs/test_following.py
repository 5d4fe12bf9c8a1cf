from contextlib import ExitStack

import pytest

from app.jobs.output import Output
from tests.support.portal import server_events, text_until
from tests.support.waiting import eventually


@pytest.fixture
def job(on_box):
    job = on_box.wait_for(
        on_box.submit("until [ -e go ]; do sleep 0.05; done", name="j"), "running"
    )
    yield job
    on_box.cancel(job)


@pytest.fixture
def write(box, job):
    def write(data, mode="ab"):
        with (box.home / ".batchdeck/logs/j-1.out").open(mode) as file:
            file.write(data)

    return write


def test_a_character_cut_between_writes_arrives_whole(on_box, job, write):
    with on_box.follow(job) as events:
        write("50% █".encode()[:-1])
        assert text_until(events, "50% ") == "50% "
        write("█\r".encode()[2:] + b"\xe2\x96[rank1]\n")
        assert text_until(events, "\n") == "█\r\ufffd[rank1]\n"


def test_no_byte_is_lost_or_repeated_across_cuts_and_reconnects(on_box, box, job, write):
    lines = [f"läuft {number}\n" for number in range(30_000)]
    write("".join(lines[:10]).encode())
    with on_box.follow(job) as events:
        first = next(data for name, data in events if name == "log")

    with on_box.follow(job, headers={"Last-Event-ID": str(first["end"])}) as events:
        write("".join(lines[10:20_000]).encode())
        box.drop_connections()
        write("".join(lines[20_000:]).encode())
        (box.home / "go").touch()
        assert first["text"] + text_until(events) == "".join(lines)
    assert on_box.log(job, offset=9) == "".join(lines[1:])


def test_an_emptied_log_starts_again(on_box, job, write):
    with on_box.follow(job) as events:
        write(b"the first attempt\n")
        text_until(events, "\n")
        write(b"second\n", "wb")

        assert next(data for name, data in events if name == "log")["truncated"]
        assert text_until(events, "\n") == "second\n"


def test_viewers_of_a_log_share_one_request_to_the_worker(on_box, portal, job, write):
    waits = portal.service(Output)._followers._waits
    with ExitStack() as stack:
        viewers = [stack.enter_context(on_box.follow(job)) for _ in range(12)]
        write(b"hello\n")

        assert {text_until(events, "\n") for events in viewers} == {"hello\n"}
        eventually(lambda: [wait.viewers for wait in list(waits.values())] == [12])
    eventually(lambda: not waits)


def test_a_page_opens_a_long_log_near_its_end(on_box, job, write):
    write(b"early\n" * 1_000_000 + b"last\n")

    with on_box.pages.stream("GET", f"/jobs/{job['id']}/events") as response:
        assert len(text_until(server_events(response), "last\n")) < 600_000


def test_a_log_that_cannot_be_read_says_why(on_box, box, job):
    on_box.cancel(job)
    (box.home / ".batchdeck/logs/j-1.out").unlink()
    with on_box.follow(job) as events:
        assert "is not there" in list(events)[-1][1]["problem"]

    box.go_down()
    with on_box.follow(job) as events:
        assert "Could not reach" in list(events)[-1][1]["problem"]


def test_a_revocation_ends_open_streams(on_box, job):
    with on_box.follow(job) as events:
        assert next(events) == ("state", {"state": "running"})
        on_box.pages.post("/account/sign-ins/1/revoke")
        assert list(events) == []
