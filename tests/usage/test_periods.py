from datetime import datetime
from itertools import pairwise
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given
from hypothesis import strategies as st

from app.usage.calendar import Calendar, Step
from app.usage.periods import PRESETS, Period
from app.usage.spans import Span, clipped, joined, stamp, without

# Santiago and Havana change their clocks at midnight, and Lord Howe by half an hour.
ZONES = ["UTC", "Europe/Zurich", "America/Santiago", "America/Havana", "Australia/Lord_Howe"]
ZURICH = Calendar(ZoneInfo("Europe/Zurich"))

calendars = st.sampled_from([Calendar(ZoneInfo(zone)) for zone in ZONES])
moments = st.integers(1_700_000_000, 1_760_000_000)
spans = st.builds(
    lambda start, length: Span(start, start + length), moments, st.integers(1, 4 * 10**7)
)
small_spans = st.builds(Span, st.integers(0, 30), st.integers(0, 30))


def assert_divides(parts, span):
    assert (parts[0].start, parts[-1].end) == span
    assert all(one.seconds for one in parts)
    assert all(one.end == following.start for one, following in pairwise(parts))


@given(small_spans, st.lists(small_spans, max_size=5))
def test_spans_behave_as_sets_of_seconds(span, others):
    def seconds(spans):
        return [second for one in spans for second in range(*one)]

    whole, theirs = set(range(*span)), set(seconds(others))

    assert seconds(joined(others)) == sorted(theirs)
    assert seconds(clipped(others, span)) == sorted(whole & theirs)
    assert seconds(without(span, others)) == sorted(whole - theirs)


@given(calendars, spans)
def test_a_tiling_covers_each_second_once_with_whole_steps(calendar, span):
    tiles = sorted(calendar.tiling(span), key=lambda tile: tile[1])

    assert_divides([part for _, part in tiles], span)
    for step, part in tiles:
        if step:
            assert_divides(list(calendar.steps(step, part)), part)
        else:
            assert part.seconds < 2 * 25 * 3600


@given(calendars, spans, st.sampled_from(Step))
def test_a_period_divides_at_local_midnights(calendar, span, step):
    parts = [part.span for part in Period(calendar, span, now=span.end).divided(step)]

    assert_divides(parts, span)
    for part in parts[1:]:
        day = calendar.day(part.start)
        assert calendar.day(part.start - 1) < day
        assert {Step.DAY: True, Step.WEEK: day.weekday() == 0, Step.MONTH: day.day == 1}[step]


@given(calendars, spans, st.sampled_from([None, *PRESETS]))
def test_any_period_survives_a_trip_through_an_address(calendar, span, name):
    now = span.start
    period = Period.named(calendar, now, name) if name else Period(calendar, span, now)

    for one in (period, period.before):
        assert Period.between(calendar, now, *one.bounds.values()) == one
    assert period.before.span.end <= period.span.start


@pytest.mark.parametrize(
    ("first", "last", "before"),
    [
        ("2026-03-01", "2026-03-31", "1 to 28 Feb 2026"),
        ("2025-01-01", "2025-12-31", "1 Jan to 31 Dec 2024"),
        ("2026-03-30", "2026-04-05", "23 to 29 Mar 2026"),  # One hour shorter.
        ("2026-01-02", "2026-01-04", "30 Dec 2025 to 1 Jan 2026"),
        ("2026-03-02T10:00", "2026-03-02T11:00:00 00:00", "2 Mar 2026 08:00 to 2 Mar 2026 10:00"),
        ("2026-06-01", "2026-06-30", "1 May 2026 to 10 May 2026 12:00"),  # As much as has gone by.
    ],
)
def test_the_period_before(first, last, before):
    now = stamp(datetime(2026, 6, 10, 12, tzinfo=ZURICH.zone))

    assert str(Period.between(ZURICH, now, first, last).before) == before
