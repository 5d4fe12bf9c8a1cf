"""The kept end of a finished log stands in for its file."""

import pytest

from app.jobs.tails import KEPT
from tests.support.logs import numbered

LOG = numbered(20_000) + "ValueError: the end\n"


@pytest.mark.parametrize(
    ("mishap", "reason"),
    [
        (lambda puppet, box: puppet.log.unlink(), "no longer on the cluster"),
        (lambda puppet, box: puppet.write("another job\n" * 50_000, "wb"), "overwritten"),
        (lambda puppet, box: box.go_down(), "cannot be reached"),
    ],
    ids=["purged", "overwritten", "unreachable"],
)
def test_it_is_read_and_searched_once_the_file_cannot_be_had(on_box, box, puppet, mishap, reason):
    puppet.write(LOG)
    puppet.finish(keep=True)
    assert on_box.log(puppet.job) == LOG

    mishap(puppet, box)

    download = on_box.api.get(f"{puppet.url}/log")
    assert (download.text, int(download.headers["Log-Offset"])) == (LOG[-KEPT:], len(LOG) - KEPT)
    assert "end-only" in on_box.pages.get(f"{puppet.url}/log").headers["Content-Disposition"]
    with on_box.follow(puppet.job) as events:
        events = dict(events)
    assert events["log"]["text"] == LOG[-KEPT:]
    assert reason in events["end"]["problem"]
    assert "last 256 kB" in events["end"]["problem"]
    [hit] = on_box.api.get(f"{puppet.url}/log/search").json()["items"]
    assert (LOG[hit["offset"] :], hit["line"]) == ("ValueError: the end\n", None)
    too_early = on_box.pages.get(f"{puppet.url}/log/part", params={"side": "around", "offset": 5})
    assert "was not kept" in too_early.text
