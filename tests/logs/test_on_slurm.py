from contextlib import ExitStack

import pytest

from tests.support.portal import text_until


@pytest.fixture
def member(slurm, portal, carol):
    portal.add_cluster("hpc", slurm)
    return carol.connect_to_real("hpc", slurm, "carol")


def test_more_open_logs_than_sshd_allows_channels_leave_the_queue_answering(member):
    job = member.submit(
        'echo "out $SLURM_ARRAY_TASK_ID"; echo "err $SLURM_ARRAY_TASK_ID" >&2; sleep 300',
        array="1-2",
    )
    logs = [(task, stream) for task in (1, 2) for stream in ("out", "err")] * 3

    with ExitStack() as stack:
        stack.callback(member.api.post, f"/jobs/{job['id']}/cancel")
        for task, stream in logs:
            events = stack.enter_context(member.follow(job, task=task, stream=f"std{stream}"))
            assert text_until(events, "\n") == f"{stream} {task}\n"

        # It takes both scancel and squeue to learn this.
        assert member.cancel(job)["state"] == "cancelled"
