"""An array that is cancelled while it waits has no runs to go by."""

from datetime import datetime

from tests.support.slurm import ALICE
from tests.support.waiting import eventually

CANCELLING = """
id=$(sbatch --parsable --hold --array=1-2 --wrap true)
scancel "$id"
SLURM_TIME_FORMAT=%s squeue --noheader --states=all --jobs="$id" --format='%F %e'
"""


def test_it_ended_when_the_queue_says_and_not_when_it_was_first_seen(slurm, portal, alice):
    scheduler_id, end = slurm.run(ALICE, CANCELLING).split()
    portal.add_cluster("hpc", slurm)
    alice.connect_to_real("hpc", slurm, ALICE)

    def found():
        return alice.api.get("/jobs", params={"q": scheduler_id}).json()["items"]

    job = alice.finish(eventually(found)[0])
    assert job["scheduler_id"] == scheduler_id
    assert datetime.fromisoformat(job["ended_at"]).timestamp() == int(end)
