from base64 import b64decode
from contextlib import ExitStack, contextmanager

from hypothesis import given
from hypothesis import strategies as st
from sqlmodel import update

from app.jobs.models import Job
from app.jobs.output import Output
from app.logs.following import Piece, Place
from app.logs.reading import TAIL
from app.logs.text import Decoder
from tests.support.logs import numbered
from tests.support.portal import server_events, text_until
from tests.support.waiting import eventually


@contextmanager
def page_stream(puppet, **resume):
    """The pieces of stdout that a job's page is sent."""
    with puppet.member.pages.stream("GET", f"{puppet.url}/events", params=resume) as response:
        yield (
            data | {"data": b64decode(data["data"])}
            for name, data in server_events(response)
            if name == "log" and data["stream"] == "stdout"
        )


def test_a_character_cut_between_writes_arrives_whole(on_box, puppet):
    with on_box.follow(puppet.job) as events:
        puppet.write("50% █".encode()[:-1])
        assert text_until(events, "50% ") == "50% "
        puppet.write("█\r".encode()[2:] + b"\xe2\x96[rank1] hello\n")
        assert text_until(events, "\n") == "█\r\ufffd[rank1] hello\n"


@given(st.lists(st.binary(max_size=4) | st.sampled_from([b"\xe2", b"\x96", b"\x88", b"\xf0\x9f"])))
def test_text_is_the_same_however_it_is_cut_and_wherever_it_is_resumed(cuts):
    decoder, texts, data = Decoder(), [], b""
    for cut in cuts:
        texts.append(decoder.decode(Piece(len(data), cut, Place(0))))
        data += cut

    shown = ""
    for text in filter(None, [*texts, decoder.finish()]):
        assert shown + data[text.start :].decode(errors="replace") == data.decode(errors="replace")
        shown += text.text
    assert shown == data.decode(errors="replace")


def test_no_byte_is_lost_or_repeated_across_cuts_and_reconnects(on_box, box, puppet):
    lines = [f"läuft {number}\n" for number in range(30_000)]
    puppet.write("".join(lines[:10]))
    with on_box.follow(puppet.job) as events:
        first = next(data for name, data in events if name == "log")

    with on_box.follow(puppet.job, headers={"Last-Event-ID": str(first["end"])}) as events:
        puppet.write("".join(lines[10:20_000]))
        box.drop_connections()
        puppet.write("".join(lines[20_000:]))
        puppet.release()
        assert first["text"] + text_until(events) == "".join(lines)
    assert on_box.log(puppet.job, offset=9) == "".join(lines[1:])


def test_an_emptied_log_starts_again(on_box, puppet):
    with on_box.follow(puppet.job) as events:
        puppet.write("the first attempt\n")
        text_until(events, "\n")
        puppet.write("second\n", "wb")

        assert next(data for name, data in events if name == "log")["truncated"]
        assert text_until(events, "\n") == "second\n"


def test_a_page_resumes_unless_the_log_was_replaced_by_a_longer_one_meanwhile(puppet):
    puppet.write("the first attempt\n")
    with page_stream(puppet) as pieces:
        resume = next(pieces)["resume"]
    puppet.write("goes on\n")
    with page_stream(puppet, stdout=resume) as pieces:
        assert next(pieces)["data"] == b"goes on\n"

    puppet.write("the second attempt, which gets further\n", "wb")
    with page_stream(puppet, stdout=resume) as pieces:
        assert next(pieces)["truncated"]
        assert next(pieces)["data"].startswith(b"the second")


def test_a_log_is_followed_from_before_it_exists(puppet):
    puppet.log.unlink()
    with page_stream(puppet) as pieces:
        assert next(pieces)["data"] == b""
        puppet.write("here\n")
        assert next(pieces)["data"] == b"here\n"


def test_a_stream_closes_when_the_log_moves_so_that_its_client_comes_back(portal, puppet):
    puppet.write("on one node\n")
    puppet.write("on another node\n", suffix=".moved")
    with page_stream(puppet) as pieces:
        resume = next(pieces)["resume"]
        with portal.db.writing() as session:
            session.exec(update(Job).values(stdout=str(puppet.log.with_suffix(".moved"))))
        puppet.release()
        assert list(pieces) == []

    with page_stream(puppet, stdout=resume) as pieces:
        assert [next(pieces)["data"] for _ in range(2)] == [b"", b"on another node\n"]


def test_viewers_share_one_request_and_a_stalled_one_holds_up_nobody(on_box, portal, puppet):
    waits = portal.service(Output)._followers._waits
    with ExitStack() as stack:
        viewers = [stack.enter_context(on_box.follow(puppet.job)) for _ in range(12)]
        puppet.write("hello\n")
        assert {text_until(events, "\n") for events in viewers} == {"hello\n"}
        eventually(lambda: [wait.viewers for wait in list(waits.values())] == [12])
    eventually(lambda: not waits)

    with on_box.follow(puppet.job) as stalled, on_box.follow(puppet.job) as reading:
        flood = ("x" * 999 + "\n") * 16_000 + "the end\n"  # More than sockets hold.
        puppet.write(flood)
        for events in (reading, stalled):
            assert text_until(events, "the end\n") == "hello\n" + flood


def test_a_page_opens_at_the_end_and_skips_what_it_could_not_keep_up_with(puppet):
    puppet.write(numbered(100_000))
    with page_stream(puppet) as pieces:
        opening = next(pieces)
        puppet.write(numbered(100_000, start=100_001))
        sent = [opening]
        while not sent[-1]["data"].endswith(b"line 200000 of the log\n"):
            sent.append(next(pieces))

    assert opening["data"].startswith(b"line ")
    assert opening["data"].endswith(b"line 100000 of the log\n")
    assert sum(len(piece["data"]) for piece in sent) < 20 * TAIL
    log = puppet.log.read_bytes()
    assert all(log.startswith(piece["data"], piece["start"]) for piece in sent)


def test_a_log_that_cannot_be_read_says_why(on_box, box, puppet):
    puppet.finish(keep=False)
    puppet.log.unlink()
    with on_box.follow(puppet.job) as events:
        assert "is not there" in list(events)[-1][1]["problem"]

    box.go_down()
    with on_box.follow(puppet.job) as events:
        assert "Could not reach" in list(events)[-1][1]["problem"]


def test_a_revocation_ends_open_streams(on_box, puppet):
    with on_box.follow(puppet.job) as events:
        assert next(events) == ("state", {"state": "running"})
        on_box.pages.post("/account/sign-ins/1/revoke")
        assert list(events) == []
