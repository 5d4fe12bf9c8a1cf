"""What every scheduler must do: the real Slurm, the stand-ins for LSF, and a workstation."""

from datetime import UTC, datetime, timedelta

import pytest

from app.errors import Conflict, Invalid
from app.schedulers import SCHEDULERS
from app.schedulers.base import Batch, Selection
from app.schedulers.dependencies import Dependency
from app.schedulers.reports import State
from app.spec.job import JobSpec
from app.spec.site import Profile, Target
from tests.support.portal import text_until
from tests.support.sites import Site
from tests.support.waiting import eventually

QUEUED = ["slurm", "lsf"]
HOLD = {"Slurm": "--hold", "LSF": "-H"}

everywhere = pytest.mark.parametrize("site", SCHEDULERS, indirect=True)
with_a_queue = pytest.mark.parametrize("site", QUEUED, indirect=True)


@pytest.fixture
def site(request, portal):
    if request.param != "slurm":
        fixture = {"lsf": "on_lsf", "workstation": "on_box"}[request.param]
        return Site(request.getfixturevalue(fixture))
    slurm = request.getfixturevalue("slurm")
    portal.add_cluster("hpc", slurm)
    return Site(request.getfixturevalue("bob").connect_to_real("hpc", slurm, "bob"))


def submit_held(site, command, **spec):
    return site.member.submit(command, directives=[HOLD[site.scheduler.title]], **spec)


@everywhere
def test_jobs_end_as_their_commands_do_and_are_remembered(site):
    member, scheduler = site.member, site.scheduler
    before = datetime.now(UTC) - timedelta(minutes=1)
    name = "a|b <c>, 'd $(e) 100%"

    good = member.submit('echo "$WORD"; echo err >&2', name=name, env={"WORD": "it's $5"})
    bad = member.submit("exit 3")

    assert (member.finish(good)["state"], member.finish(bad)["state"]) == ("completed", "failed")
    assert (member.job(good)["exit_code"], member.job(bad)["exit_code"]) == (0, 3)
    assert (member.log(good), member.log(good, stream="stderr")) == ("it's $5\n", "err\n")

    def ended(query):
        return [report for report in site.reports(good, query) if report.usage]

    (listed,) = site.reports(good)
    (past,) = eventually(lambda: ended(scheduler.history(site.target, [good["scheduler_id"]])))
    assert ended(scheduler.between(site.target, before)) == [past]
    for field in ("name", "marker", "state", "submitted_at", "nodes"):
        assert getattr(past, field) == getattr(listed, field) is not None
    assert (past.name, past.state) == (name, State.COMPLETED)
    assert before <= past.submitted_at <= past.started_at <= past.ended_at
    assert past.ended_at <= datetime.now(UTC)
    assert site.ask(scheduler.history(site.target, ["60000001"])) == []


@everywhere
def test_a_script_without_a_name_is_called_after_its_work(site):
    script = "#!/bin/sh\n#SBATCH --output=%x.log\ncd /\nbasename /heard\n"

    job = site.member.run(script=script)

    assert (job["script"], site.member.log(job)) == (script, "heard\n")
    assert job["name"] == site.reports(job)[0].name == "basename"


@everywhere
def test_a_scripts_log_is_live_and_a_cancel_ends_it(site):
    script = '#!/bin/sh\necho "got $2"\nexec sleep 100\n'
    body = {"cluster": site.member.cluster, "script": script, "arguments": ["-x", "$a 'b\n#c"]}
    job = site.member.api.post("/jobs", json=body).json()

    with site.member.follow(job) as events:
        assert text_until(events, "#c\n") == "got $a 'b\n#c\n"
    site.wait_for(job, State.RUNNING)

    assert site.member.cancel(job)["state"] == "cancelled"
    site.run(site.scheduler.cancel(site.target, [Selection(job["scheduler_id"])], gently=False))


@with_a_queue
def test_a_sweep_is_held_thinned_out_and_released(site):
    scheduler, first = site.scheduler, site.scheduler.first_task
    command = 'echo "$X $SLURM_ARRAY_TASK_ID $LSB_JOBINDEX"'
    job = submit_held(site, command, sweep={"grid": {"X": ["a", "b", "c"]}})
    whole, last = Selection(job["scheduler_id"]), Selection(job["scheduler_id"], str(first + 2))

    (waiting,) = site.reports(job)
    assert (waiting.state, waiting.task_range) == (State.HELD, f"{first}-{first + 2}")
    site.run(scheduler.cancel(site.target, [last], gently=False))
    site.run(scheduler.hold(site.target, [whole], release=True))

    assert site.member.finish(job)["tasks"] == {"completed": 2, "cancelled": 1}
    logs = [site.member.log(job, task=task) for task in (first, first + 1)]
    assert logs == [f"a {first} {first}\n", f"b {first + 1} {first + 1}\n"]


@with_a_queue
def test_children_start_or_are_cancelled_by_how_their_parents_end(site):
    good = submit_held(site, "true")
    mixed = submit_held(site, '[ "$LSB_JOBINDEX" = 1 ]', array="1-2")

    def child(**outcomes):
        parents = {"good": good["scheduler_id"], "mixed": mixed["scheduler_id"]}
        return site.submit_after(
            Dependency(parents[name], on, State.HELD, is_array=name == "mixed")
            for name, on in outcomes.items()
        )

    wanted = [child(good="success", mixed="end"), child(mixed="failure")]
    orphans = [child(good="end", mixed="success"), child(good="failure")]
    for job in (*wanted, *orphans):
        site.wait_for(job, State.PENDING)

    parents = [Selection(job["scheduler_id"]) for job in (good, mixed)]
    site.run(site.scheduler.hold(site.target, parents, release=True))

    for job in wanted:
        site.wait_for(job, State.COMPLETED)
    for job in orphans:
        site.wait_for(job, State.CANCELLED)
    last_end = max(report.ended_at for report in site.reports(mixed))
    assert all(site.reports(job)[0].started_at >= last_end for job in wanted)


@with_a_queue
def test_refusals_say_what_to_do_and_leave_no_job(site):
    reply = site.member.try_submit("true", partition="nowhere")
    assert (reply.status_code, reply.json()["field"]) == (422, "partition")

    # Slurm by itself would run this at once.
    with pytest.raises(Invalid, match="should wait for"):
        site.submit_after([Dependency("60000001", "success", State.RUNNING)])
    assert site.member.jobs() == []


@pytest.mark.parametrize("scheduler", SCHEDULERS.values(), ids=SCHEDULERS)
def test_parents_that_have_ended_are_not_left_to_the_scheduler(scheduler):
    batch = Batch(script="#!/bin/bash\ntrue\n")
    met = [("success", State.COMPLETED), ("end", State.TIMEOUT), ("failure", State.CANCELLED)]
    unmet = [("success", State.OUT_OF_MEMORY), ("failure", State.COMPLETED), ("end", State.UNKNOWN)]

    assert scheduler.after(batch, [Dependency("7", *one) for one in met]) == batch
    for one in unmet:
        with pytest.raises(Conflict, match="Job 7"):
            scheduler.after(batch, [Dependency("7", *one)])


@pytest.mark.parametrize(
    ("name", "own", "both"),
    [
        ("slurm", "#SBATCH -d singleton", "--dependency=singleton,afterok:7"),
        ("lsf", "#BSUB -w 'done(a) || exit(b)'", '-w "(done(a) || exit(b)) && done(7)"'),
    ],
)
def test_a_scripts_own_dependency_still_counts(name, own, both):
    batch = Batch(script=f"#!/bin/bash\n{own}\ntrue\n")

    waiting = SCHEDULERS[name].after(batch, [Dependency("7", "success", State.SUBMITTING)])

    assert (waiting.options[0], waiting.parents) == (both, [])


def test_a_workstation_has_no_queue_to_wait_in():
    with pytest.raises(Invalid, match="no queue"):
        SCHEDULERS["workstation"].after(Batch(script=""), [Dependency("7", "end", State.RUNNING)])


@pytest.mark.parametrize("name", SCHEDULERS)
def test_a_script_imports_as_the_spec_that_made_it(name):
    scheduler, target = SCHEDULERS[name], Target(Profile(title="Test", scheduler=name), "u", "/u")
    spec = JobSpec(name="a b", command="echo $LSB_JOBID $SLURM_JOB_ID", time="90m", env={"A": "b"})

    twin = scheduler.import_script(scheduler.write_script(spec, target), target).spec

    assert twin.model_copy(update={"directives": []}) == spec


@pytest.mark.parametrize("bad", ["", "0", "00", "-1", "1 0", "0[1]", "7\n"])
def test_an_id_that_could_mean_every_job_is_refused(bad):
    with pytest.raises(ValueError, match="names no job"):
        Selection(bad)
    with pytest.raises(ValueError, match="names no job"):
        Dependency(bad, "end", State.RUNNING)


@pytest.mark.parametrize("name", QUEUED)
@pytest.mark.parametrize("gently", [True, False])
def test_a_cancel_needs_an_id(name, gently):
    with pytest.raises(ValueError, match="would take"):
        SCHEDULERS[name].cancel(Target(Profile(title="Test", scheduler=name)), [], gently=gently)
