import os
from pathlib import Path

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect, sync_playwright

from app.accounts.access import COOKIE

expect.set_options(timeout=30_000)

# Half-way between two colours, a button has too little contrast.
FINISH_TRANSITIONS = """
    for (const one of document.getAnimations()) if (one instanceof CSSTransition) one.finish();
"""


# Playwright's event loop would get in the way of other tests' own.
@pytest.fixture(scope="module")
def browser(program):
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program("chromium"))


@pytest.fixture
def open_page(browser):
    """Opens a page in a browser of its own. An error in its console fails the test."""
    contexts, errors = [], []

    def note(message):
        # Chromium also logs every 4xx answer, such as a form that comes back with a mistake,
        # and each try to reach a portal that a test has stopped.
        expected = ("Failed to load resource", "ERR_CONNECTION_", "response code: 502")
        if message.type == "error" and not any(text in message.text for text in expected):
            errors.append(message.text)

    def open_page(member=None, **options):
        base_url = member.portal.url if member else None
        options.setdefault("viewport", {"width": 1360, "height": 860})
        contexts.append(context := browser.new_context(base_url=base_url, **options))
        if member:
            context.add_cookies([{"name": COOKIE, "value": member.cookie, "url": base_url}])
        page = context.new_page()
        page.on("console", note)
        page.on("pageerror", lambda error: errors.append(str(error)))
        page.on("dialog", lambda dialog: dialog.accept())
        return page

    yield open_page
    for context in contexts:
        context.close()
    assert errors == []


@pytest.fixture
def look():
    """Checks a page's accessibility, and keeps a screenshot if SCREENSHOTS names a folder."""

    def look(page, name):
        page.evaluate(FINISH_TRANSITIONS)
        if folder := os.environ.get("SCREENSHOTS"):
            page.screenshot(path=Path(folder, f"{name}.png"), full_page=True)
        violations = Axe().run(page).response["violations"]
        grave = [v for v in violations if v["impact"] in ("serious", "critical")]
        assert [(v["id"], v["nodes"][0]["html"][:200]) for v in grave] == []
        assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")

    return look
