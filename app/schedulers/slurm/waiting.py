"""Dependencies as sbatch's options, and a guard against parents that Slurm has forgotten."""

from collections.abc import Sequence
from dataclasses import replace

from app.remote.commands import Command
from app.schedulers.base import Batch
from app.schedulers.dependencies import Dependency
from app.schedulers.slurm.options import Option, read_script

FORGOTTEN = "no longer lists job"

_KINDS = {"success": "afterok", "end": "afterany", "failure": "afternotok"}

# Runs in the same request as sbatch, since what the portal knows may be minutes old.
_GUARD = f"""
listed=$(squeue --noheader --all --states=all --format=%F --jobs="$1")
for parent in ${{1//,/ }}; do
    grep -qx "$parent" <<<"$listed" || {{ echo "squeue {FORGOTTEN} $parent." >&2; exit 1; }}
done
exec "${{@:2}}"
"""


def options(batch: Batch, dependencies: Sequence[Dependency]) -> list[str]:
    own = read_script(batch.script, batch.options).value("dependency")
    conditions = [f"{_KINDS[parent.on]}:{parent.scheduler_id}" for parent in dependencies]
    return [
        Option("dependency", ",".join(filter(None, [own, *conditions]))).written,
        "--kill-on-invalid-dep=yes",  # Or else it would wait for ever.
    ]


def guarded(sbatch: Command, parents: Sequence[str]) -> Command:
    if not parents:
        return sbatch
    argv = ["bash", "-c", _GUARD, "guard", ",".join(parents), *sbatch.argv]
    return replace(sbatch, argv=argv, unset=f"{sbatch.unset}|SQUEUE_.*")
