"""How far a pipeline has come, worked out from its jobs. Nobody else's is ever returned."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property

from sqlmodel import Session, col, select

from app.accounts.models import Person
from app.clusters.models import Cluster
from app.db import hold_still
from app.errors import NotFound
from app.jobs.models import Job
from app.pipelines import graph
from app.pipelines.graph import Node
from app.pipelines.models import Pipeline
from app.schedulers.dependencies import Outcome
from app.schedulers.reports import FAILED_STATES, State

PAGE = 25


@dataclass(frozen=True)
class Stage:
    """A node with its job."""

    place: int
    node: Node
    job: Job
    is_skipped: bool  # What it waits for can no longer happen.
    earlier: Sequence[Job]  # Those that ran for this node before a resume.

    @property
    def outcome(self) -> Outcome | None:
        if self.job.state is State.COMPLETED:
            return "success"
        return "failure" if self.job.state.final or self.is_skipped else None

    @property
    def is_active(self) -> bool:
        return not self.outcome and self.job.state is not State.UNKNOWN

    @property
    def word(self) -> str:
        return "skipped" if self.is_skipped else self.job.state

    def rules_out(self, awaited: Outcome) -> bool:
        return self.outcome is not None and awaited not in ("end", self.outcome)


@dataclass(frozen=True)
class Progress:
    pipeline: Pipeline
    cluster: str
    stages: list[Stage]  # By place.

    @cached_property
    def nodes(self) -> list[Node]:
        return [stage.node for stage in self.stages]

    @cached_property
    def in_order(self) -> list[Stage]:
        return [self.stages[place] for place in graph.in_order(self.nodes)]

    @property
    def is_active(self) -> bool:
        return bool(self.pipeline.handing_over) or any(stage.is_active for stage in self.stages)

    @property
    def failed(self) -> list[Stage]:
        went_wrong = (*FAILED_STATES, State.UNKNOWN)
        return [stage for stage in self.in_order if stage.word in went_wrong]

    @property
    def counts(self) -> Counter[str]:
        return Counter(stage.word for stage in self.stages)

    @property
    def state(self) -> State:
        counts = self.counts
        if self.pipeline.handing_over:
            return State.SUBMITTING
        if self.is_active:
            return State.RUNNING if self.started_at else State.PENDING
        if self.pipeline.problem or FAILED_STATES & counts.keys():
            return State.FAILED
        return next((s for s in (State.UNKNOWN, State.CANCELLED) if counts[s]), State.COMPLETED)

    @property
    def started_at(self) -> datetime | None:
        return min(
            (s.job.started_at for s in self.stages if _has_run(s.job) and s.job.started_at),
            default=None,
        )

    @property
    def ended_at(self) -> datetime | None:
        ends = (stage.job.ended_at for stage in self.stages if stage.job.ended_at)
        return None if self.is_active else max(ends, default=None)

    @cached_property
    def to_redo(self) -> list[Stage]:
        """What a resume submits: whatever did not succeed and now could, and all after it."""
        again: dict[int, Stage] = {}
        for stage in self.in_order:
            parents = stage.node.parents
            if any(self.stages[p].rules_out(on) for p, on in parents if p not in again):
                continue
            went_wrong = stage.outcome != "success" and not stage.is_active
            if went_wrong or any(parent in again for parent, _ in parents):
                again[stage.place] = stage
        return list(again.values())

    @property
    def handed_over(self) -> list[Stage]:
        """Those of the hand-over that is open, with parents first."""
        places = set(self.pipeline.handing_over)
        return [stage for stage in self.in_order if stage.place in places]

    @property
    def gates(self) -> list[Stage]:
        """Those of them to hold, so that none of the others can start."""
        places = set(self.pipeline.handing_over)
        return [
            stage
            for stage in self.handed_over
            if not (stage.node.parents and places.issuperset(dict(stage.node.parents)))
        ]

    def is_due(self, stage: Stage) -> bool:
        """It still waits, but no longer for another step."""
        waits = stage.is_active and stage.job.state in (State.PENDING, State.HELD)
        return waits and all(self.stages[parent].outcome for parent, _ in stage.node.parents)

    @property
    def can_resume(self) -> bool:
        is_stopping = self.pipeline.cancel_requested and self.is_active
        return bool(self.to_redo) and not self.pipeline.handing_over and not is_stopping


def own(session: Session, person: Person, pipeline_id: int) -> Progress:
    hold_still(session)  # A refused pipeline is erased, perhaps between reading it and its jobs.
    pipeline = session.get(Pipeline, pipeline_id)
    if not pipeline or pipeline.owner_id != person.id:
        raise NotFound("You have no such pipeline.")
    return of(session, pipeline)


def latest(
    session: Session, person: Person, before: int | None
) -> tuple[list[Progress], int | None]:
    """A page of them, newest first, and the id before which the next begins."""
    hold_still(session)
    query = select(Pipeline).where(Pipeline.owner_id == person.id).order_by(col(Pipeline.id).desc())
    rows = session.exec(
        (query.where(Pipeline.id < before) if before else query).limit(PAGE + 1)
    ).all()
    return _of_all(session, rows[:PAGE]), rows[PAGE - 1].id if rows[PAGE:] else None


def of(session: Session, pipeline: Pipeline) -> Progress:
    return _of_all(session, [pipeline])[0]


def _of_all(session: Session, pipelines: Sequence[Pipeline]) -> list[Progress]:
    clusters = dict(session.exec(select(Cluster.id, Cluster.name)).all())
    query = select(Job).where(col(Job.pipeline_id).in_([one.id for one in pipelines]))
    jobs = defaultdict(list)
    for job in session.exec(query.order_by(col(Job.id))):
        jobs[job.pipeline_id, job.pipeline_step].append(job)

    def progress(pipeline: Pipeline) -> Progress:
        nodes = pipeline.graph
        stages = _stages(nodes, [jobs[pipeline.id, place] for place in range(len(nodes))])
        return Progress(pipeline, clusters[pipeline.cluster_id], stages)

    return [progress(pipeline) for pipeline in pipelines]


def _stages(nodes: Sequence[Node], jobs: Sequence[Sequence[Job]]) -> list[Stage]:
    stages: dict[int, Stage] = {}
    for place in graph.in_order(nodes):
        node, (*earlier, job) = nodes[place], jobs[place]
        is_ruled_out = any(stages[parent].rules_out(on) for parent, on in node.parents)
        never_ran = job.state in (State.PENDING, State.HELD, State.CANCELLED) and not _has_run(job)
        ran = list(filter(_has_run, earlier))
        stages[place] = Stage(place, node, job, is_skipped=is_ruled_out and never_ran, earlier=ran)
    return [stages[place] for place in range(len(nodes))]


def _has_run(job: Job) -> bool:
    """Slurm gives a job that is cancelled while it waits a start, at the moment of its end."""
    if job.state is State.CANCELLED:
        return bool(job.started_at) and job.started_at != job.ended_at
    return bool(job.started_at)
