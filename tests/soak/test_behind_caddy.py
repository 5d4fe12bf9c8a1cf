"""The shipped Caddyfile, in front of `batchdeck serve`."""

import os
import subprocess
from pathlib import Path

import httpx
import pytest
from playwright.sync_api import expect

from app.accounts.models import Role
from tests.support.notebooks import notebook_of, run_first_cell
from tests.support.pages import click, fill
from tests.support.portal import PASSWORD, PortalProcess, free_port
from tests.support.terminals import run, screen, start_session
from tests.support.waiting import eventually

CADDYFILE = Path(__file__).parents[2] / "deploy" / "Caddyfile"
ON_LOOPBACK = (
    "{\nadmin off\nskip_install_trust\nauto_https disable_redirects\ndefault_bind 127.0.0.1\n}"
)


@pytest.fixture
def proxied(program, tmp_path, home, monkeypatch):
    domain = f"localhost:{free_port()}"
    notebooks = f"https://lab-notebooks.{domain}"
    monkeypatch.setenv("BATCHDECK_URL", f"https://{domain}")
    monkeypatch.setenv("BATCHDECK_NOTEBOOK_URL", notebooks)
    monkeypatch.setenv("BATCHDECK_PROXIES", "127.0.0.1")
    (config := tmp_path / "Caddyfile").write_text(f"{ON_LOOPBACK}\nimport {CADDYFILE}\n")

    def answers():
        try:
            return httpx.get(f"https://{domain}/healthz", verify=False).is_success
        except httpx.TransportError:
            return False

    with PortalProcess(tmp_path / "data") as portal:
        env = os.environ | {"DOMAIN": domain, "NOTEBOOKS": notebooks, "PORTAL": portal.url}
        with subprocess.Popen([program("caddy"), "run", "--config", config], env=env) as caddy:
            try:
                eventually(answers)
                yield portal
            finally:
                caddy.terminate()


@pytest.fixture
def admin(proxied):
    return proxied.add_person("admin", Role.ADMIN).use_this_machine()


@pytest.fixture
def sign_in_at(proxied, open_page):
    def sign_in_at(path):
        page = open_page(ignore_https_errors=True)
        page.goto(proxied.settings.base_url + path)
        fill(page, {"Name": "admin", "Password": PASSWORD})
        click(page, "Sign in")
        return page

    return sign_in_at


def test_cookies_are_secure_and_logs_stream_over_http_2(admin, sign_in_at):
    job = admin.submit("echo first; until test -e go; do sleep 0.1; done; echo second", time="1m")

    page = sign_in_at(f"/jobs/{job['id']}")

    expect(page.locator("#stdout")).to_contain_text("first")
    (Path.home() / "go").touch()
    expect(page.locator("#stdout")).to_contain_text("second")
    assert [cookie["secure"] for cookie in page.context.cookies()] == [True]
    assert page.evaluate("performance.getEntriesByType('navigation')[0].nextHopProtocol") == "h2"


def test_a_terminal_outlives_a_reload_and_comes_back_after_a_restart(proxied, admin, sign_in_at):
    page = sign_in_at("/interactive/clusters/this-machine/shell")
    terminal = page.locator("#terminal")

    expect(terminal).to_have_attribute("data-state", "open")
    run(page, "kept=42; seq 200000; echo done$?", "done0")
    page.reload()
    expect(screen(page)).to_contain_text("done0")
    run(page, "echo kept$kept", "kept42")

    proxied.stop()
    expect(terminal).to_contain_text("Trying again")
    proxied.start()
    expect(terminal).to_have_attribute("data-state", "open")
    run(page, "echo new${kept:-shell}", "newshell")


def test_jupyterlab_runs_a_cell_under_its_own_host_name(admin, sign_in_at, jupyter, home):
    (home / "first.ipynb").write_text(notebook_of("print(6 * 7)"))
    job = start_session(admin, "jupyter", venv=jupyter, time="5m")

    lab, _ = run_first_cell(sign_in_at(f"/interactive/jobs/{job['id']}"))

    expect(lab.locator(".jp-OutputArea-output")).to_contain_text("42")
    assert lab.url.startswith("https://lab-notebooks.localhost:")
    ours = [one for one in lab.context.cookies(lab.url) if "batchdeck" in one["name"]]
    assert [(one["name"], one["secure"]) for one in ours] == [("__Host-batchdeck-notebooks", True)]
