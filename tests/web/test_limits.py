"""Past a limit, the refusal is quick and clear, and costs nobody else anything."""

from contextlib import ExitStack

import pytest

from app.jobs import submission
from app.web import admission
from tests.support.waiting import eventually


def test_a_program_with_too_many_streams_holds_up_only_itself(on_box, bob, monkeypatch):
    job = on_box.submit("echo one; sleep 60")
    monkeypatch.setattr(admission, "MOST_OPEN", 3)

    with ExitStack() as streams:
        for _ in range(3):
            streams.enter_context(on_box.follow(job))
        refused = on_box.api.get("/jobs")

        assert refused.status_code == 429
        assert "3 requests and streams open" in refused.json()["detail"]
        assert on_box.pages.get("/account").is_success
        assert bob.api.get("/jobs").is_success

    eventually(lambda: on_box.api.get("/jobs").is_success)
    on_box.cancel(job)


@pytest.fixture
def two_an_hour(monkeypatch):
    monkeypatch.setattr(submission, "MOST_AN_HOUR", 2)


def test_a_flood_of_submissions_is_refused_but_a_repeat_is_answered(two_an_hour, on_box):
    jobs = [on_box.submit("true", key=key) for key in "ab"]

    refused = on_box.try_submit("true")

    assert refused.status_code == 429
    assert "2 jobs an hour" in refused.json()["detail"]
    assert on_box.submit("true", key="a")["id"] == jobs[0]["id"]
    assert len(on_box.jobs()) == 2
