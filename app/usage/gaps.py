"""What a report lacks: whose records are missing, stale or too short."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime

from sqlmodel import Session, col, select

from app.accounts import groups
from app.clusters.models import Cluster, Connection
from app.usage.freshness import is_stale, last_heard
from app.usage.models import FormerConnection, Watch
from app.usage.periods import Period, in_words
from app.usage.scopes import Scope
from app.usage.spans import covers, stamp


@dataclass(frozen=True)
class Gap:
    who: str
    problem: str
    last_heard: datetime | None = None


@dataclass(frozen=True)
class Gaps:
    found: list[Gap]
    before_is_partial: bool  # Somebody's records begin after the period before does.

    @property
    def by_problem(self) -> dict[tuple[str, datetime | None], list[str]]:
        names = defaultdict(list)
        for gap in self.found:
            names[gap.problem, gap.last_heard].append(gap.who)
        return names


def gaps_in(session: Session, scope: Scope, period: Period) -> Gaps:
    names = _names(session, scope)
    found, beginnings = list(_disconnections(session, names, period)), []
    for who, cluster, holder in _sources(session, scope, names):
        if not holder:
            found.append(Gap(who, "not connected to any cluster"))
            continue
        if gap := _gap(who, cluster, holder, period):
            found.append(gap)
        if holder.history_from:
            beginnings.append(stamp(holder.history_from))
    return Gaps(found, any(start > period.before.span.start for start in beginnings))


def _names(session: Session, scope: Scope) -> dict[int, str]:
    members = [one for group in scope.groups for one in groups.members_of(session, group.id)]
    return {person.id: person.name for person in members or [scope.viewer]}


def _disconnections(session: Session, names: dict[int, str], period: Period) -> Iterator[Gap]:
    """Only those within the period, or a cluster that someone has left would be named for ever."""
    seats = select(Connection.person_id, Connection.cluster_id)
    connected = set(session.exec(seats.where(col(Connection.home).is_not(None))))
    for one, cluster in session.exec(select(FormerConnection, Cluster.name).join(Cluster)):
        is_gone = one.person_id in names and (one.person_id, one.cluster_id) not in connected
        if is_gone and covers([period.span], stamp(one.checked_at)):
            yield Gap(names[one.person_id], f"disconnected from {cluster}", one.checked_at)


def _sources(
    session: Session, scope: Scope, names: dict[int, str]
) -> Iterator[tuple[str, str, Connection | Watch | None]]:
    connected = select(Connection, Cluster.name).join(Cluster).order_by(Cluster.name)
    connected = connected.where(col(Connection.person_id).in_(names))
    connections = defaultdict(list)
    for one, cluster in session.exec(connected.where(col(Connection.home).is_not(None))):
        connections[one.person_id].append((cluster, one))
    for person_id, name in names.items():
        own = [(name, cluster, one) for cluster, one in connections[person_id]]
        yield from own
        # Many supervisors run no jobs, and need no telling that they have not connected.
        if not own and not (scope.groups and scope.is_detailed and person_id == scope.viewer.id):
            yield name, "", None
    watched = col(Watch.group_id).in_([group.id for group in scope.groups])
    for watch, cluster in session.exec(select(Watch, Cluster.name).join(Cluster).where(watched)):
        yield f"account {watch.account}", cluster, watch


def _gap(who: str, cluster: str, holder: Connection | Watch, period: Period) -> Gap | None:
    heard = last_heard(holder)
    if heard and is_stale(holder, period.now) and stamp(heard) < period.span.end:
        return Gap(who, f"{cluster} last answered", heard)
    if isinstance(holder, Connection) and not holder.has_accounting:
        return Gap(who, f"{cluster} keeps no accounting, so only jobs seen in its queue count")
    # The complaint itself may quote a member's start-up files, so it is for them alone.
    complaint = holder.problem if isinstance(holder, Watch) else holder.history_problem
    if complaint:
        return Gap(who, f"the accounting of {cluster} is not answering")
    if not holder.history_from or not holder.history_until:
        return Gap(who, f"the history on {cluster} has yet to be fetched")
    if stamp(holder.history_from) > period.span.start:
        first_day = period.calendar.day(stamp(holder.history_from))
        return Gap(who, f"records of {cluster} begin on {in_words(first_day)}")
    return None
