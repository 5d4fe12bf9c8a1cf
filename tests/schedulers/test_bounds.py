import json

import pytest

from app.remote.errors import RemoteError
from app.schedulers import bounds, workstation
from app.schedulers.slurm.replies import read_sacct
from app.spec.arrays import parse_tasks
from tests.support.scripted import row


@pytest.mark.parametrize(
    ("said", "count", "refusal"),
    [
        ({}, 11, "10 jobs and tasks"),
        ({"JobID": "5_[1-100000]"}, 6, "500,000 waiting tasks"),
        ({"State": "COMPLETED", "Start": 10**9, "End": 9 * 10**9}, 3, "200,000 days"),
    ],
)
def test_an_answer_that_stands_for_too_much_is_refused(said, count, refusal, monkeypatch):
    monkeypatch.setattr(bounds, "MOST_REPORTS", 10)

    assert len(read_sacct(row(**said) * (count - 1))) == count - 1
    with pytest.raises(RemoteError, match=refusal):
        read_sacct(row(**said) * count)


def test_a_workstations_answer_is_bounded_too(monkeypatch):
    monkeypatch.setattr(bounds, "MOST_REPORTS", 1)
    blank = dict.fromkeys(("marker", "name", "time_limit", "host", "stdout", "stderr"))
    line = json.dumps(blank | {"id": "1", "state": "running", "started": 1_800_000_000})

    with pytest.raises(RemoteError, match="too many"):
        workstation._read_records(f"{line}\n{line}")


def test_long_words_are_cut_and_long_commands_left_out():
    tasks = ",".join(str(n * n) for n in range(1000))
    long = "x" * 20_000

    (report,) = read_sacct(row(JobID=f"5_[{tasks}]", JobName=long, SubmitLine=long, WorkDir="/w"))

    assert (len(report.name), report.trail.line, report.trail.folder) == (1024, None, "/w")
    assert len(parse_tasks(report.task_range)) == 1000


def test_many_unreadable_rows_take_one_line_of_the_log(caplog):
    rows = row(JobID="5_[1-99999,1-99999]") * 2000 + row(JobID="9" * 5000) + row(JobID="6")

    assert [report.scheduler_id for report in read_sacct(rows)] == ["6"]
    assert [record.message[:12] for record in caplog.records] == ["Skipped 2001"]
