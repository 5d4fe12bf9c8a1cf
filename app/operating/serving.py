"""What must hold before the portal serves: a current database to itself, and a safe way in."""

import ctypes
import fcntl
import ipaddress
import multiprocessing
import socket
import ssl
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from app import db
from app.errors import Conflict, Invalid
from app.settings import Settings

M_ARENA_MAX = -8  # From malloc.h.


@contextmanager
def sole_use(settings: Settings) -> Iterator[None]:
    """Two portals would each settle the other's submissions, and send every message twice."""
    with (settings.private_data_dir() / "lock").open("w") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise Conflict(f"A portal is running on {settings.data_dir}. Stop it first.") from None
        yield


def migrate_apart(settings: Settings) -> None:
    """In a process of its own, whose memory is given back. Call it before any thread starts."""

    def attempt() -> None:
        with suppress(Exception):  # Opening the database tries again, and says what is wrong.
            db.migrate(settings)

    if not db.is_current(settings):
        (process := multiprocessing.get_context("fork").Process(target=attempt)).start()
        process.join()


def tune_threads() -> None:
    """Call it before any starts."""
    # A page hands the interpreter over at each query, and by default waits 5 ms to get it
    # back from a busy thread, such as one that reads a year of accounting.
    sys.setswitchinterval(0.0002)
    # Or glibc gives each thread a heap of its own, which stays at its largest size.
    with suppress(AttributeError):  # Other C libraries have no such setting.
        ctypes.CDLL(None).mallopt(M_ARENA_MAX, 1)


def listen(settings: Settings) -> socket.socket:
    family = socket.AF_INET6 if ":" in settings.host else socket.AF_INET
    try:
        check_exposure(settings, socket.getaddrinfo(settings.host, None, family)[0][4][0])
        listener = socket.create_server((settings.host, settings.port), family=family)
    except OSError as error:
        raise Invalid(f"Cannot listen there: {error.strerror}. Try another --port.") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def check_exposure(settings: Settings, address: str | int) -> None:
    if not (ipaddress.ip_address(address).is_loopback or settings.tls_cert or settings.proxies):
        raise Invalid(
            f"On {settings.host}, cluster passwords would cross the network in the clear. Set "
            "BATCHDECK_TLS_CERT and BATCHDECK_TLS_KEY, or name your TLS proxy in BATCHDECK_PROXIES."
        )


def server_options(settings: Settings) -> dict[str, Any]:
    # Anyone else could forge the address by which sign-ins are throttled.
    proxies = [str(network) for network in settings.proxies]
    options: dict[str, Any] = {"proxy_headers": bool(proxies), "forwarded_allow_ips": proxies}
    if not settings.tls_cert:
        return options
    try:
        ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER).load_cert_chain(settings.tls_cert, settings.tls_key)
    except OSError as error:
        raise Invalid(f"BATCHDECK_TLS_CERT and BATCHDECK_TLS_KEY cannot be used: {error}") from None
    return options | {"ssl_certfile": settings.tls_cert, "ssl_keyfile": settings.tls_key}
