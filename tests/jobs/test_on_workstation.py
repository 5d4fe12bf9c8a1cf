import os
import re
import signal
from pathlib import Path

import pytest

from app.accounts.models import Role
from tests.support import servers
from tests.support.portal import PortalProcess, text_until
from tests.support.waiting import eventually, has_ended


def first_line(member, job):
    with member.follow(job) as events:
        return text_until(events, "\n").strip()


def test_a_job_runs_at_once_and_records_its_exit_code(local, home):
    job = local.run("pwd; echo wrong >&2; exit 200", name="a/b %j")

    assert (job["state"], job["exit_code"], job["name"]) == ("failed", 200, "a/b %j")
    assert (local.log(job), local.log(job, stream="stderr")) == (f"{home}\n", "wrong\n")
    assert list(home.iterdir()) == []


@pytest.mark.parametrize("ending", ["timeout", "cancelled"])
def test_the_time_limit_and_cancel_end_the_job_and_its_children(local, ending):
    job = local.submit(
        "timeout 300 sleep 300 & echo $!; wait", time="1s" if ending == "timeout" else "1h"
    )
    child = first_line(local, job)

    job = local.finish(job) if ending == "timeout" else local.cancel(job)

    assert (job["state"], job["exit_code"]) == (ending, None)
    assert has_ended(child)


def test_a_job_outlives_a_killed_portal(tmp_path, home):
    with PortalProcess(tmp_path / "data") as portal:
        admin = portal.add_person("admin", Role.ADMIN).use_this_machine()
        job = admin.submit("until [ -e go ]; do sleep 0.05; done; env; exit 5")
        portal.kill()
        (home / "go").touch()
        portal.start()

        assert admin.finish(job)["exit_code"] == 5
        assert "HOME=" in admin.log(job)
        assert "BATCHDECK_DATA_DIR" not in admin.log(job)


def test_a_job_whose_supervisor_died_has_failed(local):
    job = local.submit("echo $PPID; sleep 30")

    os.kill(int(first_line(local, job)), signal.SIGKILL)

    assert "supervisor was killed" in local.wait_for(job, "failed")["reason"]


def test_scratch_is_removed_whatever_the_command_does_to_its_variables(local, home):
    job = local.run("echo $TMPDIR; touch $TMPDIR/x ~/kept; TMPDIR=$HOME", scratch="1G")

    assert job["state"] == "completed"
    assert not Path(local.log(job).strip()).exists()
    assert (home / "kept").exists()


def test_it_says_so_when_asked_for_what_needs_a_queue(local):
    assert "no queue" in local.try_submit("true", array="1-5").json()["detail"]
    assert "nothing reserves" in local.submit("true", gpus={"count": 1})["findings"][0]["message"]


def test_only_an_administrator_may_use_this_machine(local, alice):
    alice.cluster = "this-machine"

    assert alice.pages.post("/clusters/this-machine").status_code == 403
    assert alice.api.post("/clusters/this-machine/connect", json={}).status_code == 403
    assert alice.try_submit("true").status_code == 403
    assert alice.api.get("/clusters").json()["items"] == []


def test_this_machine_switches_off_once_someone_else_has_a_key(local, alice, box):
    earlier = local.run("echo hello")
    local.api.post("/clusters/box/connect", json={"username": "a", "password": servers.PASSWORD})
    assert local.try_submit("true").status_code == 201

    alice.api.post("/clusters/box/key", json={"username": "alice"})

    assert "switched off" in local.try_submit("true").json()["detail"]
    form = {"cluster": "this-machine", "command": "true"}
    assert local.pages.post("/compose", data=form).status_code == 403
    assert local.log(earlier) == "hello\n"


def test_the_list_pages_and_filters(local):
    for code in (0, 1, 0):
        local.run(f"exit {code}")

    first = local.api.get("/jobs?limit=2").json()
    second = local.api.get(local.portal.url + first["next"]).json()

    assert [job["id"] for job in first["items"] + second["items"]] == [3, 2, 1]
    assert second["next"] is None
    assert [job["id"] for job in local.api.get("/jobs?state=failed").json()["items"]] == [2]
    marks = local.portal.settings.data_dir / "this-machine" / "marks"
    eventually(lambda: not list(marks.iterdir()))


def test_the_composer_offers_no_array_unless_the_form_holds_one(local):
    def fold(**more):
        form = {"cluster": "this-machine", "command": "true", **more}
        return re.search(r'id="many" (\w*)', local.pages.post("/compose/preview", data=form).text)[
            1
        ]

    assert (fold(), fold(array="1-3")) == ("hidden", "open")
