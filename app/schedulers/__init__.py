"""Each scheduler's directives, command lines and replies. Nothing here does I/O."""

from app.schedulers.base import Scheduler
from app.schedulers.lsf import Lsf
from app.schedulers.slurm import Slurm
from app.schedulers.workstation import Workstation

SCHEDULERS: dict[str, Scheduler] = {"slurm": Slurm(), "lsf": Lsf(), "workstation": Workstation()}
