"""Pipelines on the real Slurm, and on LSF's stand-ins where the portal must die at a set point."""

import re
import uuid
from concurrent.futures import ThreadPoolExecutor

import pytest

from app.jobs.tracking import pace
from tests.support import servers
from tests.support.lsf import StandInLsf
from tests.support.pipelines import act, current, finish, launch, outcomes, step, told, try_launch
from tests.support.portal import PortalProcess
from tests.support.slurm import ALICE
from tests.support.waiting import eventually

REFUSED = {"directives": ["--reservation=none-such"]}  # By Slurm, and not by our own checks.


@pytest.fixture(autouse=True)
def hurry(monkeypatch):
    monkeypatch.setattr(pace, "SECONDS_PER_QUERY", 0.2)
    monkeypatch.setattr(pace, "QUIET_INTERVAL", 2)


def test_a_failure_cancels_its_dependants_and_resume_does_the_rest(on_slurm, slurm, folder):
    def noting(name, then="", spec=None, **fields):
        command = f"echo {name}$SLURM_ARRAY_TASK_ID >> ran\n{then}"
        return step(name, command, spec=spec or {"workdir": folder}, **fields)

    steps = [
        noting("pick", after=["fit"]),
        noting("data"),
        noting("fit", "test $SLURM_ARRAY_TASK_ID = 1", after=["data"], array="1-2"),
        noting("alarm", after_failure=["fit"]),
        noting("unneeded", after_failure=["data"]),
    ]
    pipeline = launch(on_slurm, *steps, name="Fits", key="once")
    assert [job["name"] for job in pipeline["jobs"]] == [one["name"] for one in steps]
    assert launch(on_slurm, *steps, name="Fits", key="once")["id"] == pipeline["id"]
    assert try_launch(on_slurm, step("other"), key="once").status_code == 409

    failed = finish(on_slurm, pipeline)
    assert (failed["state"], failed["steps"]) == (
        "failed",
        {"skipped": 2, "completed": 2, "failed": 1},
    )
    assert "1 of 2 tasks failed" in on_slurm.pages.get(f"/pipelines/{pipeline['id']}").text
    eventually(lambda: told(on_slurm))
    editor = f"/pipelines/new?again={pipeline['id']}"
    assert "Resume with changes" not in on_slurm.pages.get(editor).text
    assert "Resume with changes" in on_slurm.pages.get(f"{editor}&resume=1").text

    def resume_with(*steps):
        changed = {"cluster": "hpc", "name": "Fits", "steps": steps}
        return act(on_slurm, pipeline, "resume", changed=changed)

    assert "keep the steps" in resume_with(*steps[1:]).json()["detail"]
    assert resume_with(noting("pick", after=["fit"], spec=REFUSED), *steps[1:]).status_code == 422
    assert current(on_slurm, pipeline)["jobs"][2]["id"] == failed["jobs"][2]["id"]
    steps[2] = noting("fit", after=["data"], array="1-2")
    assert resume_with(*steps).status_code == 200
    assert finish(on_slurm, pipeline)["state"] == "completed"
    page = on_slurm.pages.get(f"/pipelines/{pipeline['id']}").text
    assert page.count("Ran before as") == 2  # Fit and alarm. Pick had been skipped.
    assert "(1 of 2 tasks completed)" in page
    ran = slurm.run(ALICE, f"cat {folder}/ran").split()
    assert [ran[0], *sorted(ran[1:3]), *ran[3:]] == [
        "data",
        "fit1",
        "fit2",
        "alarm",
        "fit2",
        "pick",
    ]
    assert act(on_slurm, pipeline, "resume").status_code == 409
    eventually(lambda: told(on_slurm) == ["Fits completed", "Fits failed at fit"])


def test_a_refusal_or_a_cancel_leaves_nothing_to_run(on_slurm, slurm, folder):
    name, touching = str(uuid.uuid4()), f"touch {folder}/ran"
    refused = try_launch(
        on_slurm,
        step("a", touching, spec={"name": name, "workdir": folder, "snapshot": True}),
        step("b", touching, spec={"name": name}, after_end=["a"]),
        step("c", touching, spec=REFUSED, after=["b"]),
        step("d", touching, after=["c"]),
    )
    assert (refused.status_code, refused.json()["field"]) == (422, "steps.2.spec")
    assert slurm.run(ALICE, f"squeue --me -h -t all -o %T -n {name}").split() == ["CANCELLED"] * 2
    assert on_slurm.api.get("/pipelines").json()["items"] == []
    assert len(on_slurm.jobs()) == 2
    copy = on_slurm.job(on_slurm.jobs()[-1])["code_copy"]
    assert slurm.run(ALICE, f"test -e {copy} || echo gone").strip() == "gone"
    assert "/code/" in copy

    pipeline = launch(on_slurm, step("a", "sleep 90"), step("b", touching, after_end=["a"]))
    first = on_slurm.wait_for(pipeline["jobs"][0], "running")
    # A job from the composer waits too, for an input that its parent has yet to make.
    form = {
        "cluster": "hpc",
        "command": touching,
        "inputs": f"{folder}/later",
        "after": first["id"],
    }
    child = {"id": on_slurm.pages.post("/compose", data=form).headers["location"].split("/")[-1]}
    assert act(on_slurm, pipeline, "cancel").status_code == 200

    assert finish(on_slurm, pipeline)["state"] == "cancelled"
    assert on_slurm.finish(child)["state"] == "cancelled"
    assert slurm.run(ALICE, f"ls {folder}") == ""
    assert "would never start" in on_slurm.pages.post("/compose", data=form).text
    again = on_slurm.api.post(f"/jobs/{pipeline['jobs'][1]['id']}/again").json()
    assert (on_slurm.finish(again)["state"], again["pipeline_id"]) == ("completed", None)


def test_a_cancel_that_meets_a_resume_leaves_no_step_behind(on_lsf, lsf):
    blocker = on_lsf.submit(command="sleep 60")
    waiting = step("waits", spec={"directives": [f'-w "done({blocker["scheduler_id"]})"']})
    pipeline = launch(on_lsf, step("a", "false"), step("b", after=["a"]), waiting)
    eventually(lambda: outcomes(current(on_lsf, pipeline))["a"] == "failed")
    page = on_lsf.pages.get(f"/pipelines/{pipeline['id']}").text
    assert "It waits for another job." in page
    assert "lsf last answered" in page

    with ThreadPoolExecutor() as pool:
        sent = len(lsf.calls("bsub"))
        resuming = pool.submit(act, on_lsf, pipeline, "resume")
        eventually(lambda: len(lsf.calls("bsub")) > sent)
        assert act(on_lsf, pipeline, "cancel").status_code == 200

    assert resuming.result().status_code == 200
    assert outcomes(finish(on_lsf, pipeline))["waits"] == "cancelled"
    on_lsf.api.post(f"/jobs/{blocker['id']}/cancel")


def test_rounds_that_would_do_nothing_are_pointed_out(on_lsf):
    form = {"cluster": "lsf", "repeat.times": "3"}
    for row in (0, 1):
        form |= {f"steps.{row}.row": "on", f"steps.{row}.spec.command": "echo $ROUND"}
        form[f"steps.{row}.name"] = ""

    assert "Tick Repeat on the steps" in on_lsf.pages.post("/pipelines/new", data=form).text
    preview = on_lsf.pages.post("/pipelines/new/preview", data=form | {"steps.0.repeats": "on"})
    assert re.findall(r"([\w-]+): \$ROUND is empty", preview.text) == ["step-2"]
    assert on_lsf.jobs() == []


def test_a_portal_that_is_killed_while_it_submits_leaves_all_or_nothing(tmp_path, home):
    with StandInLsf(tmp_path / "lsf") as lsf, PortalProcess(home) as portal:
        portal.add_cluster("lsf", lsf, "lsf")
        alice = portal.add_person("alice")
        alice.connect("lsf", "alice", servers.PASSWORD)
        bsub, ran = tmp_path / "lsf/lsf/bsub", tmp_path / "ran"
        honest = bsub.read_text()

        def killed_at(name, send):
            killing = f'case "$*" in *"-J {name} "*) kill -9 {portal.process.pid};; esac\nexec'
            bsub.write_text(honest.replace("exec", killing, 1))
            with pytest.raises(Exception, match=r"disconnected|reset"):
                send()
            portal.kill()
            bsub.write_text(honest)
            assert not ran.exists()
            portal.start()

        steps = [
            step("a", f"echo a >> {ran}"),
            step("b", f"echo b >> {ran}", after=["a"]),
            step("c", f"echo c >> {ran}", after_end=["b"]),
        ]
        killed_at("b", lambda: try_launch(alice, *steps))
        (pipeline,) = alice.api.get("/pipelines").json()["items"]
        assert "broke off" in finish(alice, pipeline)["problem"]
        assert len(lsf.calls("bsub")) <= 2
        assert told(alice) == ["Pipeline was not submitted"]

        killed_at("c", lambda: act(alice, pipeline, "resume"))
        assert set(outcomes(finish(alice, pipeline)).values()) == {"completed"}
        assert ran.read_text().split() == ["a", "b", "c"]
        assert current(alice, pipeline)["problem"] is None
