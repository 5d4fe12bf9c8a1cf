from fastapi import APIRouter
from pydantic import BaseModel, SecretStr

from app.accounts.access import Caller
from app.clusters import connections
from app.clusters.connections import Seat
from app.clusters.links import Links, MemberLinks
from app.clusters.profiles import Sites
from app.clusters.surveys import Surveying
from app.remote.ssh import Prompt
from app.spec import gpus
from app.spec.inventory import Inventory
from app.spec.values import Value
from app.web.listing import Listing
from app.web.services import Db

PATIENCE = 90.0

router = APIRouter(prefix="/clusters", tags=["clusters"])


class Login(Value):
    username: str = ""
    password: SecretStr | None = None


class Answers(Value):
    answers: list[str]


class ClusterOut(BaseModel):
    name: str
    profile: str
    host: str | None
    state: str
    problem: str | None
    username: str | None
    public_key: str | None
    prompt: Prompt | None


def _out(seat: Seat, links: Links) -> ClusterOut:
    connection = seat.connection
    return ClusterOut(
        name=seat.cluster.name,
        profile=seat.cluster.profile,
        host=seat.cluster.host,
        state=links.state(seat),
        problem=seat.obstacle(attended=True) or (connection.problem if connection else None),
        username=connection.username if connection else None,
        public_key=connection.public_key if connection else None,
        prompt=links.of(connection).prompt if connection else None,
    )


@router.get("")
async def list_clusters(caller: Caller, db: Db, links: MemberLinks) -> Listing[ClusterOut]:
    """The lab's clusters, each with the state of your connection."""
    return Listing(items=[_out(s, links) for s in await db.read(connections.seats_of, caller)])


@router.get("/{name}")
async def get_cluster(caller: Caller, db: Db, links: MemberLinks, name: str) -> ClusterOut:
    """One cluster, with the state of your connection."""
    return _out(await db.read(connections.seat_at, caller, name), links)


class Overview(BaseModel):
    gpus: list[gpus.Card]
    inventory: Inventory


@router.get("/{name}/overview")
async def get_overview(
    caller: Caller, db: Db, sites: Sites, surveys: Surveying, name: str
) -> Overview:
    """What the cluster has and how busy it is, at most two minutes old if it answers."""
    seat = await db.read(connections.seat_at, caller, name)
    surveys.refresh(seat)
    await surveys.settled(seat)
    target = sites.target(seat.cluster, seat.connection)
    return Overview(gpus=gpus.cards(target), inventory=target.inventory)


@router.post("/{name}/connect")
async def connect(
    caller: Caller, db: Db, links: MemberLinks, surveys: Surveying, name: str, login: Login
) -> ClusterOut:
    """Log in with a password, which installs the portal's key, or with that key."""
    password = login.password.get_secret_value() if login.password else None
    await links.connect(caller, name, login.username, password, PATIENCE)
    await surveys.settled(await db.read(connections.seat_at, caller, name))
    return await get_cluster(caller, db, links, name)


@router.post("/{name}/answer")
async def answer(
    caller: Caller, db: Db, links: MemberLinks, name: str, body: Answers
) -> ClusterOut:
    """Answer the prompt of a login whose state is `prompting`."""
    await links.answer(await db.read(connections.seat_at, caller, name), body.answers, PATIENCE)
    return await get_cluster(caller, db, links, name)


@router.post("/{name}/key")
async def make_key(
    caller: Caller, db: Db, links: MemberLinks, name: str, login: Login
) -> ClusterOut:
    """Make the key that you install yourself before connecting without a password."""
    await links.make_key(caller, name, login.username)
    return await get_cluster(caller, db, links, name)


@router.post("/{name}/disconnect")
async def disconnect(
    caller: Caller, db: Db, links: MemberLinks, name: str, leave_key: bool = False
) -> ClusterOut:
    """Remove the portal's key from the cluster and destroy it. `leave_key` only destroys it."""
    await links.disconnect(await db.read(connections.seat_at, caller, name), leave_key=leave_key)
    return await get_cluster(caller, db, links, name)
