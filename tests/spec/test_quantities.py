import contextlib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from app.spec.arrays import Array, format_tasks, parse_tasks
from app.spec.quantities import (
    LARGEST,
    LONGEST,
    duration_in_words,
    format_duration,
    format_size,
    parse_duration,
    parse_size,
)


@pytest.mark.parametrize(
    ("typed", "mib"),
    [
        *[(text, 32768) for text in ("32G", "32 GB", "32g", " 32\u00a0GiB ", "32 gigs", "32Gi")],
        *[(text, 1536) for text in ("1.5g", "1,5 GB", "1536M")],
        (".5T", 524288),
        ("1k", 1),
    ],
)
def test_sizes_as_people_type_them(typed, mib):
    assert parse_size(typed) == mib


@pytest.mark.parametrize(
    ("typed", "seconds"),
    [
        *[(text, 5400) for text in ("90m", "90 min", "1.5h", "1,5 h", "01:30:00", "1h 30m")],
        *[(text, 9000) for text in ("2h30", "2 hours and 30 minutes", "2 H, 30 min")],
        *[(text, 129600) for text in ("1-12:00:00", "1-12", "1-12:00", "1d12", "36:00:00")],
        ("2 days", 172800),
    ],
)
def test_times_as_people_type_them(typed, seconds):
    assert parse_duration(typed) == seconds


@pytest.mark.parametrize(
    ("parse", "typed", "message"),
    [
        (parse_duration, "4:00", "Do you mean 4h or 4m"),
        (parse_duration, "90", "90m or 90h"),
        (parse_duration, "0h", "between"),
        (parse_duration, "30m 2h", "such as"),
        (parse_size, "32", "32G or 32M"),
        (parse_size, "1,500 MB", "1500 or 1.5"),
        (parse_size, "-4G", "such as"),
        (Array.parse, "9-1", "backwards"),
        (Array.parse, "0-999999999", "at most"),
    ],
)
def test_what_is_ambiguous_or_wrong_is_asked_about(parse, typed, message):
    with pytest.raises(ValueError, match=message):
        parse(typed)


@given(st.integers(1, LARGEST))
def test_sizes_read_back_as_written(mib):
    assert parse_size(format_size(mib)) == mib


@given(st.integers(1, LONGEST))
def test_times_read_back_as_written(seconds):
    assert parse_duration(format_duration(seconds)) == seconds
    assert parse_duration(duration_in_words(seconds)) == seconds


@given(st.sets(st.integers(0, 60), min_size=1))
def test_task_ranges_read_back_as_written(tasks):
    assert parse_tasks(format_tasks(tasks)) == tuple(sorted(tasks))


@given(st.text("0123456789.,:-% dhmsgtb٣²") | st.text())
def test_any_text_gives_a_value_or_a_message(text):
    for parse in (parse_size, parse_duration, Array.parse):
        with contextlib.suppress(ValueError):
            assert parse(text)
