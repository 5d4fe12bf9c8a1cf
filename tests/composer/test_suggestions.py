from datetime import UTC, datetime, timedelta

import pytest

from app.composer.suggestions import suggest
from app.jobs.models import Run
from app.spec.resources import Resources

START = datetime(2027, 1, 1, tzinfo=UTC)


def run(state="completed", minutes=40, **more):
    times = {"started_at": START, "ended_at": START + timedelta(minutes=minutes)}
    return Run.model_validate(
        {"job_id": 1, "submitted_at": START, "state": state, "scheduler_state": "", **times, **more}
    )


def suggested(*runs, **asked):
    return {f.field: f.fixes[0].value for f in suggest(runs, Resources(**asked))}


def test_a_job_that_asks_for_far_too_much_is_offered_less_with_headroom():
    runs = run(peak_memory=3000), run(peak_memory=2000, minutes=20)

    assert suggested(*runs, memory="64G", time="24h") == {"memory": "5G", "time": "1h"}
    assert suggested(*runs, memory="6G", time="1h") == {}


@pytest.mark.parametrize(
    "killed",
    [{"state": "out_of_memory"}, {"state": "failed", "diagnosis": {"cause": "host_memory"}}],
)
def test_after_running_out_of_memory_less_is_never_suggested(killed):
    runs = run(peak_memory=4), run(**killed, memory=8192, peak_memory=4)

    assert suggested(*runs, memory="64G", time="1h") == {}
    assert suggested(*runs, memory="8G", time="1h") == {"memory": "16G"}


def test_after_a_timeout_less_time_is_never_suggested():
    runs = run(minutes=2), run("timeout", time_limit=3600)

    assert (suggested(*runs, time="24h"), suggested(*runs, time="1h")) == ({}, {"time": "2h"})


def test_short_and_failed_runs_suggest_nothing():
    runs = run(minutes=0.2, peak_memory=3), run("failed", peak_memory=3)

    assert suggested(*runs, memory="64G", time="24h") == {}


def test_running_a_job_again_shows_the_suggestion_in_the_composer(on_box, portal):
    job = on_box.run("true", time="24h")
    with portal.db.writing() as session:
        earlier = session.get_one(Run, 1)
        earlier.started_at -= timedelta(minutes=30)

    page = on_box.pages.get(f"/compose?again={job['id']}").text

    assert "Earlier runs took up to 30m" in page
    assert 'data-set="time" data-value="1h"' in page
