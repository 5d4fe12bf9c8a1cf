"""The way into the notebooks' host and JupyterLab, as a browser takes it."""

import json
from urllib.parse import urlsplit

from playwright.sync_api import expect

PATIENCE = 90_000


def notebook_of(source):
    cell = {"cell_type": "code", "metadata": {}, "execution_count": None, "outputs": []}
    kernel = {"kernelspec": {"name": "python3", "display_name": "Python 3"}}
    cells = [cell | {"source": source}]
    return json.dumps({"nbformat": 4, "nbformat_minor": 4, "metadata": kernel, "cells": cells})


def run_first_cell(page):
    """From a session's page, in first.ipynb. Gives JupyterLab's tab and the kernel's WebSocket."""
    with page.context.expect_page(timeout=PATIENCE) as opened:
        page.get_by_role("link", name="Open JupyterLab").click(timeout=PATIENCE)
    lab = opened.value
    with lab.expect_websocket(lambda socket: "/kernels/" in socket.url, timeout=PATIENCE) as kernel:
        lab.locator(".jp-DirListing-item", has_text="first.ipynb").dblclick(timeout=PATIENCE)
    expect(lab.get_by_text("| Idle")).to_be_visible()
    lab.locator(".jp-Cell .cm-content").first.click()
    lab.keyboard.press("Shift+Enter")
    return lab, kernel.value


def browser_at_notebooks(portal):
    return portal.client(headers={"Host": f"notebooks.localhost:{portal.settings.port}"})


def ticket_link(browser, member, path):
    vouch = _onward(browser.get(path, headers={"Accept": "text/html"}))
    return _onward(member.pages.get(vouch))


def _onward(response):
    url = urlsplit(response.headers.get("location") or response.headers["refresh"].split("=", 1)[1])
    return f"{url.path}?{url.query}"
