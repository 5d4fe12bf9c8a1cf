import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from app.operating import serving
from tests.support.portal import COMMAND, PASSWORD, Member, PortalProcess, text_until
from tests.support.slurm import ALICE, IMAGES

CHECKOUT = Path(__file__).parents[1]


def test_a_person_added_with_a_password_can_sign_in(cli, portal):
    cli("user add erin --role supervisor --group lab --password-stdin", f"{PASSWORD}\r\n")

    browser = portal.client(follow_redirects=True)
    browser.post("/sign-in", data={"name": "erin", "password": PASSWORD})
    assert "Supervisor · lab" in browser.get("/account").text


def test_a_person_added_without_one_gets_a_link(cli, portal):
    link = re.search(r"/join/\S+", cli("user add erin").stdout)[0]

    browser = portal.client(follow_redirects=True)
    assert "Welcome, erin" in browser.post(link, data={"password": PASSWORD}).text


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("token create nobody", "Nobody is called"),
        ("user add alice", "is taken"),
        ("cluster add x --profile pbs", "Choose from"),
        ("cluster add x --profile slurm", "Enter a host name"),
        ("cluster add x --profile slurm --host 127.0.0.1 --known-hosts /dev/null", "has no key"),
    ],
)
def test_mistakes_get_a_message_and_change_nothing(cli, alice, line, message):
    result = cli(line)

    assert (result.exit_code, result.stdout) == (1, "")
    assert message in result.stderr
    assert alice.api.get("/clusters").json()["items"] == []


def test_a_data_folder_that_cannot_be_used_gets_a_message(cli, tmp_path):
    (folder := tmp_path / "damaged").mkdir()
    (folder / "batchdeck.sqlite3").write_text("This is not one. " * 100)

    assert "not a database" in cli("user add erin", data_dir=folder).stderr
    assert "Not a directory" in cli("serve", data_dir=folder / "batchdeck.sqlite3/below").stderr


def test_a_taken_port_gets_a_message(cli, portal):
    assert "Try another --port" in cli(f"serve --port {portal.settings.port}").stderr


def test_a_second_portal_and_plain_http_beyond_loopback_are_refused(cli, portal):
    assert "in the clear" in cli("serve --host 0.0.0.0").stderr
    with serving.sole_use(portal.settings):
        assert "A portal is running on" in cli("serve").stderr


def test_a_server_needs_no_time_zones_of_its_own(tmp_path):
    env = {"BATCHDECK_DATA_DIR": str(tmp_path), "PYTHONTZPATH": ""}

    said = subprocess.check_output([COMMAND, "user", "add", "erin"], env=os.environ | env)

    assert b"Added erin" in said


@pytest.fixture
def installed(tmp_path):
    """The command from a wheel, in an environment of its own that borrows our dependencies."""

    def run(*words):
        subprocess.run([sys.executable, *map(str, words)], check=True, capture_output=True)

    run("-m", "build", "--no-isolation", "--outdir", tmp_path, CHECKOUT)
    run("-m", "venv", "--without-pip", tmp_path / "env")
    python = tmp_path / "env/bin/python"
    run("-m", "pip", "--python", python, "install", "--no-deps", *tmp_path.glob("*.whl"))
    packages = next(tmp_path.glob("env/lib/*/site-packages"))
    (packages / "dependencies.pth").write_text(str(Path(pytest.__file__).parents[1]))
    return str(python.with_name("batchdeck"))


def test_a_gpu_container_job_through_the_api_of_an_installed_wheel(
    slurm, containers, installed, tmp_path
):
    data = tmp_path / "data"

    def run(line):
        command, env = [installed, *line.split()], {"BATCHDECK_DATA_DIR": str(data)}
        return subprocess.check_output(command, env=env, cwd="/", input=PASSWORD, text=True)

    run("user add alice --password-stdin")
    address = f"--host {slurm.host} --port {slurm.port} --known-hosts {slurm.known_hosts}"
    run(f"cluster add hpc --profile slurm {address}")
    token = run("token create alice").removesuffix("\n")

    with PortalProcess(data, installed) as portal:
        alice = Member(portal, None, token, "").connect_to_real("hpc", slurm, ALICE)
        job = alice.submit(
            "cat /etc/image-name",
            gpus={"count": 1, "model": "nvidia_geforce_rtx_4090"},
            container={"image": f"{IMAGES}/busybox.tar"},
        )
        with alice.follow(job) as events:
            assert text_until(events) == "busybox\n"
        assert alice.job(job)["state"] == "completed"
        stylesheet = re.search(r'"(/static/\S+\.css)"', alice.pages.get("/sign-in").text)[1]
        assert alice.pages.get(stylesheet).status_code == 200
