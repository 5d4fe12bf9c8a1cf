"""The demo's people, cluster and templates."""

from datetime import timedelta

from sqlmodel import Session, update

from app.accounts import people
from app.accounts.models import Person, Role
from app.clusters import registry
from app.clusters.models import Cluster, Connection, Status, Survey
from app.clusters.profiles import Profiles
from app.db import now
from app.jobs.drafts import Origin
from app.library import authoring, sharing
from app.library.models import Visibility
from app.operating.demo import history
from app.operating.demo.samples import samples

SUPERVISOR = "sample-supervisor"
MEMBERS = [f"sample-member-{number}" for number in range(1, 7)]
GROUP = "Sample group"
JOBS = 900
DAYS = 200


def found(session: Session, profiles: Profiles, password_hash: str) -> None:
    """With no administrator, nobody can add a host to it or run jobs on this machine."""
    group = people.ensure_group(session, GROUP)
    supervisor = people.add_person(session, SUPERVISOR, Role.SUPERVISOR, password_hash, group.id)
    members = [
        people.add_person(session, name, Role.MEMBER, password_hash, group.id) for name in MEMBERS
    ]
    address = registry.Address("sample-cluster.invalid")
    cluster = registry.add_cluster(session, "sample-cluster", "slurm", address)
    cluster.host_keys = [samples().host_key]
    for person in (supervisor, *members):
        _connect(session, person, cluster)
    mark_as_heard(session)

    origins = _share_templates(session, profiles, members[0], supervisor)
    # The supervisor comes last, and so has the fewest jobs.
    history.fill(session, profiles, cluster, [*members, supervisor], JOBS, DAYS, origins)


def mark_as_heard(session: Session) -> None:
    session.exec(update(Connection).values(checked_at=now(), history_until=now()))


def _connect(session: Session, person: Person, cluster: Cluster) -> None:
    connection = Connection(
        person_id=person.id,
        cluster_id=cluster.id,
        cluster_revision=cluster.revision,
        username=person.name,
        unix_user=person.name,
        home=history.home_of(person),
        status=Status.CONNECTED,
        history_from=now() - timedelta(days=1000),
    )
    session.add(connection)
    session.flush()
    inventory = samples().inventory.model_copy(update={"surveyed_at": now()})
    session.add(Survey(connection_id=connection.id, inventory=inventory.model_dump_json()))


def _share_templates(
    session: Session, profiles: Profiles, member: Person, supervisor: Person
) -> dict[str, Origin]:
    author, origins = authoring.Author.of(session, profiles, member), {}
    for name, work in samples().work.items():
        if work.is_shared:
            audience = sharing.Audience(Visibility.GROUP, GROUP)
            template = authoring.create(session, author, work.content, audience).template
            origins[name] = Origin(template.id, template.latest, template.name)
    sharing.pin(session, supervisor, origins["train"].id, GROUP, pinned=True)
    return origins
