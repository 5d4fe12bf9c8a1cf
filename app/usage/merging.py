"""Merging members' own records with what supervisors saw, so that nothing counts twice.

At any moment, a cluster login's use of an account is taken from one source alone: its owner's
connection if that covers the moment, or else a watch that does, or else whatever its owner has.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple, cast

from sqlmodel import Session, col, or_, select

from app.accounts.models import Departure, Membership, Person
from app.clusters.models import Connection
from app.usage.freshness import Source, coverage, source_of
from app.usage.ledger.models import Strand
from app.usage.models import LeftOut, Watch
from app.usage.spans import ALWAYS, Span, Spans, joined, stamp, without

Charge = tuple[int, str, str]  # A cluster, a login and an account.


class Shown(NamedTuple):
    strand: Strand
    member: str | None  # None for a colleague whom only the cluster knows.
    times: Spans


@dataclass(frozen=True)
class _Consents:
    """What each member or former member lets each of some groups see."""

    until: Mapping[int, Mapping[int, int]]  # By person, then by group.
    left_out: Collection[tuple[int, int, int, str]]

    def span(self, person_id: int, cluster_id: int, account: str) -> Span | None:
        """None if they keep this account from all of the groups."""
        ends = [
            until
            for group_id, until in self.until[person_id].items()
            if (person_id, group_id, cluster_id, account) not in self.left_out
        ]
        return Span(ALWAYS.start, max(ends)) if ends else None


def strands_of(session: Session, group_ids: Sequence[int], now: int) -> list[Shown]:
    consents, covered = _consents(session, group_ids), coverage(session, now)
    watches = select(Watch.id).where(col(Watch.group_id).in_(group_ids))
    ours = or_(col(Strand.person_id).in_(consents.until), col(Strand.watch_id).in_(watches))
    # Plain rows with the same fields: a thousand models would take a good part of a page's time.
    rows = session.connection().execute(select(Strand).where(ours).order_by(col(Strand.id)))
    strands = cast("Sequence[Strand]", rows.all())
    holders = _holders(session, consents.until, strands)
    names = dict(session.exec(select(Person.id, Person.name)).all())

    by_charge = defaultdict[Charge, list[Strand]](list)
    for strand in strands:
        by_charge[strand.cluster_id, strand.login, strand.account].append(strand)

    shown = []
    for (cluster_id, login, account), rivals in by_charge.items():
        owners = holders[cluster_id, login]
        agreed: dict[Source, Span] = {
            (owner, cluster_id, login): span
            for owner in owners
            if (span := consents.span(owner, cluster_id, account))
        }
        if owners and not agreed:
            continue  # What a member leaves out does not come back through a watch.
        watched = dict.fromkeys(strand.watch_id for strand in rivals if strand.watch_id)
        times = _share_out(
            *((own, span.within(covered[own])) for own, span in agreed.items() if own in covered),
            *((watch, covered[watch]) for watch in watched if watch in covered),
            *agreed.items(),
        )
        for strand in rivals:
            owner = strand.person_id or next(iter(owners), None)
            if own_times := times.get(source_of(strand)):
                shown.append(Shown(strand, names[owner] if owner else None, own_times))
    return shown


@lru_cache(maxsize=1024)  # While a source is fresh, its claims stay the same.
def _share_out(*claims: tuple[Source, Span]) -> Mapping[Source, Spans]:
    """Each moment goes to the first source that claims it."""
    given: dict[Source, Spans] = {}
    taken: list[Span] = []
    for source, span in claims:
        given[source] = joined([*given.get(source, ()), *without(span, taken)])
        taken.append(span)
    return given


def _consents(session: Session, group_ids: Sequence[int]) -> _Consents:
    until = defaultdict[int, dict[int, int]](dict)
    for left in session.exec(select(Departure).where(col(Departure.group_id).in_(group_ids))):
        until[left.person_id][left.group_id] = stamp(left.left_at)
    held = select(Membership.person_id, Membership.group_id)
    for person_id, group_id in session.exec(held.where(col(Membership.group_id).in_(group_ids))):
        until[person_id][group_id] = ALWAYS.end
    left_out = select(LeftOut.person_id, LeftOut.group_id, LeftOut.cluster_id, LeftOut.account)
    return _Consents(until, set(session.exec(left_out)))


def _holders(
    session: Session, person_ids: Collection[int], strands: Iterable[Strand]
) -> Mapping[tuple[int, str], Collection[int]]:
    """The people who hold, or have held, each login on each cluster. The latest comes first."""
    holders = defaultdict[tuple[int, str], dict[int, None]](dict)
    logins = select(Connection.cluster_id, Connection.unix_user, Connection.person_id)
    logins = logins.where(col(Connection.person_id).in_(person_ids))
    for cluster_id, login, person_id in session.exec(logins.order_by(col(Connection.id).desc())):
        holders[cluster_id, login][person_id] = None
    for strand in strands:
        if strand.person_id:
            holders[strand.cluster_id, strand.login][strand.person_id] = None
    return holders
