"""From a request to the scheduler's job id."""

import uuid

from benchmarks.timing import Figure, timed

# The jobs wait for a day, so that running them does not compete with what is being timed.
SCRIPT = "#!/bin/bash\n#SBATCH -J benchmark --begin=now+1day -o /dev/null\ntrue\n"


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
        ssh = timed(by_ssh, 15)
        yield Figure("Submit, API", timed(by_api, 60), "`ssh host sbatch`", ssh)
        yield Figure("Submit, form", timed(by_form, 60), "`ssh host sbatch`", ssh)
        with slurm.bashrc_starting_with("alice", "sleep 0.3"):
            member.connect(member.cluster, "alice", None)
            ssh = timed(by_ssh, 5)
            yield Figure(
                "Submit, API, 300 ms `.bashrc`", timed(by_api, 60), "`ssh host sbatch`", ssh
            )
    finally:
        slurm.run("alice", "scancel --me --name benchmark")
        for job in member.jobs():
            member.cancel(job)
