"""Terminals and JupyterLab on the real Slurm, each with a second member who is refused."""

import re

from playwright.sync_api import expect

from tests.support.notebooks import notebook_of, run_first_cell
from tests.support.slurm import ALICE
from tests.support.terminals import Shell, run, screen, start_session
from tests.support.waiting import eventually


def assert_refused(member, page_url):
    path = "/" + page_url.split("/", 3)[3]
    assert member.pages.get(path).status_code == 404
    assert Shell(member, path).until("ended", "open") == "You have no such job."


def assert_tidied_up(slurm, scheduler_id):
    eventually(lambda: scheduler_id not in slurm.run(ALICE, "ls .batchdeck/sessions").split())


def test_working_in_a_gpu_allocation(on_slurm, bob, slurm, open_page, look):
    page = open_page(on_slurm, permissions=["clipboard-read", "clipboard-write"])
    page.goto("/interactive")
    page.get_by_role("link", name="Interactive shell").click()
    page.get_by_role("button", name="GPU development").click()
    expect(page.get_by_label("CPUs", exact=True)).to_have_value("16")
    page.locator("#environment > summary").click()
    page.get_by_label("Modules").fill("eth_proxy")
    expect(page.locator("#preview")).to_contain_text("module load eth_proxy")
    look(page, "interactive-new")
    page.get_by_role("button", name="Start").click()
    page.wait_for_url("**/shell")
    (job,) = on_slurm.jobs()
    on_slurm.portal.on_exit(lambda: on_slurm.api.post(f"/jobs/{job['id']}/cancel"))

    expect(screen(page)).to_contain_text(f"{ALICE}@")
    expect(page.locator(".page-head")).to_contain_text(re.compile(r"3h 5\dm\s+left"))
    given = "echo gpu$CUDA_VISIBLE_DEVICES proxy$ETH_PROXY_LOADED job$SLURM_JOB_ID; kept=42"
    run(page, given, re.compile(rf"gpu\d proxy1 job{job['scheduler_id']}"))
    run(page, r"printf '\e[38;2;255;99;71m%s\e[0m\n' {r,R}ed; sleep 600", "Red")
    expect(screen(page).get_by_text("Red", exact=True)).to_have_css("color", "rgb(255, 99, 71)")
    page.keyboard.press("Control+C")
    run(page, "echo status$?", "status130")
    look(page, "interactive-shell")
    assert_refused(bob, page.url)

    page.reload()
    expect(screen(page)).to_contain_text("status130")
    on_slurm.portal.stop()
    expect(page.locator("#terminal")).to_contain_text("Trying again")
    on_slurm.portal.start()
    expect(page.locator("#terminal")).to_have_attribute("data-state", "open")
    expect(screen(page)).to_contain_text("status130")
    run(page, "echo kept$kept", "kept42")

    # What has scrolled by is all there, and copying some of it interrupts nothing.
    run(page, "seq -f line%g 100; read -r; echo got$REPLY", "line100")
    eventually(lambda: page.mouse.wheel(0, -300) or "echo gpu" in screen(page).inner_text())
    line = screen(page).get_by_text("kept42").bounding_box()
    page.mouse.move(line["x"] + 2, line["y"] + 8)
    page.mouse.down()
    page.mouse.move(line["x"] + 200, line["y"] + 8, steps=3)
    page.mouse.up()
    eventually(lambda: "kept42" in page.evaluate("navigator.clipboard.readText()"))
    page.keyboard.press("Control+C")
    expect(screen(page)).to_contain_text("line100")
    page.mouse.wheel(0, -100)
    page.keyboard.type("this\n", delay=20)
    expect(screen(page)).to_contain_text("gotthis")

    page.get_by_role("button", name="End").click()
    on_slurm.wait_for(job, "cancelled")
    assert_tidied_up(slurm, job["scheduler_id"])
    page.goto(f"/interactive/jobs/{job['id']}")
    expect(page.locator("#state")).to_have_text("Ended")
    assert not [told for told in on_slurm.told_of(job) if "started" not in told["title"]]


def test_looking_into_and_entering_a_running_job(on_slurm, bob, folder, open_page, look):
    job = on_slurm.submit("head -c 3M /dev/zero > $TMPDIR/data\nsleep 321", workdir=folder)
    on_slurm.portal.on_exit(lambda: on_slurm.cancel(job))
    page = open_page(on_slurm, color_scheme="dark", permissions=["clipboard-write"])
    page.goto(f"/jobs/{job['id']}")
    page.get_by_text("Right now").click()
    expect(page.locator("#glance")).to_contain_text("sleep 321")
    expect(page.locator("#glance")).to_contain_text("3.0 MiB used")
    look(page, "interactive-glance")

    page.get_by_role("link", name="Open a shell in this job").click()
    expect(screen(page)).to_contain_text(f"{ALICE}@")
    page.evaluate("navigator.clipboard.writeText('echo job$SLURM_JOB_ID in $PWD')")
    page.keyboard.press("Control+Shift+V")
    expect(screen(page)).to_contain_text("in $PWD")
    page.keyboard.press("Enter")
    expect(screen(page)).to_contain_text(f"job{job['scheduler_id']} in {folder}")

    page.set_viewport_size({"width": 390, "height": 760})
    run(page, "until (($(tput cols) < 60)); do sleep 0.1; done; echo narrow$?", "narrow0")
    look(page, "interactive-shell-phone")
    assert_refused(bob, page.url)
    run(page, "exit", "logout")
    expect(page.get_by_role("button", name="New shell")).to_be_visible()
    assert on_slurm.job(job)["state"] == "running"


def test_running_a_cell_in_jupyterlab(on_slurm, bob, slurm, jupyter, folder, open_page, look):
    notebook = notebook_of("import os; print('job' + os.environ['SLURM_JOB_ID'])")
    slurm.put(ALICE, f"{folder}/first.ipynb", notebook)
    # The member's own configuration turns the token off, and must not be heeded.
    slurm.put(ALICE, f"{folder}/config/jupyter_server_config.py", "c.IdentityProvider.token = ''")
    env = f"JUPYTER_CONFIG_DIR={folder}/config\nJUPYTERLAB_WORKSPACES_DIR={folder}/config"
    job = start_session(on_slurm, "jupyter", venv=jupyter, workdir=folder, env=env, memory="2G")
    page = open_page(on_slurm)
    page.goto(f"/interactive/jobs/{job['id']}")
    lab, kernel = run_first_cell(page)
    scheduler_id = on_slurm.job(job)["scheduler_id"]
    expect(lab.locator(".jp-OutputArea-output")).to_contain_text(f"job{scheduler_id}")
    assert lab.url.startswith("http://notebooks.localhost:")

    page.get_by_text("SSH tunnel").click()
    page.locator("#vs-code > summary").click()
    expect(page.locator("#ssh-entry")).to_contain_text(f"ProxyJump {ALICE}@127.0.0.1:{slurm.port}")
    look(page, "interactive-notebook")
    token = page.locator("#direct-url").inner_text().partition("token=")[2]
    node = re.search(r"-L 8888:(\S+)", page.locator("#tunnel-command").inner_text())[1]
    assert token not in slurm.run(ALICE, "ps -ww -u $USER -o args") + on_slurm.log(
        job, stream="stderr"
    )
    contents = f"/hpc/{scheduler_id}/api/contents"
    assert on_slurm.portal.client().get(f"http://{node}{contents}").status_code == 403

    stranger = open_page(bob)
    stranger.goto(lab.url)
    expect(stranger.locator("body")).to_have_text("You have no such notebook.")

    page.get_by_role("button", name="Sign out").click()
    eventually(lambda: lab.wait_for_timeout(50) or kernel.is_closed())
    assert lab.evaluate("async (url) => (await fetch(url)).status", contents) == 401

    on_slurm.cancel(job)
    assert_tidied_up(slurm, scheduler_id)
