import pytest
from hypothesis import given
from hypothesis import strategies as st

from app.remote.commands import Result
from app.schedulers.base import LogOwner
from app.schedulers.reports import Accepted, Refused, Trail, Usage
from app.schedulers.slurm import log_paths, measurements, reasons, submissions, survey, trails
from app.schedulers.slurm.replies import SACCT_FIELDS, SEPARATOR, read_sacct
from app.schedulers.slurm.units import read_time
from tests.support.scripted import row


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
        ({"State": "CANCELLED+", "ExitCode": "0:0"}, "cancelled", None),
        ({"State": "PREEMPTED", "ExitCode": "0:0"}, "failed", None),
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


@pytest.mark.parametrize("name", ["a|b", "second try lr=3", "two\n52|x|RUNNING"])
def test_a_name_stays_whole(name):
    assert report(JobName=name).name == name


@pytest.mark.parametrize("word", ["Unknown", "None", "N/A"])
def test_a_word_for_a_time_is_no_time(word):
    assert (report(Start=word).started_at, report(Timelimit=word).time_limit) == (None, None)


@pytest.mark.parametrize(
    ("asked", "size"), [("2Gc", 16384), ("2Gn", 4096), ("2G", 2048), ("0n", None)]
)
def test_requested_memory_is_for_the_whole_job(asked, size):
    assert report(AllocTRES="cpu=8,node=2", ReqMem=asked).memory == size


def test_the_marker_is_found_in_the_submit_line_where_comments_are_not_kept():
    assert report(SubmitLine="sbatch --comment=batchdeck:0a1b job.sh").marker == "0a1b"


def used(*steps):
    text = row(State="COMPLETED", TotalCPU="01:02.500")
    text += "".join(row(JobID=f"51.{name}", NTasks=n, MaxRSS=rss) for name, n, rss in steps)
    return read_sacct(text)[0].usage


def test_the_peak_is_that_of_the_largest_step_and_not_their_sum():
    assert used(("batch", 1, "10M"), (0, 1, "3G"), (1, 1, "3145728K")) == Usage(62.5, 3072)


def test_the_peak_of_several_tasks_is_an_estimate_from_the_largest():
    assert used(("batch", 1, "10M"), (0, 4, "1G")) == Usage(62.5, 4096, peak_is_estimate=True)


def test_a_job_without_steps_was_not_measured():
    assert used() == Usage(None, None)


def test_sstat_may_list_a_step_twice():
    step = "864.batch|1|2048K|cpu=00:00:30,mem=2048K\n"

    assert measurements.read_sstat(f"{step}{step}sstat: error\n") == {"864": Usage(30, 2)}


@given(st.text("0123456789.|_\nbatch:=cpu,KM-²"))
def test_any_answer_of_sstat_is_read(text):
    assert all(usage.cpu_seconds >= 0 for usage in measurements.read_sstat(text).values())


@pytest.mark.parametrize(
    ("reason", "words", "for_ever"),
    [
        ("Resources", "next in line", False),
        ("ReqNodeNotAvail, Reserved for maintenance", "shorter time", False),
        ("AssocGrpCpuLimit", "Your group has reached the limit on CPUs", False),
        ("QOSMaxWallDurationPerJobLimit", "one job's run time", True),
        ("PartitionTimeLimit", "Ask for less", True),
        ("SomethingNew", "SomethingNew", False),
    ],
)
def test_reasons_in_plain_words(reason, words, for_ever):
    assert (words in reasons.explain(reason), reasons.never_starts(reason)) == (True, for_ever)


def test_a_trail_leaves_out_what_tied_the_job_to_its_moment():
    call = trails.retrace(Trail(folder="/w", line="sbatch -t 5 -d afterok:3 --hold run.sh a b"))

    assert (call.directives, call.path, call.arguments) == (["--time=5"], "/w/run.sh", ["a", "b"])


@given(
    st.lists(
        st.sampled_from(["--wrap", "-t", "'", '"', "#", "\\", "\n", "a.sh", "--", "-"]) | st.text()
    )
)
def test_any_submit_line_is_retraced(words):
    call = trails.retrace(Trail(folder="/w", line=" ".join(["sbatch", *words])))

    assert not call.path or call.path.startswith("/")


def test_a_value_with_a_space_is_put_together_again():
    line = "sbatch --comment=my first try -t 5 -D sub run.sh a"
    call = trails.retrace(Trail(folder="/w/sub", line=line, command="/w/run.sh a", is_batch=True))

    assert call.directives == ['--comment="my first try"', "--time=5", "--chdir=/w/sub"]
    assert (call.path, call.arguments, call.findings) == ("/w/run.sh", ["a"], ())


@pytest.mark.parametrize(
    ("gres", "count"), [("gpu:4(S:0-1)", 4), ("gpu:t4:2(S:0,2),gpu:l4:1(S:1)", 3)]
)
def test_sockets_do_not_hide_a_nodes_gpus(gres, count):
    assert survey.read_gpus(gres).total() == count


def test_a_row_that_cannot_be_read_is_logged(caplog):
    assert read_sacct(row(Submit="soon")) == []
    assert "'51'" in caplog.text
