"""From a request to the scheduler's job id."""

import itertools
import uuid

from benchmarks.timing import Figure, timed

# The jobs wait for a day, so that running them does not compete with what is being timed.
SCRIPT = "#!/bin/bash\n#SBATCH -J benchmark --begin=now+1day -o /dev/null\ntrue\n"
ON_THE_NODE = """
script=$(cat)
for _ in {0..30}; do sbatch <<< "$script" > /dev/null; echo $EPOCHREALTIME; done
"""


def measure(member, slurm):
    def by_ssh():
        slurm.run("alice", "sbatch", stdin=SCRIPT)

    def by_api():
        member.submit(script=SCRIPT)

    def by_form():
        form = {
            "cluster": member.cluster,
            "mode": "script",
            "script": SCRIPT,
            "nonce": uuid.uuid4().hex,
        }
        assert member.pages.post("/compose", data=form).status_code == 303

    try:
        ssh = "`ssh host sbatch`", timed(by_ssh, 15)
        api = timed(by_api, 60)
        yield Figure("Submit, API", api, *ssh, times_faster=15)
        yield Figure("Submit, form", timed(by_form, 60), *ssh, times_faster=15)
        ticks = list(map(float, slurm.run("alice", ON_THE_NODE, stdin=SCRIPT).split()))
        bare = [end - start for start, end in itertools.pairwise(ticks)]
        yield Figure("Submit, API", api, "`sbatch` on the node", bare)
        with slurm.bashrc_starting_with("alice", "sleep 0.3"):
            member.connect(member.cluster, "alice", None)
            work, ssh = "Submit, API, 300 ms `.bashrc`", timed(by_ssh, 5)
            yield Figure(work, timed(by_api, 60), "`ssh host sbatch`", ssh, times_faster=15)
    finally:
        slurm.run("alice", "scancel --me --name benchmark")
        for job in member.jobs():
            member.cancel(job)
