import base64
import os

from playwright.sync_api import expect

from tests.support.files import give_quotas
from tests.support.pages import click, fill
from tests.support.servers import PASSWORD

PIXEL = (
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAA"
    "DUlEQVR42mNkYPhfDwAChwGA60e6kgAAAABJRU5ErkJggg=="
)
DRAWING = (
    '<svg xmlns="http://www.w3.org/2000/svg" width="7" height="7"><script>ran()</script></svg>'
)


def test_from_an_upload_to_a_job_that_uses_it(portal, alice, box, open_page, look, tmp_path):
    give_quotas(portal, box)
    (folder := box.home / "containers").mkdir()
    (folder / "config.yaml").write_bytes(b"lr: 1\r\n")
    (folder / "loss.png").write_bytes(base64.b64decode(PIXEL))
    (folder / "plot.svg").write_text(DRAWING)
    (image := tmp_path / "ml stack.tar").write_bytes(os.urandom(2**20))
    (config := tmp_path / "config.yaml").write_bytes(b"lr: 2\r\nepochs: 9\r\n")
    alice.connect("box", "alice", PASSWORD)
    page = open_page(alice)
    page.goto("/files")
    click(page, "containers")

    # The line breaks after the first half of the image has arrived.
    offsets = []

    def break_once(route):
        offsets.append(route.request.url.partition("offset=")[2].partition("&")[0])
        if len(offsets) > 1:
            return route.continue_()
        alice.pages.put(route.request.url, content=image.read_bytes()[: 2**19])
        return route.abort()

    page.route(lambda url: "stack" in url and "offset=" in url, break_once)
    page.locator("#chosen-files").set_input_files([image, config])
    expect(page.locator("#uploads-summary")).to_have_text("1 of 2 uploaded, 1 there already")
    assert (offsets, (folder / image.name).read_bytes()) == (["0", "524288"], image.read_bytes())
    assert (folder / "config.yaml").read_bytes() == b"lr: 1\r\n"
    expect(page.locator("#rows")).to_contain_text("ml stack.tar")
    look(page, "files-folder")
    click(page, "Replace")
    expect(page.locator("#uploads-summary")).to_have_text("2 of 2 uploaded")

    for name, width in (("loss.png", 1), ("plot.svg", 7)):
        click(page, name)
        expect(page.get_by_alt_text(name)).to_have_js_property("naturalWidth", width)
        click(page, "containers")
    click(page, "config.yaml")
    click(page, "Edit")
    fill(page, {"Content": "lr: 3\nepochs: 9\n"})
    page.wait_for_load_state()
    page.keyboard.press("Control+s")
    expect(page.locator("#text")).to_contain_text("lr: 3")
    assert (folder / "config.yaml").read_bytes() == b"lr: 3\r\nepochs: 9\r\n"

    click(page, "containers")
    fill(page, {"Filter": "*.svg"})
    expect(page.locator("#count")).to_have_text("1 item")
    page.get_by_label("Tick all on this page").check()
    click(page, "Delete")
    expect(page.get_by_role("heading", name="Delete plot.svg?")).to_be_visible()
    click(page, "Delete")
    expect(page.locator("#count")).to_have_text("3 items")

    page.goto("/compose?cluster=box")
    page.locator("#container summary").click()
    page.locator(".images").scroll_into_view_if_needed()
    page.get_by_role("button", name="ml stack.tar 1 MB").click()
    expect(page.get_by_label("Image", exact=True)).to_have_value(str(folder / image.name))
    click(page, "Browse: Working directory")
    page.get_by_role("dialog").get_by_role("button", name="containers").click()
    expect(page.get_by_role("dialog")).to_contain_text("config.yaml")
    look(page, "files-picker")
    click(page, "Use this folder")
    expect(page.get_by_label("Working directory", exact=True)).to_have_value(str(folder))
