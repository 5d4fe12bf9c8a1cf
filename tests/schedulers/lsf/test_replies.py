"""LSF's answers. Those in replies/ are pieced together from others' recordings, not our own."""

import contextlib
import json
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from app.remote.commands import Result
from app.remote.errors import RemoteError
from app.schedulers import SCHEDULERS
from app.schedulers.lsf.records import read_moment
from app.schedulers.reports import Accepted, State, Usage
from app.spec.site import Profile, Target

LSF = SCHEDULERS["lsf"]
TARGET = Target(Profile(title="Test", scheduler="lsf"), "alice", "/home/alice")
QUEUE, HISTORY = LSF.queue(TARGET), LSF.history(TARGET, ["1"])


def reply(name):
    return Path(__file__).with_name("replies").joinpath(f"{name}.txt").read_text()


def listed(*records):
    usual = {"JOBID": "321", "JOBINDEX": "0", "SUBMIT_TIME": "Apr 12 18:10:50 2026"}
    return QUEUE.read(json.dumps({"RECORDS": [usual | record for record in records]}, indent=2))


def test_a_finished_job_after_an_outage():
    (job,) = QUEUE.read(reply("bjobs-done-without-years"))

    assert (job.scheduler_id, job.name, job.state) == ("22005", "ls -l", State.COMPLETED)
    assert (job.exit_code, job.time_limit, job.usage) == (0, 600, Usage(1, None))
    assert (f"{job.ended_at:%m-%d %H:%M}", job.trail.folder) == ("12-28 19:56", "/home/alice")


def test_a_waiting_job_has_no_host_and_a_running_one_may_have_two():
    waiting, running = listed(
        {"STAT": "PEND", "START_TIME": "Apr 13 09:00 2026 E", "PEND_REASON": "New job is waiting;"},
        {
            "STAT": "RUN",
            "EXEC_HOST": "4*nodeA:4*nodeB",
            "START_TIME": "Apr 12 18:10:55 2026",
            "FINISH_TIME": "Apr 12 22:27:01 2026 L",
            "RUNTIMELIMIT": "256.0/nodeA",
        },
    )

    assert "-json" in QUEUE.command.argv
    assert (waiting.nodes, waiting.started_at, waiting.expected_start.day) == (None, None, 13)
    assert LSF.explain(waiting.reason) == "LSF has not looked at it yet."
    assert (running.nodes, running.node_count, running.cpus) == ("nodeA,nodeB", 2, 8)
    assert (running.ended_at, running.usage, running.time_limit) == (None, None, 256 * 60)


@pytest.mark.parametrize(
    ("state", "reasons"),
    [
        (State.TIMEOUT, "RUNLIMIT DEADLINE CPULIMIT"),
        (State.OUT_OF_MEMORY, "MEMLIMIT SWAP"),
        (State.CANCELLED, "OWNER ADMIN FORCE_OWNER FORCE_ADMIN BUCKET_KILL ORPHAN_SYSTEM"),
        (State.CANCELLED, "PREEMPT WINDOW LOAD CHKPNT MC_RECALL RC_RECLAIM"),
        (State.FAILED, "CWD_NOTEXIST PRE_EXEC_FAIL DATA OTHER PROCESSLIMIT EXTERNAL_SIGNAL"),
        (State.FAILED, "ZOMBIE THREADLIMIT REMOVE_HUNG_JOB UNKNOWN"),
        (State.PENDING, "REQUEUE_OWNER REQUEUE_ADMIN"),
    ],
)
def test_an_exit_is_told_apart_by_its_reason(state, reasons):
    for reason in (f"TERM_{name}" for name in reasons.split()):
        (job,) = listed({"STAT": "EXIT", "EXIT_REASON": f"{reason}: job killed"})

        assert (job.state, job.scheduler_state, job.reason) == (state, "EXIT", reason)
        assert "TERM_" not in LSF.explain(reason)


def test_what_is_new_to_us_is_kept_and_never_taken_for_success():
    ended, lost = listed({"STAT": "EXIT", "EXIT_REASON": "TERM_NEW: x"}, {"STAT": "ZOMBI"})

    assert (ended.state, lost.state) == (State.FAILED, State.UNKNOWN)
    assert "TERM_NEW" in LSF.explain(ended.reason)


def test_an_orphan_is_known_never_to_start():
    assert LSF.never_starts("Dependency condition invalid or never satisfied")
    assert not LSF.never_starts("Job dependency condition not satisfied")


def test_an_arrays_waiting_tasks_are_one_report():
    tasks = [{"JOBINDEX": str(n), "JOB_NAME": f"fit[{n}]", "STAT": "PEND"} for n in range(1, 1001)]
    tasks[0] |= {"STAT": "RUN"}

    reports = [(r.name, r.task, r.own_id, r.task_range) for r in listed(*tasks)]

    assert reports == [("fit", 1, "321_1", None), ("fit", None, None, "2-1000")]


def test_nothing_found_is_an_answer_and_silence_is_not():
    missing = '{"JOBS":1,"RECORDS":[{"JOBID":"123","ERROR":"Job <123> is not found"}]}'
    for text in (missing, '{"COMMAND":"bjobs","JOBS":0,"RECORDS":[]}', "No job found\n"):
        assert QUEUE.read(text) == []
    for text in ("", "Cannot connect to LSF. Please wait ...\n", missing[:40]):
        with pytest.raises(RemoteError):
            QUEUE.read(text)


def test_history_tells_two_jobs_with_one_id_apart():
    first, second = HISTORY.read(reply("bhist-wrapped-with-a-reused-id"))

    assert (first.state, first.exit_code, first.usage) == (State.COMPLETED, 0, Usage(255.2, 1844))
    assert (first.nodes, first.cpus, first.memory, first.gpus) == ("n1,n2", 4, 2000, 4)
    assert first.ended_at - first.started_at == timedelta(seconds=260)
    assert first.trail.stderr == "/home/alice/a/lsf.o%J"
    assert (second.name, second.state, second.exit_code) == ("later", State.FAILED, 127)
    assert second.usage.cpu_seconds == 0.1


def test_history_of_an_array():
    killed, requeued = HISTORY.read(reply("bhist-array-as-one-story"))

    assert (killed.task, killed.state, killed.marker) == (1, State.OUT_OF_MEMORY, "0a1b")
    assert (requeued.task_range, requeued.state, requeued.nodes) == ("2", State.PENDING, None)


@given(st.integers(-330 * 1440, 30 * 1440))
def test_a_time_without_a_year_is_the_nearest_that_fits(minutes):
    moment = datetime.now(UTC).replace(second=0, microsecond=0) + timedelta(minutes=minutes)

    assert read_moment(f"{moment:%b} {moment.day:2} {moment:%H:%M} L") == moment


@given(
    st.sampled_from(sorted(Path(__file__).with_name("replies").iterdir())),
    st.integers(0, 1500),
    st.integers(0, 30),
    st.text('0123456789<>[]{}*:.,"\n ', max_size=6),
)
def test_a_damaged_answer_is_read_or_reported(path, start, length, junk):
    text = path.read_text()
    query = QUEUE if path.name.startswith("bjobs") else HISTORY

    with contextlib.suppress(RemoteError):
        reports = query.read(text[:start] + junk + text[start + length :])
        assert all(report.scheduler_id.isdecimal() for report in reports)


@pytest.mark.parametrize(
    ("stdout", "notice"),
    [
        ("Generic job.\nJob <94709747> is submitted to queue <normal.4h>.\n", "Generic job."),
        ("Cannot connect to LSF. Please wait ...\nJob <94709747> is submitted to default", None),
    ],
)
def test_an_accepted_job(stdout, notice):
    assert LSF.read_submission(Result(0, stdout)) == Accepted("94709747", notice)


@pytest.mark.parametrize(
    ("said", "field"),
    [
        ("No such queue. Job not submitted", "partition"),
        ("Too many processors requested. Job not submitted.", "cpus"),
        ("Error in rusage section. Job not submitted.", None),
        ("Request from non-LSF host rejected", None),
    ],
)
def test_a_refusal_is_quoted(said, field):
    refused = LSF.read_submission(Result(255, "", said))

    assert (refused.field, refused.message.endswith(said)) == (field, True)


@pytest.mark.parametrize(
    "result",
    [
        Result(255),
        Result(0, "Job <0> is submitted"),
        Result(-15, "Cannot connect to LSF. Please wait ...", cut="timeout"),
        Result(255, "", "Failed in an LSF library call: Timed out. Job not submitted."),
    ],
)
def test_a_reply_that_proves_nothing_leaves_the_outcome_open(result):
    assert LSF.read_submission(result) is None
