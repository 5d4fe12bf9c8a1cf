"""From a keystroke's request to the answer with the new script."""

import itertools

from app.composer import form
from app.library.starters import recipes
from benchmarks.timing import Figure, timed


def measure(member, slurm):
    typed = itertools.count()  # Each request differs, so that no cache helps.

    def preview(values):
        command = f"python train.py --lr $LR --seed $SEED --step {next(typed)}"
        reply = member.pages.post("/compose/preview", data=values | {"command": command})
        assert "--step" in reply.text.partition('id="preview"')[2]

    container = form.fill(recipes()["container"].spec)
    rows = "".join(f"{1 / n:.6f}\t{n}\n" for n in range(1, 1001))
    for work, values in {
        "Preview, container job": container,
        "Preview, grid of 1,000": container | {"sweep.grid": "LR = 1..40\nSEED = 1..25"},
        "Preview, table of 1,000": container | {"sweep.table": f"LR\tSEED\n{rows}"},
    }.items():
        seconds = timed(lambda values=values: preview(values), 40)
        yield Figure(work, seconds, median_under=20 if values is container else 100)

    for lines in (100, 10_000):
        script = (
            "#!/bin/bash\n#SBATCH -c 4 -t 1:00:00\n" + "python step.py --in a --out b\n" * lines
        )
        seconds = timed(lambda script=script: member.scripts("import", script=script), 10)
        yield Figure(f"Import, {lines:,} lines", seconds)
