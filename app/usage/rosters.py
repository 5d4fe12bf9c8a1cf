"""A group as one of its members has it: its people, and which of their accounts it sees."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from sqlmodel import Session, delete, select

from app.accounts import groups, joining
from app.accounts.models import Departure, Group, Offer, Person
from app.clusters.connections import seats_of
from app.clusters.models import Cluster
from app.clusters.profiles import Profiles
from app.errors import Invalid
from app.notifications import outbox
from app.usage.ledger.models import Strand
from app.usage.models import LeftOut
from app.usage.watches import Watched, watches_of


class Account(NamedTuple):
    cluster: str
    name: str

    def __str__(self) -> str:
        return f"{self.cluster}/{self.name}"


@dataclass(frozen=True)
class Roster:
    group: Group
    members: Sequence[Person]
    leaders: Sequence[Person]
    left_out: Sequence[Account]
    # The rest is only for its leaders.
    invited: Sequence[Person] = ()
    departed: Sequence[tuple[Person, Departure]] = ()
    watched: Sequence[Watched] = ()


def roster(session: Session, viewer: Person, group_id: int) -> Roster:
    group = groups.own_group(session, viewer, group_id)
    members, leaders = groups.members_of(session, group_id), groups.leaders_of(session, group_id)
    shared = group, members, leaders, left_out_by(session, viewer, group_id)
    if viewer.id not in {leader.id for leader in leaders}:
        return Roster(*shared)
    return Roster(
        *shared,
        invited=joining.invited_to(session, group_id),
        departed=joining.departures_from(session, group_id),
        watched=watches_of(session, group_id),
    )


def invite(session: Session, leader: Person, group_id: int, name: str) -> None:
    tell_of(session, joining.offer(session, leader, group_id, name), leader)


def join(session: Session, person: Person, group_id: int, left_out: Collection[str] | None) -> None:
    """In one step, so that no report ever shows the accounts that they leave out."""
    joining.accept(session, person, group_id)
    if left_out is not None:
        leave_out(session, person, group_id, left_out)


def tell_of(session: Session, offer: Offer, inviter: Person) -> None:
    group = session.get_one(Group, offer.group_id)
    outbox.post(
        session,
        offer.person_id,
        outbox.Event.NOTICE,
        key=f"offer:{group.id}:{offer.created_at.isoformat()}",
        title=f"{inviter.name} invites you to the group {group.name}",
        body="Nothing of yours is shared until you accept.",
        path="/groups",
    )


def accounts_of(session: Session, profiles: Profiles, person: Person) -> list[Account]:
    """Those that their jobs were charged to, and those that their clusters say they may use."""
    seats = {seat.cluster.id: seat for seat in seats_of(session, person)}
    charged = select(Strand.cluster_id, Strand.account).where(Strand.person_id == person.id)
    found = {(cluster_id, name) for cluster_id, name in session.exec(charged) if name}
    for cluster_id, seat in seats.items():
        target = profiles.target(seat.cluster, seat.connection)
        endings = target.profile.account_suffixes or [""]
        found |= {(cluster_id, name + end) for name in target.inventory.accounts for end in endings}
    return sorted(Account(seats[one].cluster.name, name) for one, name in found if one in seats)


def left_out_by(session: Session, person: Person, group_id: int) -> list[Account]:
    query = select(Cluster.name, LeftOut.account).join(LeftOut)
    query = query.where(LeftOut.person_id == person.id, LeftOut.group_id == group_id)
    return sorted(Account(*row) for row in session.exec(query))


def leave_out(session: Session, person: Person, group_id: int, accounts: Collection[str]) -> None:
    """Replace the list. Each account is written as CLUSTER/ACCOUNT."""
    groups.own_group(session, person, group_id)
    session.exec(delete(LeftOut).filter_by(person_id=person.id, group_id=group_id))
    clusters = dict(session.exec(select(Cluster.name, Cluster.id)).all())
    for written in set(accounts):
        cluster, _, name = written.partition("/")
        if cluster not in clusters or not 0 < len(name) <= 200 or not name.isprintable():
            message = "Write each account as CLUSTER/ACCOUNT, such as euler/es_lab."
            raise Invalid(message, field="left_out")
        ids = {"person_id": person.id, "group_id": group_id, "cluster_id": clusters[cluster]}
        session.add(LeftOut(**ids, account=name))
