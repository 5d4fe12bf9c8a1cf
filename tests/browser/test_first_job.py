"""From an empty data folder to a running job, as people do it."""

import re

import pytest
from playwright.sync_api import expect

from app.remote.ssh import fingerprint
from tests.support import servers
from tests.support.pages import click, fill
from tests.support.portal import PASSWORD, PortalProcess
from tests.support.slurm import ALICE, IMAGES


@pytest.fixture
def fresh(tmp_path, home):
    with PortalProcess(tmp_path / "data") as portal:
        yield portal


def join(page, link, name):
    page.goto(link)
    fill(page, {"Name": name, "Password": PASSWORD})
    click(page, "Create account")


def test_from_the_first_run_link_to_a_gpu_container_job(fresh, slurm, containers, open_page, look):
    admin = open_page()
    join(admin, fresh.first_run_link(), "admin")
    look(admin, "welcome")
    click(admin, "Add a cluster")
    fill(admin, {"Name": "hpc", "Host": slurm.host, "Port": str(slurm.port)})
    look(admin, "add-cluster")
    click(admin, "Fetch its host key")
    expect(admin.get_by_text(fingerprint(slurm.host_key))).to_be_visible()
    look(admin, "host-key")
    click(admin, "It matches: trust this key")
    admin.get_by_role("link", name="People").click()
    fill(admin, {"Group": "Robotics"})
    click(admin, "Create invitation link")
    look(admin, "people")

    page = open_page()
    join(page, admin.locator("#new-link").inner_text(), "alice")
    click(page, "Connect to hpc")
    fill(page, {"Cluster user name": ALICE, "Cluster password": slurm.password(ALICE)})
    look(page, "connect")
    click(page, "Connect")
    expect(page.get_by_text(f"Your jobs run as {ALICE}")).to_be_visible()
    look(page, "connected")
    click(page, "Compose a job")
    form = {
        "Command": 'cat /etc/image-name\nfor i in $(seq 900); do echo "step $i"; sleep 0.3; done',
        "Name": "first-job",
        "Working directory": "/cluster/scratch/$USER",
        "How many GPUs": "2",
        "CPUs": "4",
        "Memory": "8 GB",
        "Time limit": "90m",
        "Local scratch": "20G",
        "Modules": "eth_proxy",
        "Image": f"{IMAGES}/busybox.tar",
    }
    page.get_by_role("radio", name="RTX 4090").check()
    for fold in ("Environment", "Container", "Scratch and results"):
        page.locator("summary", has_text=fold).click()
    fill(page, form)
    expect(page.locator("#preview")).to_contain_text("busybox.tar")
    previewed = page.locator("#preview").text_content()
    look(page, "composer")
    click(page, "Submit job")

    expect(page.locator("#stdout")).to_contain_text("busybox\nstep 1\n")
    expect(page.locator("#stdout")).to_contain_text("step 6\n")
    expect(page.locator("#state")).to_have_text("Running")
    look(page, "job-running")
    assert page.locator("#script").text_content() == previewed
    scheduler_id = re.search(r"as job (\d+)", page.locator("main").inner_text())[1]
    shown = slurm.show_job(ALICE, scheduler_id)
    assert (shown["JobState"], shown["JobName"]) == ("RUNNING", "first-job")
    assert (shown["TimeLimit"], shown["MinTmpDiskNode"]) == ("01:30:00", "20G")
    assert set(shown["TRES"].split(",")) - {"billing=4"} == {
        *("cpu=4", "mem=8G", "node=1"),
        *("gres/gpu=2", "gres/gpu:nvidia_geforce_rtx_4090=2"),
    }

    click(page, "Cancel job")
    expect(page.locator("#state")).to_have_text("Cancelled")
    click(page, "Run again")
    assert page.locator("#preview").text_content() == previewed
    page.goto(f"{fresh.url}/clusters/hpc")
    click(page, "Disconnect")
    expect(page.get_by_text("Not connected")).to_be_visible()


def test_trying_it_on_this_machine(fresh, open_page, look):
    page = open_page()
    join(page, fresh.first_run_link(), "admin")
    click(page, "Try it on this machine")
    look(page, "composer-empty")
    command = r"printf '1/3\r2/3\r3/3\n\e[1;32mdone\e[0m <b>\n'; echo oh >&2; exit 4"
    fill(page, {"Command": command})
    click(page, "Submit job")

    expect(page.locator("#state")).to_have_text("Failed")
    expect(page.locator("#stdout")).to_have_text("3/3\ndone <b>\n")
    expect(page.locator("#stdout span")).to_have_css("font-weight", "700")
    expect(page.locator("#stderr")).to_have_text("oh")
    look(page, "job-failed")


def test_a_refusal_keeps_the_form(on_slurm, open_page, look):
    page = open_page(on_slurm)
    page.goto("/compose")
    fill(page, {"Command": "python train.py", "Time limit": "30 days"})
    click(page, "Submit job")

    expect(page.locator("#cpus-notes")).to_contain_text("allows at most 5 days")
    expect(page.get_by_label("Command", exact=True)).to_have_value("python train.py")
    look(page, "composer-refused")


def test_a_second_factor_is_answered_in_the_browser(alice, box, open_page, look):
    box.second_factor = True
    page = open_page(alice)
    page.goto("/clusters/box")
    fill(page, {"Cluster user name": "alice", "Cluster password": servers.PASSWORD})
    click(page, "Connect")

    expect(page.get_by_text("Duo Push to XXX-XXX-1234")).to_be_visible()
    look(page, "second-factor")
    page.get_by_label("Passcode or option").fill(servers.CODE)
    click(page, "Answer")
    expect(page.get_by_text("Your jobs run as alice")).to_be_visible()


def test_open_pages_follow_a_job_across_a_restart_of_the_portal(local, portal, home, open_page):
    job = local.submit("echo one; until [ -e go ]; do sleep 0.05; done; echo two")
    page, listing = open_page(local), open_page(local)
    page.goto(f"/jobs/{job['id']}")
    listing.goto("/jobs")
    expect(page.locator("#stdout")).to_have_text("one")

    portal.stop()
    (home / "go").touch()
    portal.start()

    expect(page.locator("#stdout")).to_have_text("one\ntwo")
    expect(listing.locator(f"#job-{job['id']}")).to_contain_text("Completed")


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("light", {}),
        ("dark-phone", {"color_scheme": "dark", "viewport": {"width": 390, "height": 800}}),
    ],
)
def test_every_page_is_accessible_and_fits(local, box, open_page, look, name, options):
    job = local.run("echo hello", name="a job with a rather long name, to see how it wraps")
    other = local.run("true", name="x" * 100)
    page = open_page(local, **options)
    for path in (
        *(f"/compare?job={job['id']}&job={other['id']}", "/interactive/clusters/box/shell"),
        *("/jobs", f"/jobs/{job['id']}", "/compose", "/clusters", "/clusters/box"),
        *("/people", "/people/admin", "/audit", "/account", "/sign-in", "/jobs/999"),
    ):
        page.goto(path)
        page.evaluate("document.querySelectorAll('.fold').forEach((fold) => (fold.open = true))")
        look(page, f"{name}{path.replace('/', '-')}")
