"""From a request to a whole pipeline in the scheduler's queue."""

import time

from benchmarks.timing import Figure
from tests.support.pipelines import act, finish, launch, step

ROUNDS = 50
# The first job waits for a day, so that running them does not compete with what is being timed.
LATER = {"name": "benchmark", "directives": ["--begin=now+1day"]}
BY_HAND = f"""
for n in $(seq {3 * ROUNDS}); do
    id=$(sbatch --parsable -J benchmark --begin=now+1day ${{id:+-d afterok:$id}} --wrap true)
done
"""


def measure(member, slurm, user="alice"):
    steps = [
        step("setup", spec=LATER),
        step("fit", after=["setup"], array="1-{1 + ROUND % 3}"),
        step("pick", after=["fit"]),
    ]
    repeat = {"steps": [one["name"] for one in steps], "times": ROUNDS}
    ours, by_hand = [], []
    for _ in range(5):
        started = time.perf_counter()
        pipeline = launch(member, *steps, repeat=repeat)
        ours.append(time.perf_counter() - started)
        act(member, pipeline, "cancel").raise_for_status()
        finish(member, pipeline)
    for _ in range(3):
        started = time.perf_counter()
        slurm.run(user, BY_HAND)
        by_hand.append(time.perf_counter() - started)
        slurm.run(user, "scancel --me --name benchmark")
    baseline = "a loop of `sbatch` over `ssh`", by_hand
    yield Figure("Submit a pipeline of 150 steps", ours, *baseline, median_under=3000)
