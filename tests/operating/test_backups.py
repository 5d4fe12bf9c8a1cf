import shutil
import sqlite3
from contextlib import closing

import pytest
from sqlalchemy import event
from sqlmodel import update

from app import db
from app.jobs.models import Job
from app.schedulers.reports import State
from tests.support import servers
from tests.support.portal import Member, Portal


@pytest.fixture
def backup(on_box, portal, cli, tmp_path):
    """Made while serving, of a member with a key, a secret and a job."""
    on_box.api.put("/secrets/TOKEN", json={"value": "hush"})
    on_box.run("true", name="before")
    (portal.settings.data_dir / "profiles").mkdir()
    (portal.settings.data_dir / "profiles" / "workstation.toml").write_text('title = "Ours"')
    assert cli(f"backup {tmp_path / 'backup'}").exit_code == 0
    return tmp_path / "backup"


def elsewhere(portal, member):
    moved = Member(portal, member.person, member.token, member.cookie)
    moved.cluster = member.cluster
    return moved


def test_a_backup_restored_with_its_secret_connects_and_submits(
    backup, on_box, portal, cli, tmp_path
):
    secret = portal.settings.data_dir / "secret"
    assert secret.read_bytes().strip() not in backup.read_bytes()

    said = cli(f"restore {backup} --secret {secret}", data_dir=tmp_path / "new")

    assert "again" not in said.stdout
    assert (tmp_path / "new" / "profiles" / "workstation.toml").exists()
    with Portal(tmp_path / "new") as restored:
        alice = elsewhere(restored, on_box)
        assert alice.log(alice.run("echo $TOKEN", secrets=["TOKEN"])) == "hush\n"
        assert [job["name"] for job in alice.jobs(q="before")] == ["before"]
        assert alice.pages.get("/jobs").status_code == 303


def test_without_its_secret_members_are_asked_to_log_in_again(backup, on_box, cli, tmp_path):
    assert "must log in" in cli(f"restore {backup}", data_dir=tmp_path / "new").stdout

    with Portal(tmp_path / "new") as restored:
        alice = elsewhere(restored, on_box)
        assert "without its secret" in alice.try_submit("true").json()["detail"]
        alice.connect("box", "alice", servers.PASSWORD)
        assert alice.run("true")["state"] == "completed"


def test_restoring_keeps_what_it_replaces_and_resends_nothing(on_box, box, portal, cli, tmp_path):
    job = on_box.run("touch ran")
    portal.stop()
    (box.home / "ran").unlink()
    shutil.rmtree(box.home / ".batchdeck")
    with portal.db.writing() as session:  # As though its request had never arrived.
        session.exec(update(Job).values(scheduler_id=None, state=State.SUBMITTING, tracked=True))
        session.connection().exec_driver_sql("DELETE FROM keptlog")
        session.connection().exec_driver_sql("DELETE FROM run")
    cli(f"backup {tmp_path / 'backup'}")
    portal.add_person("later")
    portal.db.close()

    kept = cli(f"restore {tmp_path / 'backup'}").stdout.split()[-1].rstrip(".")
    portal.start()

    assert "not submitted" in on_box.wait_for(job, "failed")["reason"]
    assert not (box.home / "ran").exists()
    with closing(sqlite3.connect(kept)) as replaced:
        assert replaced.execute("SELECT 1 FROM person WHERE name = 'later'").fetchone()


@pytest.mark.parametrize(
    "spoil", [lambda data: b"text", lambda data: b"", lambda data: data[:40960]]
)
def test_what_is_no_whole_backup_changes_nothing(alice, cli, tmp_path, spoil):
    cli(f"backup {(path := tmp_path / 'backup')}")
    path.write_bytes(spoil(path.read_bytes()))

    said = cli(f"restore {path}")

    assert (said.exit_code, str(path) in said.stderr) == (1, True)
    assert alice.api.get("/jobs").status_code == 200
    assert not (alice.portal.settings.data_dir / "backups").exists()


def test_a_backup_whose_index_has_rotted_is_refused(alice, cli, tmp_path):
    cli(f"backup {(path := tmp_path / 'backup')}")
    path.write_bytes(path.read_bytes().replace(b"alice", b"alicf", 1))

    assert "is damaged" in cli(f"restore {path}").stderr


def test_a_backup_that_lacks_a_required_value_is_refused(alice, cli, tmp_path):
    cli(f"backup {(path := tmp_path / 'backup')}")
    with closing(sqlite3.connect(path)) as backup, backup:
        backup.execute("PRAGMA writable_schema = ON")  # Alice has no such identity.
        columns = ("sso_identity VARCHAR", "sso_identity VARCHAR NOT NULL")
        backup.execute("UPDATE sqlite_master SET sql = replace(sql, ?, ?)", columns)

    assert "NULL value in person.sso_identity" in cli(f"restore {path}").stderr


def test_a_journal_that_has_lost_its_database_does_not_spoil_a_restore(
    alice, portal, cli, tmp_path
):
    cli(f"backup {tmp_path / 'backup'}")
    portal.add_person("later")
    (new := tmp_path / "new").mkdir()
    shutil.copy(f"{db.database_path(portal.settings)}-wal", new)

    cli(f"restore {tmp_path / 'backup'}", data_dir=new)

    with closing(sqlite3.connect(new / "batchdeck.sqlite3")) as restored:
        assert restored.execute("SELECT name FROM person").fetchall() == [("alice",)]
        assert ("Restored a backup.",) in restored.execute("SELECT text FROM auditentry")


def test_a_migration_is_preceded_by_a_backup(alice, portal, tmp_path, monkeypatch):
    folder = shutil.copytree(db.MIGRATIONS, tmp_path / "migrations")
    head = max(path.name[:4] for path in folder.glob("versions/*.py"))
    (folder / "versions" / "next.py").write_text(
        f"from alembic import op\nrevision, down_revision = 'next', '{head}'\n"
        "def upgrade(): op.execute('DELETE FROM apitoken')"
    )
    monkeypatch.setattr(db, "MIGRATIONS", folder)

    db.Database(portal.settings).close()

    path = portal.settings.data_dir / "backups" / f"before-migration-{head}.sqlite3"
    with closing(sqlite3.connect(path)) as before:
        assert before.execute("SELECT count(*) FROM apitoken").fetchone() == (1,)


def test_after_a_rotation_everything_opens_and_the_old_secret_is_gone(backup, on_box, portal, cli):
    old = (secret := portal.settings.data_dir / "secret").read_text()
    portal.stop()

    assert "Values encrypted anew: 2." in cli("rotate-secret").stdout
    portal.start()

    assert old not in secret.read_text()
    assert on_box.log(on_box.run("echo $TOKEN", secrets=["TOKEN"])) == "hush\n"


def test_a_rotation_that_misses_the_database_or_the_secret_changes_nothing(
    portal, cli, tmp_path, monkeypatch
):
    old = (secret := portal.settings.data_dir / "secret").read_text()

    monkeypatch.setenv("BATCHDECK_SECRET_FILE", str(secret))
    assert "no database" in cli("rotate-secret", data_dir=tmp_path / "mistyped").stderr
    monkeypatch.setenv("BATCHDECK_SECRET_FILE", str(tmp_path / "mistyped"))
    assert "no secret" in cli("rotate-secret").stderr

    assert secret.read_text() == old
    assert not (tmp_path / "mistyped").exists()


def test_a_full_disk_is_named_and_loses_nothing(on_box, portal):
    job = on_box.run("true")

    def allow_no_growth(connection, *_):
        connection.execute("PRAGMA max_page_count = 1")

    event.listen(portal.service(db.Database).engine, "checkout", allow_no_growth)
    refusal = on_box.try_submit("echo " + "x" * 200_000)

    assert (refusal.status_code, "disk is full" in refusal.text) == (503, True)
    assert [one["id"] for one in on_box.jobs()] == [job["id"]]
