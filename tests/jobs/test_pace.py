"""The allowance of queries, on a clock that the test moves."""

from types import SimpleNamespace

import pytest

from app.jobs.tracking import pace


@pytest.fixture
def clock(monkeypatch):
    clock = SimpleNamespace(now=0.0)
    monkeypatch.setattr(pace, "time", SimpleNamespace(monotonic=lambda: clock.now))
    return clock


def rounds(clock, tracker, seconds, each_tick, *, of_jobs=False):
    """How many times it would ask, with one command each time."""
    count = 0
    for _ in range(seconds * 10):
        clock.now += 0.1
        each_tick()
        if tracker.pause() <= 0:
            tracker.begin()
            tracker.asked(1, of_jobs=of_jobs, of_tasks=False)
            count += 1
    return count


def test_looking_all_the_time_costs_under_two_commands_a_minute(clock):
    tracker = pace.Pace()

    assert 15 < rounds(clock, tracker, 600, tracker.member_looked) <= 20


def test_a_busy_array_costs_a_handful_a_minute_and_leaves_other_jobs_prompt(clock):
    tracker = pace.Pace()

    assert rounds(clock, tracker, 600, lambda: tracker.hint(of_tasks=True)) <= 70
    for _ in range(4):
        tracker.hint()
        assert rounds(clock, tracker, 1, lambda: None) == 1


def test_asking_backs_off_after_a_refresh_while_a_change_is_expected(clock):
    tracker = pace.Pace()
    tracker.member_acted(0)

    assert rounds(clock, tracker, 600, lambda: None, of_jobs=True) < 30
