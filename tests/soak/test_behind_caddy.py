"""The shipped Caddyfile, in front of `batchdeck serve`."""

import os
import subprocess
from pathlib import Path

import httpx
import pytest
from playwright.sync_api import expect

from app.accounts.models import Role
from tests.support.pages import click, fill
from tests.support.portal import PASSWORD, PortalProcess, free_port
from tests.support.waiting import eventually

CADDYFILE = Path(__file__).parents[2] / "deploy" / "Caddyfile"
ON_LOOPBACK = (
    "{\nadmin off\nskip_install_trust\nauto_https disable_redirects\ndefault_bind 127.0.0.1\n}"
)


@pytest.fixture
def proxied(program, tmp_path, home, monkeypatch):
    domain = f"localhost:{free_port()}"
    monkeypatch.setenv("BATCHDECK_PROXIES", "127.0.0.1")
    (config := tmp_path / "Caddyfile").write_text(f"{ON_LOOPBACK}\nimport {CADDYFILE}\n")

    def answers():
        try:
            return httpx.get(f"https://{domain}/healthz", verify=False).is_success
        except httpx.TransportError:
            return False

    with PortalProcess(tmp_path / "data") as portal:
        env = os.environ | {"DOMAIN": domain, "PORTAL": portal.url}
        with subprocess.Popen([program("caddy"), "run", "--config", config], env=env) as caddy:
            try:
                eventually(answers)
                yield portal, f"https://{domain}"
            finally:
                caddy.terminate()


def test_cookies_are_secure_and_logs_stream_over_http_2(proxied, open_page):
    portal, url = proxied
    admin = portal.add_person("admin", Role.ADMIN).use_this_machine()
    job = admin.submit("echo first; until test -e go; do sleep 0.1; done; echo second", time="1m")
    page = open_page(ignore_https_errors=True)

    page.goto(f"{url}/jobs/{job['id']}")
    fill(page, {"Name": "admin", "Password": PASSWORD})
    click(page, "Sign in")

    expect(page.locator("#stdout")).to_contain_text("first")
    (Path.home() / "go").touch()
    expect(page.locator("#stdout")).to_contain_text("second")
    assert [cookie["secure"] for cookie in page.context.cookies()] == [True]
    assert page.evaluate("performance.getEntriesByType('navigation')[0].nextHopProtocol") == "h2"
