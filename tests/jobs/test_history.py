"""Searching, filtering, annotating, exporting and comparing."""

import csv
import io
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from app.web.spreadsheets import to_csv


@pytest.fixture
def jobs(on_box):
    started = [
        on_box.submit("echo --lr=0.001 resnet_50", name="Zürich sweep"),
        on_box.submit("echo mysterious; exit 4", name="=cmd|<b>"),
    ]
    return [on_box.finish(job) for job in started]


def test_search_finds_names_commands_and_notes(on_box, jobs):
    first, second = jobs
    on_box.api.patch(f"/jobs/{second['id']}", json={"note": "draft"})
    on_box.pages.post(f"/jobs/{second['id']}/note", data={"note": "For the rebuttal"})
    expected = {
        "zurich SWE": [first],
        "--lr=0.001 resnet": [first],
        "rebut": [second],
        "echo": [second, first],
        **{nothing: [] for nothing in ("draft", "lr=0.002", "touch", '" OR *', "NEAR(a", "\0")},
    }

    found = {words: [job["id"] for job in on_box.jobs(q=words)] for words in expected}

    assert found == {words: [job["id"] for job in some] for words, some in expected.items()}


def test_pages_follow_each_other_and_filters_narrow_the_list_and_its_export(on_box, jobs):
    page = on_box.api.get("/jobs?limit=1").json()
    rest = on_box.api.get(page["next"].removeprefix("/api/v1")).json()
    assert [page["items"][0]["id"], rest["items"][0]["id"], rest["next"]] == [2, 1, None]

    assert "Zürich" not in (failed := on_box.pages.get("/jobs?view=failed&days=1").text)
    assert "=cmd|&lt;b&gt;" in failed
    assert "No job matches" in on_box.pages.get("/jobs?origin=shell").text
    exported = on_box.pages.get("/jobs.csv?view=failed").content.decode("utf-8-sig")
    (row,) = csv.DictReader(io.StringIO(exported))
    assert (row["name"], row["state"], row["exit_code"]) == ("'=cmd|<b>", "failed", "4")


def test_an_unexplained_failure_shows_its_logs_end_until_it_is_dismissed(on_box, jobs):
    job = jobs[1]

    page = on_box.pages.get(f"/jobs/{job['id']}").text
    assert job["diagnosis"] is None
    assert 'aria-label="From the log">mysterious' in page
    assert "Needs attention" in on_box.pages.get("/").text

    on_box.pages.post("/jobs/dismiss", data={"job": job["id"]})

    assert "Needs attention" not in on_box.pages.get("/").text


def test_two_jobs_are_compared_for_their_owner_alone(on_box, bob, jobs):
    page = on_box.pages.get("/compare?job=2&job=1").text

    assert '<del class="removed">echo --lr=0.001 resnet_50' in page
    assert '<ins class="added">echo mysterious; exit 4' in page
    assert on_box.pages.get("/compare?job=1").status_code == 422
    assert bob.pages.get("/compare?job=2&job=1").status_code == 404
    assert bob.jobs(q="echo") == []


@given(st.text("=+-@;\t\r\n \"',1a"))
def test_no_exported_cell_begins_a_formula_with_either_separator(text):
    exported = to_csv(["name"], [[text]]).decode("utf-8-sig")

    (cell,) = list(csv.reader(io.StringIO(exported, newline="")))[1]
    assert cell.replace("'", "") == text.replace("'", "")
    for part in cell.split(";"):
        assert re.fullmatch(r"(?s)([^-=+@].*|[-+]1+)?", part.strip())


def test_a_failure_that_has_been_run_again_needs_no_more_attention(on_box, jobs):
    on_box.pages.post(
        "/compose", data={"cluster": "box", "command": "true", "again": jobs[1]["id"]}
    )

    assert "Needs attention" not in on_box.pages.get("/").text
