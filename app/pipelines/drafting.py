"""From a blueprint and answers to a draft for each job."""

import hashlib
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from sqlmodel import Session

from app.accounts.models import Person
from app.clusters import connections
from app.clusters.connections import Seat
from app.clusters.profiles import Profiles
from app.composer.sheet import findings_of
from app.errors import BatchdeckError, Conflict, Invalid
from app.jobs.drafts import Draft, Origin
from app.library import access, filling, parameters, reviews, running
from app.library.content import Content
from app.library.documents import Document
from app.pipelines import formulas, graph
from app.pipelines.blueprint import Blueprint, Pinned, Step
from app.pipelines.graph import Node
from app.spec.arrays import MOST_TASKS, Array, parse_tasks
from app.spec.findings import Finding, error, validated, warning
from app.spec.resources import Resources
from app.spec.shell import VARIABLE

MOST_CHARACTERS = 20_000_000


@dataclass(frozen=True)
class Order:
    """What a member asks to have run."""

    blueprint: Blueprint
    cluster: str
    values: Mapping[str, str] = field(default_factory=dict)
    account: str | None = None
    seen: str | None = None  # The fingerprint of what they confirm to have read.
    origin: Origin | None = None  # If it is a saved pipeline.


@dataclass
class Drafted:
    order: Order
    seat: Seat
    variables: dict[str, str]
    nodes: list[Node]
    drafts: dict[int, Draft] = field(default_factory=dict)  # By place. One that is wrong has none.
    findings: list[Finding] = field(default_factory=list)
    unread: list[Document] = field(default_factory=list)  # What others wrote, and is new to them.

    @property
    def fingerprint(self) -> str:
        each = sorted({document.fingerprint for document in self.unread})
        return hashlib.sha256(" ".join(each).encode()).hexdigest()

    @property
    def samples(self) -> list[tuple[Node, Draft]]:
        """Each step's first job. Later rounds differ only in their variable and their array."""
        pairs = ((self.nodes[place], draft) for place, draft in self.drafts.items())
        return [(node, draft) for node, draft in pairs if node.round in (None, 1)]


class NotSeen(Conflict):
    def __init__(self, drafted: Drafted) -> None:
        message = "This runs under your account. Read its scripts first, and confirm that you have."
        super().__init__(message, field="seen")
        self.drafted = drafted

    def details(self) -> dict[str, object]:
        batches = {
            node.name: draft.batch.model_dump(exclude={"env"})
            for node, draft in self.drafted.samples
        }
        return super().details() | {"steps": batches, "fingerprint": self.drafted.fingerprint}


def draft(session: Session, profiles: Profiles, person: Person, order: Order) -> Drafted:
    """What is wrong with one step is a finding, so that the others can still be shown."""
    blueprint = order.blueprint
    settled = parameters.settle(blueprint.parameters, order.values)
    variables = {name: value for name, (value,) in settled.items()}
    nodes = graph.unroll(blueprint, variables)
    seat = connections.working_seat(session, person, order.cluster)
    drafted = Drafted(order, seat, variables, nodes)
    if order.origin and not reviews.has_seen(session, person, blueprint):
        drafted.unread.append(blueprint)
    if not profiles.scheduler(seat.cluster).vocabulary:
        message = f"{seat.cluster.name} has no queue in which steps could wait. Choose a cluster."
        drafted.findings.append(error(message, "cluster"))
        return drafted

    tasks = characters = 0
    wrong: set[int] = set()
    told: set[tuple[int, str]] = set()
    for place, node in enumerate(nodes):
        if node.step in wrong:
            continue
        found: Sequence[Finding]
        try:
            made = drafted.drafts[place] = _draft_node(session, profiles, person, drafted, node)
            found = [*made.findings, *_about_the_round(blueprint, node)]
            tasks += len(parse_tasks(made.plan.array))
            characters += len(made.script)
        except BatchdeckError as failure:
            wrong.add(node.step)
            found = findings_of(failure)
        if tasks > MOST_TASKS or characters > MOST_CHARACTERS:
            raise Invalid(
                f"A pipeline may have {MOST_TASKS:,} tasks, and 20 MB of scripts, in all."
            )
        for finding in found:
            if (node.step, finding.message) not in told:  # Once for all rounds.
                told.add((node.step, finding.message))
                drafted.findings.append(about(node, blueprint.steps[node.step], finding))
    return drafted


def confirm(session: Session, person: Person, drafted: Drafted) -> None:
    for document in drafted.unread:
        reviews.record(session, person, document)


def about(node: Node, step: Step, finding: Finding) -> Finding:
    """A finding about one job, as one about the pipeline."""
    if finding.field == "array" and step.array:
        inner = "array"
    else:
        inner = "template" if step.template else f"spec.{finding.field or ''}".rstrip(".")
    changes = {"field": f"steps.{node.step}.{inner}", "fixes": ()}
    return finding.model_copy(update=changes | {"message": f"{node.label}: {finding.message}"})


def _draft_node(
    session: Session, profiles: Profiles, person: Person, drafted: Drafted, node: Node
) -> Draft:
    order, seat, variables = drafted.order, drafted.seat, drafted.variables
    step, repeat = order.blueprint.steps[node.step], order.blueprint.repeat
    if repeat and node.round:
        variables = variables | {repeat.variable: str(node.round)}
    wanted = {"array": step.array and _array(step.array, variables), "account": order.account}
    changes = validated(Resources, {name: value for name, value in wanted.items() if value})

    if pinned := step.template:
        content = Content.of(access.opened(session, person, pinned.id, pinned.version).version)
        which, answers = (pinned.id, pinned.version), _answers(pinned, content, variables)
        try:
            return running.draft(session, profiles, person, *which, answers, order.cluster, changes)
        except running.NotSeen as refusal:
            drafted.unread.append(content)
            return refusal.shown

    scheduler, target = (
        profiles.scheduler(seat.cluster),
        profiles.target(seat.cluster, seat.connection),
    )
    values = {name: [value] for name, value in variables.items()}
    request = filling.request_for(order.blueprint.job_of(step), values, scheduler, target, changes)
    named = node.model_copy(update={"name": (step.spec and step.spec.name) or step.name})
    return request.changed(name=named.label[-200:]).draft(profiles, seat)


def _about_the_round(blueprint: Blueprint, node: Node) -> Iterator[Finding]:
    spec, repeat = blueprint.steps[node.step].spec, blueprint.repeat
    if spec and repeat and not node.round and (name := repeat.variable) not in spec.env:
        is_read = any(name in pair for pair in VARIABLE.findall(spec.command))
        if is_read and not re.search(rf"\b{name}(=| in )", spec.command):
            yield warning(f"${name} is empty here, since this step is not repeated.", "command")


def _array(written: str, variables: Mapping[str, str]) -> str:
    try:
        return str(Array.parse(formulas.fill(written, variables)))
    except ValueError as problem:
        raise Invalid(str(problem), field="array") from None


def _answers(pinned: Pinned, content: Content, variables: Mapping[str, str]) -> dict[str, str]:
    """A parameter takes the pipeline's variable of the same name, unless the step sets it."""

    def resolved(value: str) -> str:
        match = VARIABLE.fullmatch(value)
        return variables.get(match[1] or match[2], value) if match else value

    shared = {one.name: variables[one.name] for one in content.parameters if one.name in variables}
    return shared | {name: resolved(value) for name, value in pinned.values.items()}
