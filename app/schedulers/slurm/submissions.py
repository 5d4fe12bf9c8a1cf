"""What goes to sbatch besides the script, and what its answer means."""

import re
from collections.abc import Sequence
from datetime import UTC, datetime

from app.remote.commands import Command, Result
from app.schedulers.base import Batch
from app.schedulers.refusals import Advice, explain_refusal
from app.schedulers.reports import Accepted, Estimate, Refused
from app.schedulers.slurm.options import read_script
from app.schedulers.slurm.waiting import FORGOTTEN
from app.spec import naming

# Members set these in ~/.bashrc as their defaults. They hold where the script is silent.
_DEFAULTS = ("account", "partition", "qos", "reservation", "constraint", "wckey")

# After these, the controller may have the job although sbatch gave up.
_UNSURE = re.compile(
    r"timed out|Zero Bytes|\((send|receive) failure\)|Connection reset|Broken pipe"
    r"|Unexpected (missing|message)|Insane message|Message receive failure",
    re.IGNORECASE,
)

_REFUSALS: tuple[Advice, ...] = (
    ("memory by node is not supported", "memory", "This cluster wants memory per CPU."),
    ("Memory specification can not", "memory", "No node has that much memory. Ask for less."),
    ("Temporary disk specification", "scratch", "No node has that much scratch. Ask for less."),
    (
        "CPU count (per node can not|specification invalid)|More processors requested",
        "cpus",
        "No node has that many CPUs. Ask for fewer.",
    ),
    (
        "time limit is invalid|MaxWallDuration",
        "time",
        "The time limit is missing or longer than the cluster allows. Set a shorter one.",
    ),
    (
        "Invalid (generic resource|Trackable RESource)",
        "gpus.model",
        "The cluster does not know that kind of GPU. Check the model's spelling.",
    ),
    (
        "Invalid account|multiple _[cg]pu allocations",
        "account",
        "The cluster needs an account that you belong to and that may use this partition.",
    ),
    ("[Ii]nvalid partition", "partition", "There is no such partition, or it is closed to you."),
    ("Invalid qos", "qos", "There is no such QOS, or it is closed to you."),
    ("Invalid feature", "cpu_model", "No node has that CPU model or feature."),
    (
        FORGOTTEN,
        None,
        "The job that it should wait for is out of Slurm's sight. Try again once its end shows.",
    ),
    ("Invalid job array", "array", "The array's numbers go beyond what the cluster allows."),
    (
        "MaxSubmitJob",
        None,
        "You have as many jobs queued as the cluster allows; each array task counts. "
        "Wait for some to end.",
    ),
    ("accounting/QOS policy", None, "The job passes a limit on your account. Ask for less."),
    (
        "node configuration is not available",
        None,
        "No node offers this mix of GPUs, CPUs, memory and scratch. "
        "Check the GPU model, or ask for less.",
    ),
    (
        "Unable to contact slurm controller",
        None,
        "Slurm's controller is not answering, and nothing was submitted. Try again later.",
    ),
)


def command(batch: Batch, words: Sequence[str]) -> Command:
    """sbatch, without the login variables that it would put above the script."""
    header, given = read_script(batch.script), read_script("", batch.options)
    overrides = [option.word for option in given.options]
    if not (given if given.last("job-name") else header).value("job-name"):
        # Slurm would name it after its file, which is job.sh for every job.
        overrides.append(f"--job-name={naming.after_script(batch.script)}")
    kept = "".join(f"(?!{name.upper()}$)" for name in _DEFAULTS if not header.last(name))
    unset = f"SBATCH_{kept}.*|SLURM_(MEM_PER_.*|CLUSTERS|HINT)"
    return Command(["sbatch", *overrides, *words], batch.env, unset, batch.folder, limit=65536)


def read(result: Result) -> Accepted | Refused | None:
    # Sites wrap sbatch, and the wrappers print notices or Slurm's long answer.
    pattern = r"^(?:Submitted batch job )?([1-9][0-9]*)(?:;\S+| on cluster \S+)?\s*$"
    if result.ok and (ids := re.findall(pattern, result.stdout, re.MULTILINE)):
        return Accepted(ids[-1], notice=_said(result) or None)
    return _refusal(result)


def read_trial(result: Result) -> Estimate | Refused | None:
    if not result.ok:
        return _refusal(result)
    start = re.search(r"to start at ([0-9]{10})\b", result.stderr)
    partition = re.search(r"in partition (\S+)", result.stderr)
    return Estimate(
        datetime.fromtimestamp(int(start[1]), UTC) if start else None,
        partition[1] if partition else None,
    )


def _refusal(result: Result) -> Refused | None:
    said = _said(result)
    if result.status <= 0 or result.cut or "Submitted" in result.stdout or _UNSURE.search(said):
        return None
    return explain_refusal("Slurm", said or result.complaint, _REFUSALS)


def _said(result: Result) -> str:
    lead = r"(?m)^(sbatch: )?(error: )?(Batch job submission failed: |allocation failure: )?"
    return re.sub(lead, "", result.stderr).strip()
