"""From the launcher's fields to a session's job, and finding the member's sessions again."""

from dataclasses import dataclass, replace
from enum import StrEnum

from sqlmodel import Session, col, select

from app.accounts.models import Person
from app.clusters.connections import Seat
from app.clusters.profiles import Profiles
from app.composer import form
from app.composer.form import Values
from app.interactive import scripts
from app.jobs import drafts, records
from app.jobs.drafts import Draft
from app.jobs.models import NO_TASK, Job, Run
from app.jobs.output import TaskView
from app.schedulers.reports import FINAL_STATES
from app.spec.findings import error


class Kind(StrEnum):
    SHELL = "shell"
    JUPYTER = "jupyter"


@dataclass(frozen=True)
class Preset:
    title: str
    time: str
    cpus: int
    memory: str
    gpus: int = 0
    scratch: str = ""

    def fields(self) -> Values:
        return {
            "time": self.time,
            "cpus": str(self.cpus),
            "memory": self.memory,
            "scratch": self.scratch,
            "gpus.model": "any" if self.gpus else "",
            "gpus.count": str(self.gpus or ""),
        }


PRESETS = {
    "cpu": Preset("CPU", "2h", 8, "32G"),
    "gpu": Preset("GPU development", "4h", 16, "64G", gpus=1, scratch="100G"),
    "gpus": Preset("Multi-GPU", "2h", 32, "128G", gpus=4),
    "memory": Preset("High memory", "1h", 4, "256G"),
}

# The composer's fields that make sense for one node with a person at it, or their beginnings.
_FIELDS = (
    *("name", "workdir", "time", "cpus", "memory", "scratch", "gpus.", "inputs"),
    *("modules", "conda.", "venv", "env", "secrets", "snapshot", "container."),
    *("account", "partition", "qos", "project"),
)


def draft_of(profiles: Profiles, seat: Seat, kind: Kind, values: Values) -> Draft:
    scheduler = profiles.scheduler(seat.cluster)
    target = profiles.target(seat.cluster, seat.connection)
    fields = {name: value for name, value in values.items() if name.startswith(_FIELDS)}
    spec = form.read_spec(fields | {"command": kind.value})
    if kind is Kind.SHELL:
        command, write = scripts.shell_command(spec, target), scripts.shell_script
    else:
        command = scripts.jupyter_command(spec, scheduler, seat.cluster.name)
        write = scripts.jupyter_script
    spec = spec.model_copy(update={"name": spec.title, "command": command})

    draft = drafts.from_spec(profiles, seat, spec)
    findings = [finding for finding in draft.findings if finding.field != "command"]
    if kind is Kind.SHELL and scheduler.no_entrance:
        findings.append(error(scheduler.no_entrance, None))
    batch = draft.batch.model_copy(update={"script": write(spec, target, scheduler)})
    return replace(draft, batch=batch, findings=findings, session_kind=kind.value)


def active(session: Session, person: Person) -> list[TaskView]:
    query = select(Job.id).where(
        Job.owner_id == person.id,
        col(Job.tracked),
        col(Job.session_kind).is_not(None),
        col(Job.state).not_in(FINAL_STATES),
    )
    job_ids = session.exec(query.order_by(col(Job.id).desc())).all()
    runs = select(Run).where(col(Run.job_id).in_(job_ids), ~col(Run.superseded))
    latest = {run.job_id: run for run in session.exec(runs)}
    own = records.own_jobs(session, person, job_ids)
    return [TaskView(one, NO_TASK, latest.get(one.job.id)) for one in own]
