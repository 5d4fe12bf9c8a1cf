import pytest


def test_it_passes_a_sound_installation_and_says_what_to_mend(on_box, admin, box, portal, cli):
    assert cli("doctor box --as alice").stdout.count(": fine\n") == 12

    (portal.settings.data_dir / "secret").chmod(0o644)
    box.change_host_key()
    said = cli("doctor box")

    assert said.exit_code == 1
    assert "Run: chmod 600" in said.stdout
    assert "Host key: It is new or unconfirmed" in said.stdout


def test_it_names_a_missing_secret_and_makes_no_new_one(alice, portal, cli):
    alice.api.put("/secrets/TOKEN", json={"value": "hush"})
    (secret := portal.settings.data_dir / "secret").unlink()

    assert f"{secret} is missing" in cli("doctor").stdout
    assert not secret.exists()


@pytest.mark.parametrize("sound_bytes", [0, 8192])
def test_it_names_a_damaged_database(cli, tmp_path, sound_bytes):
    cli(f"backup {(path := tmp_path / 'batchdeck.sqlite3')}")
    path.write_bytes(path.read_bytes()[:sound_bytes].ljust(path.stat().st_size, b"x"))

    said = cli("doctor", data_dir=tmp_path)

    assert said.exit_code == 1
    assert "Restore a backup" in said.stdout


def test_a_member_without_a_cluster_is_not_passed_over(alice, cli):
    assert "Name the cluster" in cli("doctor --as alice").stderr
