import pytest
from hypothesis import given
from hypothesis import strategies as st

from app.remote.commands import Result
from app.schedulers.base import LogOwner
from app.schedulers.reports import Accepted, Refused
from app.schedulers.slurm import log_paths, submissions
from app.schedulers.slurm.replies import SACCT_FIELDS, SEPARATOR, read_sacct
from app.schedulers.slurm.units import read_time


def row(**fields):
    usual = {"JobID": "51", "State": "RUNNING", "Submit": "1700000000", "NodeList": "eu-c1"}
    return "".join((usual | fields).get(name, "") + SEPARATOR for name in SACCT_FIELDS) + "\n"


def report(**fields):
    (only,) = read_sacct(row(**fields))
    return only


@given(st.text().filter(lambda name: SEPARATOR not in name))
def test_no_name_can_hide_a_job_or_invent_one(name):
    reports = read_sacct(row(JobName=f"a{name}") + row(JobID="52"))

    assert [(r.scheduler_id, r.name) for r in reports] == [("51", f"a{name}"), ("52", "")]


@given(st.dictionaries(st.sampled_from(SACCT_FIELDS), st.text("019-_[]%:=,.GN/A \n\x1f²")))
def test_a_garbled_row_costs_at_most_itself(fields):
    assert read_sacct(row(**fields) + row(JobID="52"))[-1].scheduler_id == "52"


@pytest.mark.parametrize(
    ("fields", "state", "exit_code"),
    [
        ({"State": "CANCELLED by 5001", "ExitCode": "0:0"}, "cancelled", None),
        ({"State": "FAILED", "ExitCode": "768"}, "failed", 3),
        ({"State": "FAILED", "ExitCode": "3:0"}, "failed", 3),
        ({"State": "FAILED", "ExitCode": "0:9"}, "failed", 137),
        ({"State": "FAILED", "ExitCode": "0:53"}, "failed", None),
        ({"State": "COMPLETING", "ExitCode": "0"}, "running", None),
        ({"State": "PENDING", "Reason": "JobHeldAdmin"}, "held", None),
        ({"State": "SOMETHING_NEW"}, "unknown", None),
    ],
)
def test_states_and_exit_codes(fields, state, exit_code):
    assert (report(**fields).state, report(**fields).exit_code) == (state, exit_code)


@pytest.mark.parametrize(
    "tres", ["gres/gpu:l4=2", "gres/gpu:l4=2,gres/gpu=2", "gres/gpu=2,gres/gpumem=16G"]
)
def test_gpus_are_counted_once(tres):
    assert report(AllocTRES=f"cpu=4,mem=1.50G,{tres}").gpus == 2


def test_a_job_cancelled_while_waiting_never_started():
    assert not report(State="CANCELLED", Start="1700000009", NodeList="None assigned").started_at


def test_waiting_tasks_are_a_range():
    assert report(JobID="60_[3-9%2]", State="PENDING").task_range == "3-9"


@pytest.mark.parametrize(
    ("text", "minutes"),
    [("90", 90), ("20:00", 20), ("1-6", 1800), ("365-00:00:00", 525600), ("Partition_Limit", None)],
)
def test_slurms_times(text, minutes):
    assert read_time(text) == (minutes and minutes * 60)


@pytest.mark.parametrize(
    ("result", "outcome"),
    [
        (Result(0, "4021;c2\n"), Accepted("4021")),
        (Result(0, "Submitted batch job 4021 on cluster c2\n"), Accepted("4021")),
        (Result(0, "4022\n", "sbatch: checked 3 rules"), Accepted("4022", "checked 3 rules")),
        (Result(0, "Welcome, 3 notices\n4024\n"), Accepted("4024")),
        (Result(0, "Welcome\n"), None),
        (Result(-15, cut="timeout"), None),
        (Result(1, "", "sbatch: error: Socket timed out on send/recv operation"), None),
        (Result(1, "", "sbatch: error: No."), Refused("The job was refused. Slurm said: No.")),
    ],
)
def test_sbatchs_answers(result, outcome):
    assert submissions.read(result) == outcome


@pytest.mark.parametrize(
    ("pattern", "path"),
    [
        ("/l/%u/%x-%A_%4a-%j.out", "/l/alice/fit-60_0007-68.out"),
        ("/l/100%%-%N", "/l/100%-eu-g3"),
        ("/l/\\%j", "/l/%j"),
    ],
)
def test_log_paths(pattern, path):
    assert log_paths.fill(pattern, LogOwner("alice", "fit", "60", 7, "68", "eu-g[3-5,9]")) == path


def test_a_waiting_tasks_own_id_is_not_guessed():
    assert log_paths.fill("/l/%j.out", LogOwner("alice", "fit", "60", 7)) is None
