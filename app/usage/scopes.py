"""Whose usage a person may see, and how closely."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum
from functools import cached_property
from typing import NamedTuple

from sqlmodel import Session, col, select

from app.accounts import groups
from app.accounts.models import Group, Person
from app.clusters.models import Cluster
from app.errors import Forbidden, NotFound
from app.usage import merging
from app.usage.ledger.models import Strand
from app.usage.ledger.summing import Windows
from app.usage.spans import ALWAYS, Spans

EVERYONE_ELSE = "Everyone else"  # With its space, this is nobody's name.


class Dimension(StrEnum):
    MEMBER = "member"
    PROJECT = "project"
    CLUSTER = "cluster"
    ACCOUNT = "account"
    TEMPLATE = "template"
    GPU = "gpu"


class Labels(NamedTuple):
    """A strand's key in each dimension. An empty one means that it has none."""

    member: str
    project: str
    cluster: str
    account: str
    template: str
    gpu: str


@dataclass(frozen=True)
class Scope:
    viewer: Person
    groups: Sequence[Group]  # Empty for the viewer's own usage.
    is_detailed: bool  # Or else it shows only the viewer's share and the totals.
    labels: Mapping[int, Labels]  # By strand, as is `times`.
    times: Mapping[int, Spans]

    @property
    def title(self) -> str:
        return ", ".join(group.name for group in self.groups) or "Your own jobs"

    @property
    def dimensions(self) -> list[Dimension]:
        if not self.is_detailed:
            return [Dimension.MEMBER, Dimension.CLUSTER, Dimension.GPU]
        return [one for one in Dimension if self.groups or one is not Dimension.MEMBER]

    @cached_property
    def windows(self) -> Windows:
        windows = defaultdict(list)
        for strand_id in self.labels:
            windows[self.times[strand_id]].append(strand_id)
        return windows

    def keys(self, by: Dimension) -> dict[int, str]:
        if by not in self.dimensions:
            self.require_detail()
        return {strand_id: getattr(labels, by) for strand_id, labels in self.labels.items()}

    def only(self, by: Dimension, wanted: Collection[str]) -> Scope:
        return self.among(one for one, key in self.keys(by).items() if key in wanted)

    def among(self, strand_ids: Iterable[int]) -> Scope:
        return replace(self, labels={one: self.labels[one] for one in strand_ids})

    def require_detail(self) -> None:
        if not self.is_detailed:
            raise Forbidden(f"Only a supervisor of {self.title} sees more than its totals.")


def scope_for(
    session: Session, viewer: Person, now: int, group: str = "", *, mine: bool = False
) -> Scope:
    """The group of that name, or else those that the viewer leads, or else their own jobs."""
    led = groups.groups_led_by(session, viewer)
    chosen: Sequence[Group] = []
    if not mine:
        chosen = [_own_group_named(session, viewer, group)] if group else led
    is_detailed = all(one in led for one in chosen)
    if chosen:
        shown = merging.strands_of(session, [one.id for one in chosen], now)
    else:
        own = session.exec(select(Strand).where(col(Strand.person_id) == viewer.id))
        shown = [merging.Shown(strand, viewer.name, (ALWAYS,)) for strand in own]

    clusters = dict(session.exec(select(Cluster.id, Cluster.name)).all())
    labels = {}
    for strand, name, _ in shown:
        cluster = clusters[strand.cluster_id]
        member = name or f"{strand.login} on {cluster}"
        labels[strand.id] = Labels(
            member=member if is_detailed or member == viewer.name else EVERYONE_ELSE,
            project=strand.project,
            cluster=cluster,
            account=strand.account,
            template=strand.template,
            gpu=strand.gpu_model,
        )
    return Scope(viewer, chosen, is_detailed, labels, {one.strand.id: one.times for one in shown})


def _own_group_named(session: Session, viewer: Person, name: str) -> Group:
    for group in groups.groups_of(session, viewer):
        if group.name.lower() == name.lower():
            return group
    raise NotFound("You are in no such group.", field="group")
