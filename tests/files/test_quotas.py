from datetime import timedelta

from app.db import now
from app.files import of_jobs
from tests.support.files import give_quotas, install
from tests.support.servers import PASSWORD


def test_quotas_are_shown_and_jobs_are_warned_of_them_and_of_the_purge(
    portal, alice, box, monkeypatch
):
    scratch = give_quotas(portal, box)
    (box.home / "fast").symlink_to(scratch)
    alice.connect("box", "alice", PASSWORD)

    home, second = alice.api.get("/clusters/box/quotas").json()["items"]
    assert (home["name"], home["space"]["used"]) == ("Home", 6_660_000_000)
    assert second["files"] == {"used": 960_000, "limit": 1_000_000, "hard_limit": 1_500_000}
    assert "Nearly full" in alice.pages.get("/files/box").text

    def crowded(**spec):
        findings = alice.scripts("check", spec={"command": "true", **spec})["findings"]
        return [(f["field"], f["message"]) for f in findings if "nearly full" in f["message"]]

    assert crowded() == []
    ((field, message),) = crowded(results={"to": "~/fast/new/results"})
    assert (field, "960,000 of 1,000,000 files" in message) == ("results.to", True)
    assert (box.home / ".asked").read_text() == "\n"

    jobs = [alice.submit("true", workdir=folder) for folder in (str(scratch), "~")]
    on_scratch, at_home = (f"/jobs/{alice.finish(job)['id']}" for job in jobs)
    page = alice.pages.get(on_scratch).text
    assert (f"/files/box?path={scratch}" in page, "purged" in page) == (True, False)
    monkeypatch.setattr(of_jobs, "now", lambda: now() + timedelta(days=9))
    assert "purged after 15 days" in alice.pages.get(on_scratch).text
    assert "purged" not in alice.pages.get(at_home).text


def test_a_tool_that_fails_is_quoted_and_the_disk_stands_in(alice, box):
    install(box.home, "diskusage_report", "echo 'lfs: timed out' >&2; exit 1")
    alice.connect("box", "alice", PASSWORD)

    report = alice.api.get("/clusters/box/quotas").json()

    assert report["problem"] == "The answer of diskusage_report could not be read: lfs: timed out"
    assert [(item["name"], item["whole_disk"]) for item in report["items"]] == [("Home", True)]
