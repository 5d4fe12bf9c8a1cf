"""Where a terminal can be opened. Only these functions decide who may open one there."""

from collections.abc import Sequence
from dataclasses import dataclass
from urllib.parse import urlencode

from sqlmodel import Session

from app.accounts.models import Person
from app.clusters.connections import working_seat
from app.clusters.models import Connection
from app.clusters.profiles import Profiles
from app.errors import Conflict
from app.interactive import scripts
from app.interactive.sessions import Kind
from app.interactive.sign_ins import Check
from app.jobs import records
from app.jobs.models import Run
from app.jobs.output import TaskView, view_task
from app.schedulers.base import Entrance
from app.schedulers.reports import State

# Not `bash -l`: a .bash_profile that starts another shell would leave the member on the login
# node, believing that they are in the job.
_WITH_PROFILE = ("bash", "-c", '. /etc/profile >/dev/null; exec "$@"', "batchdeck")
_SHELL_IN_FOLDER = ("bash", "-c", 'cd "$0" 2>/dev/null; exec "${SHELL:-bash}" -l')


@dataclass(frozen=True)
class Place:
    url: str  # Of its page. Among one member's terminals, this is also its identity.
    title: str
    connection: Connection
    argv: Sequence[str] | None = None  # None for the login shell.
    check: Check | None = None  # Raises once the place is no more.


def login_url(cluster: str, number: int = 1) -> str:
    return _url(f"/interactive/clusters/{cluster}/shell", number)


def job_url(view: TaskView, number: int = 1) -> str:
    task = {"task": view.task} if view.own.job.array else {}
    return _url(f"/interactive/jobs/{view.own.job.id}/shell", number, **task)


def on_login_node(session: Session, person: Person, cluster: str, number: int) -> Place:
    seat = working_seat(session, person, cluster)
    name = seat.cluster.name
    return Place(
        login_url(name, number), _numbered(f"Login shell on {name}", number), seat.usable()
    )


def in_job(
    session: Session, profiles: Profiles, person: Person, job_id: int, task: int | None, number: int
) -> Place:
    view = view_task(session, person, job_id, task)
    job, connection = view.own.job, reachable(session, person, view)
    target = profiles.target(view.own.seat.cluster, connection)
    if job.session_kind == Kind.SHELL:
        title = job.name
        shell = scripts.enter_shell(target, job.scheduler_id or "", first=number == 1)
    else:
        title = f"Shell in {job.name}"
        folder = records.source_of(session, job).handover.get("folder")
        shell = [*_SHELL_IN_FOLDER, target.expand(folder or (job.trail or {}).get("folder") or "~")]
    if job.array and (words := profiles.scheduler(view.own.seat.cluster).vocabulary):
        shell = ["env", f"{words.task_variable}={view.task}", *shell]
    argv = [*_WITH_PROFILE, *entrance(profiles, view, terminal=True).prefix, *shell]
    title += f", task {view.task}" if job.array else ""

    def check(session: Session) -> None:  # Without a scheduler, nothing else would end the shell.
        _require_not_over(view_task(session, person, job_id, task))

    return Place(job_url(view, number), _numbered(title, number), connection, argv, check)


def reachable(session: Session, person: Person, view: TaskView) -> Connection:
    """The connection by which a job can be entered now."""
    running(view)
    working_seat(session, person, view.own.seat.cluster.name).usable()
    return view.own.connection()


def running(view: TaskView) -> Run:
    _require_not_over(view)  # Once the scheduler has forgotten a job, its id may be another's.
    if not view.run or view.run.state is not State.RUNNING:
        raise Conflict("This job is not running yet.")
    return view.run


def entrance(profiles: Profiles, view: TaskView, *, terminal: bool) -> Entrance:
    run, scheduler = running(view), profiles.scheduler(view.own.seat.cluster)
    own_id = run.own_id or view.own.job.scheduler_id or ""
    return scheduler.entrance(own_id, run.nodes, terminal=terminal)


def _require_not_over(view: TaskView) -> None:
    if view.is_over:
        raise Conflict("This job has ended.")


def _url(path: str, number: int, **query: int) -> str:
    query |= {"number": number} if number > 1 else {}
    return f"{path}?{urlencode(query)}" if query else path


def _numbered(title: str, number: int) -> str:
    return f"{title} ({number})" if number > 1 else title
