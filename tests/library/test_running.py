import html
import re
from datetime import timedelta

import pytest

from app.db import now
from app.jobs.models import Job, Run, Source
from app.schedulers.reports import State
from tests.support import servers
from tests.support.library import act, edit, run, save, try_run

HOSTILE = "$(touch pwned); `id` 'a' \"b\""


@pytest.fixture
def bob_on_box(bob, box):
    bob.connect("box", "bob", servers.PASSWORD)
    return bob


def test_a_colleague_sees_each_version_before_it_runs(alice, bob_on_box):
    bob = bob_on_box
    first = save(alice, "echo one", visibility="group")
    exported = bob.api.get(f"/templates/{first['id']}/export").content

    asked = try_run(bob, first)
    assert asked.status_code == 409
    assert "echo one" in asked.json()["script"]
    assert try_run(bob, act(bob, first, "copy").json()).status_code == 409
    assert (
        try_run(bob, bob.api.post("/templates/import", content=exported).json()).status_code == 409
    )
    page = bob.pages.post(f"/templates/{first['id']}/run", data={"cluster": "box"})
    assert (page.status_code, bob.jobs()) == (409, [])
    assert bob.log(run(bob, first)) == "one\n"

    second = edit(alice, first, "echo two")
    stale = try_run(bob, second, seen=asked.json()["fingerprint"])
    assert stale.status_code == 409
    assert '-command = "echo one"\n+command = "echo two"' in stale.json()["diff"]
    pinned = bob.finish(try_run(bob, first).json())
    assert bob.log(pinned) == "one\n"

    assert alice.api.delete(f"/templates/{first['id']}").status_code == 204
    again = bob.finish(bob.api.post(f"/jobs/{pinned['id']}/again").json())
    assert (again["template_name"], again["template_version"]) == ("Train", 1)
    assert again["script"] == pinned["script"]
    assert save(alice)["id"] > first["id"]


@pytest.mark.parametrize("kind", ["command", "script"])
def test_answers_reach_the_job_as_text(on_box, box, kind):
    shell = 'printf "%s|" "$NOTE" "$LR" "$SIZE" "${AMP:+--amp}" "$OUT"'
    parameters = [
        {"name": "NOTE"},
        {"name": "LR", "kind": "number", "default": 0.1},
        {"name": "SIZE", "kind": "choice", "choices": ["small", "large"]},
        {"name": "AMP", "kind": "switch"},
        {"name": "OUT", "kind": "path", "default": f"{box.home}/my runs"},
    ]
    template = save(on_box, parameters=parameters, **{kind: shell})
    assert template["parameters"][-1]["default"] == "~/my runs"

    refused = try_run(on_box, template, values={"LR": "0,1", "SIZE": "huge", "LRR": 1}).json()
    assert [f["field"] for f in refused["findings"]] == ["values.LRR", "values.LR", "values.SIZE"]

    job = run(on_box, template, values={"NOTE": HOSTILE, "AMP": True})
    assert on_box.log(job) == f"{HOSTILE}|0.1|small|--amp|{box.home}/my runs|"


def test_a_scripts_arguments_take_parameters_as_text(local):
    arguments = ["$NOTE", "--lr=${LR}x", "${AMP:+--amp}", "$LRR `id` $HOME", ""]
    parameters = [
        {"name": "NOTE"},
        {"name": "LR", "default": "1 2"},
        {"name": "AMP", "kind": "switch"},
    ]
    template = save(local, script='printf "%s|" "$@"', arguments=arguments, parameters=parameters)

    for is_on, flag in ((False, ""), (True, "--amp|")):
        job = run(local, template, values={"NOTE": HOSTILE, "AMP": is_on})
        assert local.log(job) == f"{HOSTILE}|--lr=1 2x|{flag}$LRR `id` $HOME||"
    typed = {"cluster": local.cluster, "script": job["script"], "arguments": ["typed"]}
    assert local.log(local.finish(local.api.post("/jobs", json=typed).json())) == "typed|"
    assert "does not mention" not in local.pages.get(f"/templates/{template['id']}/edit").text


def test_a_secret_is_only_a_name(alice, bob_on_box):
    bob = bob_on_box
    alice.api.put("/secrets/HF_TOKEN", json={"value": "alice's"})
    template = save(alice, 'echo "$HF_TOKEN"', spec={"secrets": ["HF_TOKEN"]}, visibility="lab")

    assert "It needs a secret called HF_TOKEN" in bob.pages.get(f"/templates/{template['id']}").text
    bob.api.put("/secrets/HF_TOKEN", json={"value": "bob's"})
    assert bob.log(run(bob, template)) == "bob's\n"


def test_the_track_record_feeds_suggestions(portal, on_box, bob):
    template = save(on_box, spec={"memory": "64G"}, visibility="group")
    address = f"/templates/{template['id']}"
    with portal.db.writing() as session:
        for state, wait, peak, test in (
            (State.COMPLETED, 10, 3000, None),
            (State.COMPLETED, 20, 4096, None),
            (State.COMPLETED, 30, 1000, None),
            (State.FAILED, 40, 9000, None),
            (State.CANCELLED, 900, 9000, None),
            (State.TIMEOUT, 900, 9000, {"spec": {}}),
        ):
            job = Job(owner_id=on_box.person.id, cluster_id=1, unix_user="x", name="x", state=state)
            job.template_id, job.tracked = template["id"], False
            session.add(job)
            session.flush()
            session.add(Source(job_id=job.id, script="", handover={}, full_job=test))
            start = now()
            times = {
                "submitted_at": start - timedelta(seconds=wait),
                "started_at": start,
                "ended_at": start + timedelta(minutes=wait),
            }
            session.add(
                Run(job_id=job.id, state=state, scheduler_state="", peak_memory=peak, **times)
            )

    assert bob.api.get(address).json()["track_record"] == {
        "runs": 5,
        "success_rate": 0.75,
        "typical_wait": 30,
        "typical_run_time": 1200,
        "peak_memory": 4096,
    }
    for page in (bob.pages.get(address), bob.pages.post(f"{address}/compose")):
        assert "Earlier runs used up to 4 GB" in page.text


def test_a_job_from_the_composer_records_its_template(on_box):
    template = save(on_box)
    values = {"cluster": "box", "command": "echo changed", "template": f"{template['id']}/1"}

    on_box.pages.post("/compose", data=values | {"test": "1"})

    assert [job["template_id"] for job in on_box.jobs()] == [template["id"]]


def test_a_folder_of_scripts_comes_in_at_once(on_box, box):
    (folder := box.home / "jobs").mkdir()
    (folder / "train.sh").write_bytes(b"#!/bin/bash\r\npwd\r\n")
    (folder / "eval.sbatch").write_text("echo one")
    (folder / "binary.sh").write_bytes(b"\xff\xfe")
    (folder / "folder.sh").mkdir()
    (folder / "notes.txt").write_text("not a script")
    (folder / "kept.batchdeck.toml").write_text('name = "Kept"\nspec.command = "true"')

    def bring(path="~/jobs"):
        return on_box.api.post("/templates/import-folder", json={"cluster": "box", "path": path})

    found = {one["file"]: one for one in bring().json()["items"]}
    assert {name: one["outcome"] for name, one in found.items()} == {
        **dict.fromkeys(["eval.sbatch", "kept.batchdeck.toml", "train.sh"], "created"),
        **dict.fromkeys(["binary.sh", "folder.sh"], "skipped"),
    }
    template = on_box.api.get(f"/templates/{found['train.sh']['template_id']}").json()
    assert (template["name"], template["folder"]) == ("jobs/train.sh", "~/jobs")
    assert on_box.log(run(on_box, template)) == f"{folder}\n"

    (folder / "eval.sbatch").write_text("echo two")
    outcomes = {one["file"]: one["outcome"] for one in bring().json()["items"]}
    assert (outcomes["eval.sbatch"], outcomes["train.sh"]) == ("updated", "unchanged")
    for path in ("~/nowhere", "~/jobs/notes.txt", ""):
        page = on_box.pages.post("/templates/import-folder", data={"cluster": "box", "path": path})
        assert (page.status_code, "note-error" in page.text) == (422, True), path


def test_the_editor_puts_mistakes_beside_their_fields_and_loses_nothing(on_box):
    values = {
        "template.name": "Fit",
        "command": 'fit "$LR" "$SEED"',
        "env": "SEED=7",
        "parameters.0.name": "SEED",
        "parameters.2.name": "LR",
        "parameters.2.kind": "number",
        "parameters.2.default": "fast",
    }
    page = html.unescape(on_box.pages.post("/templates/new", data=values).text)
    assert 'data-show="parameters.2.default"' in page
    assert values["command"] in page

    values["parameters.2.default"] = "0.1"
    address = on_box.pages.post("/templates/new", data=values).headers["location"]
    template = on_box.api.get(address).json()
    assert [one["default"] for one in template["parameters"]] == ["7", "0.1"]

    edit(on_box, template, "from another tab")
    values |= {"based_on": "1", "command": "mine"}
    overtaken = on_box.pages.post(f"{address}/edit", data=values)
    assert (overtaken.status_code, "from another tab" in overtaken.text) == (409, True)
    on_box.pages.post(f"{address}/edit", data=values | {"replaces": "2"})
    assert on_box.api.get(address).json()["version"] == 3


def test_a_script_is_swept_under_a_colleagues_account(slurm, portal, bob, carol):
    portal.add_cluster("hpc", slurm)
    bob.connect_to_real("hpc", slurm, "bob")
    carol.connect_to_real("hpc", slurm, "carol")
    script = '#!/bin/bash\n#SBATCH -A bobs_own -t 2\n\necho "$USER $LR $PWD"\n'
    template = save(
        bob,
        script=script,
        folder="/cluster/scratch/bob",
        parameters=[{"name": "LR", "kind": "number"}],
        visibility="lab",
    )

    job = run(carol, template, values={"LR": [0.1, "1e-3"]})

    assert job["tasks"] == {"completed": 2}
    assert carol.log(job, task=1) == "carol 1e-3 /cluster/scratch/carol\n"


@pytest.mark.parametrize("directive", ["#BSUB -W 0:07", "#SBATCH -t 7"])
@pytest.mark.parametrize(("argument", "passed"), [("size", "size"), ("as-$SIZE", "as-large")])
def test_a_script_for_either_scheduler_is_swept_on_lsf(on_lsf, directive, argument, passed):
    script = f'#!/bin/bash\n{directive}\necho "$1 $SIZE"\n'
    template = save(on_lsf, script=script, arguments=[argument], parameters=[{"name": "SIZE"}])

    job = run(on_lsf, template, values={"SIZE": ["small", "large"]})

    assert re.search(r"#BSUB -W 0*:?0?7\n", job["script"])
    assert f"{passed} large\n" in on_lsf.log(job, task=2)


@pytest.mark.parametrize(
    ("cluster", "log"), [("on_slurm", "#SBATCH -o 'a b.log'"), ("on_lsf", "#BSUB -o 'a b.log'")]
)
def test_each_task_of_a_swept_script_has_its_own_log_and_values(request, cluster, log):
    member = request.getfixturevalue(cluster)
    script = f'#!/bin/bash\n{log}\nLR=$1\necho "got $LR"\n'
    template = save(member, script=script, arguments=["$LR"], parameters=[{"name": "LR"}])

    job = run(member, template, values={"LR": ["1", "it's 2"]})

    tasks = member.api.get(f"/jobs/{job['id']}/tasks").json()["items"]
    assert [task["parameters"] for task in tasks] == [{"LR": "1"}, {"LR": "it's 2"}]
    logs = [re.findall("got .*", member.log(job, task=task["task"])) for task in tasks]
    assert logs == [["got 1"], ["got it's 2"]]
    assert "Remove that line" not in member.pages.get(f"/templates/{template['id']}/edit").text


def test_tasks_that_would_share_a_log_are_pointed_out(on_slurm):
    def warns(directives):
        script = f"#!/bin/bash\n#SBATCH {directives}\ntrue\n"
        page = on_slurm.pages.post("/compose/preview", data={"mode": "script", "script": script})
        return "All tasks write to" in page.text

    assert all(map(warns, ("-a 1-2 -o a.log", "-a 1-2 -o %A.log", "-a 1-2 -e %x.%N")))
    assert not any(map(warns, ("-o a.log", "-a 1-2", "-a 1-2 -o %j.log", "-a 1-2 -o /dev/null")))


def test_a_new_job_takes_nothing_from_a_template_that_ran_last(local):
    local.run("true", env={"MINE": "1"})
    run(local, save(local, parameters=[{"name": "THEIRS", "default": "2"}]))
    form = local.pages.get("/compose").text
    assert "MINE=1" in form
    assert "THEIRS" not in form
