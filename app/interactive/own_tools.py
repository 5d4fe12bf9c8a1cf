"""What a member needs to reach a job from their own computer, without the portal."""

import re
import shlex

from app.clusters.connections import Seat
from app.interactive.notebooks.servers import Server

LOCAL_PORT = 8888


def tunnel_command(seat: Seat, server: Server) -> str | None:
    if not (hops := _hops(seat)):
        return None
    cluster, jump = seat.cluster, ["-J", hops[0]] if len(hops) > 1 else []
    port = ["-p", str(cluster.port)] if cluster.port != 22 else []
    forward = f"{LOCAL_PORT}:{server.hostname}:{server.port}"
    return shlex.join(["ssh", "-N", "-L", forward, *jump, *port, f"{_user(seat)}@{cluster.host}"])


def direct_url(seat: Seat, server: Server) -> str:
    port = server.port if seat.cluster.is_this_machine else LOCAL_PORT
    return f"http://localhost:{port}{server.base_url}lab?token={server.token}"


def ssh_entry(seat: Seat, alias: str, node: str | None) -> str | None:
    """For ~/.ssh/config, and so for VS Code. Without a node, it leads to the machine itself."""
    hops, cluster = _hops(seat), seat.cluster
    # The node's name comes from the cluster, and this text will configure the member's own ssh.
    if not hops or not re.fullmatch(r"[\w.-]*", node or ""):
        return None
    settings = {
        "HostName": node or cluster.host,
        "Port": not node and cluster.port != 22 and cluster.port,
        "User": _user(seat),
        "ProxyJump": ",".join(hops if node else hops[:-1]),
    }
    lines = (f"    {name} {value}" for name, value in settings.items() if value)
    return "\n".join([f"Host {alias}", *lines])


def _user(seat: Seat) -> str:
    return seat.connection.username if seat.connection else ""


def _hops(seat: Seat) -> list[str]:
    hops = []
    for host in seat.cluster.route:
        name = f"[{host.name}]" if ":" in host.name else host.name
        hops.append(f"{_user(seat)}@{name}" + (f":{host.port}" if host.port != 22 else ""))
    return hops
