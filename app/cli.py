"""The `batchdeck` command."""

import asyncio
import gc
import logging
import secrets
import signal
import socket
import sqlite3
import sys
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any, TextIO

import click
from fastapi import FastAPI
from pydantic import ValidationError
from sqlalchemy.exc import DatabaseError
from sqlmodel import Session

from app.accounts import audit, credentials, invitations, people
from app.accounts.models import Act, Role
from app.accounts.passwords import hash_password
from app.clusters import registry
from app.clusters.profiles import Profiles
from app.db import Database
from app.errors import BatchdeckError
from app.operating import serving
from app.remote import ssh
from app.settings import Settings
from app.vault import secret_path

# Each command loads only its own. Building the routes alone takes most of a second.
lazy from app.main import Server, create_app
lazy from app.operating import backups, demo, doctor, resets, rotation

_EXISTING_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)


class _Commands(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except BatchdeckError as error:
            raise click.ClickException(error.message) from None
        except (OSError, sqlite3.DatabaseError, DatabaseError) as error:
            cause = getattr(error, "orig", error)
            raise click.ClickException(f"{cause}. Run `batchdeck doctor` to see why.") from None
        except ValidationError as error:
            problem = error.errors()[0]
            name = f"BATCHDECK_{str(problem['loc'][0]).upper()}"
            raise click.ClickException(f"{name}: {problem['msg']}") from None


@contextmanager
def _transaction() -> Iterator[Session]:
    with closing(Database(Settings())) as db, db.writing() as session:
        yield session


@click.group(cls=_Commands)
@click.version_option(package_name="batchdeck")
def batchdeck() -> None:
    """A lab's own portal for cluster jobs. Its state lives in BATCHDECK_DATA_DIR."""


@batchdeck.command()
@click.option("--host", help="The address to listen on.  [default: 127.0.0.1]")
@click.option("--port", type=click.IntRange(1, 65535), help="[default: 8000]")
def serve(**given: Any) -> None:
    """Bring the database up to date, then serve the portal."""
    logging.basicConfig(format="%(asctime)s %(levelname)s %(name)s: %(message)s")
    settings = Settings(**{name: value for name, value in given.items() if value})
    options = serving.server_options(settings)
    with serving.sole_use(settings), serving.listen(settings) as listener:
        serving.migrate_apart(settings)
        app = _portal(settings)
        with app.state.services[Database].writing() as session:
            first_run = invitations.first_run_link(session)
        click.echo(f"Batchdeck is at {settings.base_url}, with its data in {settings.data_dir}")
        if first_run:
            link = settings.base_url + first_run
            click.echo(f"Open this link to create the administrator:\n\n  {link}\n")
        _serve_until_stopped(app, listener, **options)


@batchdeck.command("demo")
@click.option("--port", type=click.IntRange(1, 65535), default=8001, show_default=True)
def serve_demo(port: int) -> None:
    """Serve a throw-away portal with sample history and templates. It reaches no cluster."""
    # By default these end the process on the spot, which would leave the folder behind.
    for stop in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(stop, lambda *_: sys.exit())
    password = secrets.token_urlsafe(9)
    with (
        demo.settings_for(port) as settings,
        serving.listen(settings) as listener,
        demo.sample_lab(settings, asyncio.run(hash_password(password))),
    ):
        app = _portal(settings)
        click.echo(
            f"The demo is at {settings.base_url}/usage\n\n"
            f"  Name:      {demo.lab.SUPERVISOR}, or {demo.lab.MEMBERS[0]} for a member's view\n"
            f"  Password:  {password}\n\n"
            f"Ctrl-C stops it, and deletes {settings.data_dir}"
        )
        _serve_until_stopped(app, listener)


def _portal(settings: Settings) -> FastAPI:
    # FastAPI would load all of Pydantic 1, only to see that none of our models is of it.
    sys.modules["pydantic.v1"] = None  # type: ignore[assignment]
    serving.tune_threads()
    return create_app(settings)


def _serve_until_stopped(app: FastAPI, listener: socket.socket, **options: Any) -> None:
    gc.freeze()  # Or each full collection walks all that was imported, for 100 ms or more.
    with suppress(KeyboardInterrupt):
        Server(app, **options).run([listener])


@batchdeck.command()
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path))
def backup(file: Path) -> None:
    """Copy the database and the lab's profiles to FILE. The portal may be serving."""
    backups.back_up(settings := Settings(), file)
    click.echo(f"Wrote {file}. The secret is not in it: keep {secret_path(settings)} apart.")


@batchdeck.command()
@click.argument("file", type=_EXISTING_FILE)
@click.option("--secret", type=_EXISTING_FILE, help="The secret of the portal that made FILE.")
def restore(file: Path, secret: Path | None) -> None:
    """Replace the database with a backup. The portal must be stopped."""
    restored = backups.restore(Settings(), file, secret)
    click.echo(f"Restored {file}.")
    if restored.replaced:
        click.echo(f"The database that was there is kept as {restored.replaced}.")
    if count := restored.must_reconnect:
        click.echo(f"Members must log in to their clusters again. Keys without a secret: {count}.")


@batchdeck.command()
def rotate_secret() -> None:
    """Encrypt everything under a new secret. The portal must be stopped."""
    count = rotation.rotate_secret(Settings())
    click.echo(f"Values encrypted anew: {count}. Make a backup, and save the new secret.")


@batchdeck.command("doctor")
@click.argument("cluster", required=False)
@click.option("--as", "person", help="Also log in to CLUSTER with this member's key.")
def check_up(cluster: str | None, person: str | None) -> None:
    """Check the installation, and CLUSTER if one is named."""

    async def report() -> bool:
        is_well = True
        async for check in doctor.examine(Settings(), cluster, person):
            click.echo(f"{check.subject}: {check.problem or 'fine'}")
            is_well &= not check.problem
        return is_well

    sys.exit(0 if asyncio.run(report()) else 1)


@batchdeck.group()
def user() -> None:
    """People."""


@user.command("add")
@click.argument("name")
@click.option("--role", type=click.Choice([role.value for role in Role]), default="member")
@click.option("--group", help="A group to put them in, created if it is new.")
@click.option("--password-stdin", is_flag=True, help="Read their password from standard input.")
def add_user(name: str, role: str, group: str | None, password_stdin: bool) -> None:
    """Add a person. Without a password, print a link at which they choose one."""
    password_hash = None
    if password_stdin:
        password_hash = asyncio.run(hash_password(sys.stdin.readline().rstrip("\r\n")))
    with _transaction() as session:
        group_id = people.ensure_group(session, group).id if group else None
        person = people.add_person(session, name, Role(role), password_hash, group_id)
        audit.record(session, None, Act.ADMINISTRATION, f"Added {person.name} as {role}.")
        link = None if password_hash else invitations.invite_to_choose_password(session, person)
    click.echo(f"Added {person.name}.")
    if link:
        click.echo(f"They choose a password at {Settings().base_url}{link}")


@user.command("reset")
@click.argument("name")
def reset_user(name: str) -> None:
    """Print a link for a new password. This destroys the person's keys, secrets and tokens."""
    with _transaction() as session:
        link, _ = resets.reset(session, name, by=None)
    click.echo(f"They choose a password at {Settings().base_url}{link}")


@batchdeck.group()
def token() -> None:
    """API tokens."""


@token.command("create")
@click.argument("name")
@click.option("--label", default="Command line", help="What the token is for.")
def create_token(name: str, label: str) -> None:
    """Print a new API token for the person called NAME."""
    with _transaction() as session:
        secret = credentials.create_token(session, people.person_named(session, name), label)
        audit.record(session, None, Act.ADMINISTRATION, f"Made an API token for {name}.")
    click.echo(secret)


@batchdeck.group()
def cluster() -> None:
    """Clusters."""


@cluster.command("add")
@click.argument("name")
@click.option("--profile", required=True, help="Such as euler, slurm, lsf or workstation.")
@click.option("--host", help="[default: the profile's]")
@click.option("--port", default="", help="[default: 22]")
@click.option("--jump", default="", metavar="HOST[:PORT]", help="A host to go through.")
@click.option("--known-hosts", type=click.File(), help="Trust the host keys in this file.")
def add_cluster(
    name: str, profile: str, host: str | None, port: str, jump: str, known_hosts: TextIO | None
) -> None:
    """Add a cluster. Without --known-hosts, confirm its host key on its page afterwards."""
    usual_host = Profiles(Settings()).named(profile).host
    address = registry.Address.parse(host or usual_host or "", port, jump)
    with _transaction() as session:
        added = registry.add_cluster(session, name, profile, address)
        audit.record(session, None, Act.ADMINISTRATION, f"Added the cluster {added.name}.")
        if known_hosts:
            text = known_hosts.read()
            *jump_keys, added.host_keys = (ssh.known_keys(text, hop) for hop in added.route)
            added.jump_keys = jump_keys[0] if jump_keys else []
    click.echo(f"Added {added.name}.")
    if not known_hosts:
        click.echo(f"Confirm its host key at {Settings().base_url}/clusters/{added.name}")
