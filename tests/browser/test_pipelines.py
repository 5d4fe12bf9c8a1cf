"""The guide's chain of set-up, fits and picking the best, built in the browser."""

from playwright.sync_api import expect

from app.jobs.tracking import pace
from tests.support.pipelines import told
from tests.support.slurm import ALICE
from tests.support.waiting import eventually


def test_three_rounds_run_on_while_the_portal_is_down(
    on_slurm, portal, slurm, folder, open_page, look, monkeypatch
):
    monkeypatch.setattr(pace, "SECONDS_PER_QUERY", 0.5)
    monkeypatch.setattr(pace, "QUIET_INTERVAL", 2)
    page = open_page(on_slurm)
    page.goto("/pipelines")
    page.get_by_role("link", name="New pipeline").click()

    def fill(row, **texts):
        for label, text in texts.items():
            page.locator(f"#step-{row}").get_by_label(label, exact=True).fill(text)

    fill(0, Step="setup", Command="echo setup$ROUND >> ran")
    page.get_by_text("Resources and software").click()
    fill(0, **{"Working directory": folder})
    page.get_by_label("Repeat", exact=True).check()
    page.get_by_role("button", name="Add a step").click()
    fill(
        1, Step="fit", Command="echo fit$ROUND >> ran", **{"Array tasks": "1-{MODELS - ROUND + 1}"}
    )
    page.get_by_role("button", name="Add a step").click()
    # The second round ends only once the portal is down.
    gate = "until [[ $ROUND != 2 || -e down ]]; do sleep 0.1; done"
    fill(2, Step="pick", Command=f"{gate}\necho pick$ROUND >> ran")
    page.get_by_label("How many rounds").fill("3")
    expect(page.locator("#step-1")).to_contain_text("There is no variable MODELS")
    page.locator("#parameter-0").get_by_label("Variable").fill("MODELS")
    page.locator("#parameter-0").get_by_label("Default").fill("3")
    page.get_by_label("Name", exact=True).fill("Model selection")
    expect(page.locator(".node").nth(4)).to_contain_text("Tasks 1-2")
    look(page, "pipeline-editor")

    page.get_by_role("button", name="Save pipeline").click()
    expect(page.get_by_label("MODELS")).to_have_value("3")
    page.get_by_role("button", name="Submit pipeline").click()
    expect(page.locator(".node").nth(5)).to_contain_text("Running", timeout=90_000)
    look(page, "pipeline-running")

    waiting = "timeout 90 sh -c 'until grep -q pick3 ran; do sleep 0.2; done'"
    address = page.url
    page.close()
    portal.stop()
    try:
        slurm.run(ALICE, f"cd {folder}; touch down; {waiting}")
    finally:
        portal.start()
    (page := open_page(on_slurm)).goto(address)
    expect(page.locator("#state")).to_contain_text("Completed")
    rounds = [[f"setup{n}", *[f"fit{n}"] * (4 - n), f"pick{n}"] for n in (1, 2, 3)]
    assert slurm.run(ALICE, f"cat {folder}/ran").split() == [line for r in rounds for line in r]
    assert eventually(lambda: told(on_slurm)) == ["Model selection completed"]
