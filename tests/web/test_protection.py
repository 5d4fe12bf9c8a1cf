import re

import pytest

from tests.support.waiting import eventually

HOSTILE = "<img src=x onerror=alert(1)>"


def test_the_api_takes_no_cookie_and_pages_take_no_token(alice, portal):
    assert alice.pages.get("/api/v1/jobs").status_code == 401
    assert alice.api.get(f"{portal.url}/jobs").status_code == 303


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Sec-Fetch-Site": "cross-site"}, 403),
        ({"Sec-Fetch-Site": "same-site"}, 403),
        ({"Origin": "http://127.0.0.1:1"}, 403),
        ({"Origin": "null"}, 403),
        ({"Sec-Fetch-Site": "same-origin"}, 200),
    ],
)
def test_forms_from_other_sites_are_refused(alice, headers, status):
    reply = alice.pages.post("/account/tokens", data={"label": "x"}, headers=headers)

    assert reply.status_code == status


def test_pages_allow_no_inline_or_foreign_content(alice):
    policy = alice.pages.get("/jobs").headers["content-security-policy"]

    assert "default-src 'none'" in policy
    assert not re.search(r"unsafe|https?:|\*", policy)


def test_a_members_text_stays_text(local):
    job = local.run(f"echo '{HOSTILE}'", name=HOSTILE)

    for path in ("/jobs", f"/jobs/{job['id']}", f"/compose?again={job['id']}"):
        page = local.pages.get(path).text
        assert "&lt;img" in page
        assert "<img src=x" not in page
    assert (
        local.pages.get(f"/jobs/{job['id']}/log").headers["content-type"].startswith("text/plain")
    )


def test_an_oversized_request_is_refused(local):
    assert "over 1 MB" in local.try_submit(script="#" * 1_000_001).json()["detail"]
    assert local.try_submit(script="#" * 9_000_000).status_code == 413


@pytest.mark.parametrize(
    "body",
    [
        '{"cluster": "\\ud800", "spec": {"command": "true"}}',
        '{"cluster": "this-machine", "spec": {"command": "\\ud800"}}',
        '{"cluster": "this-machine", "spec": {"command": "true", "\\ud800": 1}}',
        '{"cluster": "this-machine", "spec": {"command": "true", "memory": "\\ud800"}}',
        '{"cluster": "this-machine", "script": "\\ud800"}',
        '{"cluster": "this-machine"}',
        "{",
    ],
)
def test_a_malformed_request_gets_a_message(local, body):
    reply = local.api.post("/jobs", content=body, headers={"Content-Type": "application/json"})

    assert reply.status_code == 422
    assert isinstance(reply.json()["detail"], str)


def test_a_fault_of_ours_gets_a_page_that_gives_nothing_away(alice, monkeypatch, caplog):
    def broken(*_, **__):
        raise RuntimeError("an inner detail")

    monkeypatch.setattr("app.jobs.history.list_jobs", broken)

    for reply in (alice.pages.get("/jobs"), alice.api.get("/jobs")):
        assert reply.status_code == 500
        assert "has a fault" in reply.text
        assert "inner detail" not in reply.text
    eventually(lambda: caplog.text.count("RuntimeError: an inner detail") == 2)
    caplog.clear()
