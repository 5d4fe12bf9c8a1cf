"""Against a certified provider, which npm installs for the test."""

import re
import shutil
import subprocess
from pathlib import Path

import pytest
from playwright.sync_api import expect

from tests.support.pages import click, fill
from tests.support.portal import PASSWORD, free_port


@pytest.fixture
def provider(portal, program, tmp_path):
    folder = shutil.copytree(Path(__file__).with_name("provider"), tmp_path / "provider")
    subprocess.run([program("npm"), "install", "--silent"], cwd=folder, check=True)
    command = [program("node"), "serve.js", str(port := free_port()), f"{portal.url}/sso/callback"]
    with subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE, text=True) as process:
        assert any("ready" in line for line in process.stdout)
        portal.stop()
        portal.settings = type(portal.settings)(
            **portal.settings.model_dump(exclude_defaults=True),
            oidc_issuer=f"http://127.0.0.1:{port}",
            oidc_client_secret="shared",
            oidc_name="Campus",
        )
        portal.start()
        yield
        process.terminate()


@pytest.fixture
def visit(open_page, portal):
    def visit(path, member=None):
        page = open_page(member)
        page.route(re.compile("^https://"), lambda route: route.abort())  # The provider's fonts.
        page.goto(portal.url + path)
        return page

    return visit


def prove(page, account):
    page.get_by_placeholder("Enter any login").fill(account)
    page.get_by_placeholder("and password").fill("any")
    page.get_by_role("button", name="Sign-in").click()
    page.get_by_role("button", name="Continue").click()


def test_only_those_who_were_invited_or_have_linked_an_account_get_in(
    provider, visit, admin, alice, look
):
    look(page := visit("/jobs?view=failed"), "sso-sign-in")
    click(page, "Sign in with Campus")
    prove(page, "alice")
    expect(page.get_by_text("not known here")).to_be_visible()

    invitation = re.search(r"/join/[\w-]+", admin.pages.post("/people/invitations").text)[0]
    fill(page := visit(invitation), {"Name": "erin"})
    look(page, "sso-join")
    click(page, "Use Campus, with no password")
    prove(page, "e-17")
    expect(page.get_by_text("Welcome, erin")).to_be_visible()

    fill(page := visit("/account", alice), {"Your Batchdeck password": PASSWORD})
    click(page, "Link Campus")
    prove(page, "a-1")
    expect(page.get_by_text("You can sign in with Campus")).to_be_visible()
    click(page := visit("/jobs?view=failed"), "Sign in with Campus")
    prove(page, "a-1")
    expect(page.get_by_text("No job matches")).to_be_visible()

    admin.pages.post("/people/alice/reset")
    click(page := visit("/"), "Sign in with Campus")
    prove(page, "a-1")
    expect(page.get_by_text("not known here")).to_be_visible()
    stale = admin.portal.client().get("/sso/callback?code=made-up&state=too")
    assert (stale.status_code, "has expired" in stale.text) == (403, True)
    look(visit("/audit", admin), "audit")
    look(visit("/people/erin", admin), "person")
