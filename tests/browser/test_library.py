from playwright.sync_api import expect

from app.accounts.models import Role
from tests.support import library, servers
from tests.support.library import TOKEN, edit, run, save
from tests.support.pages import click, fill


def share_a_template(page, look):
    page.goto("/compose")
    fill(page, {"Command": f'echo "$USER trains $MODEL at $LR" {TOKEN}'})
    fill(page, {"Working directory": "/cluster/scratch/bob"})
    click(page, "Save as template")
    fill(page, {"Template's name": "Fine-tune", "Description": "Trains **one** model."})

    click(page, "LR")
    rate = page.get_by_role("group", name="Parameter 1")
    rate.get_by_label("Kind").select_option("Number")
    fill(rate, {"Default": "0.1", "Help": "The learning rate."})
    click(page, "MODEL")
    model = page.get_by_role("group", name="Parameter 2")
    model.get_by_label("Kind").select_option("Choice")
    fill(model, {"Choices": "small, large"})

    page.get_by_label("Who can see and run it").select_option("The whole lab")
    expect(page.locator("#concerns")).to_contain_text("looks like a token")
    expect(page.locator("#travel")).to_contain_text("/cluster/scratch/$USER")
    look(page, "template-editor")
    fill(page, {"Command": 'echo "$USER trains $MODEL at $LR in $PWD"'})
    click(page, "Save template")
    expect(page.get_by_role("heading", name="Fine-tune")).to_be_visible()


def test_one_member_shares_a_template_another_runs_it_and_a_supervisor_sees_both(
    slurm, portal, bob, carol, open_page, look
):
    portal.add_cluster("hpc", slurm)
    share_a_template(open_page(bob.connect_to_real("hpc", slurm, "bob")), look)

    page = open_page(carol.connect_to_real("hpc", slurm, "carol"))
    page.goto("/templates")
    click(page, "Fine-tune")
    page.get_by_label("MODEL", exact=True).select_option("large")
    page.get_by_label("Sweep LR").check()
    fill(page, {"Values of LR": "0.01, 0.001"})
    expect(page.locator("#preview")).to_contain_text("0.01 0.001")
    look(page, "template-run")
    click(page, "Submit 2 tasks")
    expect(page.locator("#verdict")).to_contain_text("Read it first")
    page.get_by_label("I have read the script").check()
    click(page, "Submit 2 tasks")

    expect(page.locator("#stdout")).to_have_text(
        "carol trains large at 0.01 in /cluster/scratch/carol"
    )
    expect(page.locator(".page-head")).to_contain_text("from Fine-tune, version 1")

    bobs = library.run(
        bob, {"version": 1, **bob.api.get("/templates?q=Fine-tune").json()["items"][0]}
    )
    sue = portal.add_person("sue", Role.SUPERVISOR, group="lab")
    sue.api.post("/groups/1/members", json={"name": "carol"}).raise_for_status()
    carol.api.post("/groups/1/accept", json={}).raise_for_status()
    carol.finish(carol.jobs()[0])
    page = open_page(sue)
    page.goto("/usage?by=template")
    click(page, "Fine-tune")
    for name in ("bob", "carol"):
        expect(
            page.get_by_role("main").get_by_role("link", name=name, exact=True).first
        ).to_be_visible()
    assert bobs["state"] == "completed"


def test_a_starter_can_be_read_before_the_lab_has_a_cluster(alice, open_page):
    page = open_page(alice)
    page.goto("/templates")
    click(page, "A CPU job")
    page.wait_for_load_state()

    expect(page.get_by_text("no cluster to run this on")).to_be_visible()


def test_looking_after_a_template_and_asking_for_help(portal, box, alice, bob, open_page, look):
    sue = portal.add_person("sue", Role.SUPERVISOR, group="lab")
    bob.connect("box", "bob", servers.PASSWORD)
    parameters = [{"name": "AMP", "kind": "switch"}, {"name": "OLD"}]
    first = save(alice, "echo starting; exit 3", visibility="group", parameters=parameters)
    job = run(bob, first)
    address = f"/templates/{first['id']}"

    page = open_page(alice, color_scheme="dark")
    page.goto(f"{address}/edit")
    edit(alice, first, "echo from another tab")
    page.get_by_role("group", name="Parameter 2").get_by_role("button", name="Remove").click()
    expect(page.get_by_role("group", name="Parameter 3")).to_be_hidden()
    fill(page, {"Command": "echo mended ${AMP:+--amp}", "What has changed": "No longer fails"})
    expect(page.locator("#overtaken")).to_contain_text("from another tab")
    page.get_by_label("Save mine after it").check()
    click(page, "Save a new version")
    click(page, "History")
    look(page, "template-history")
    assert [one["name"] for one in alice.api.get(address).json()["parameters"]] == ["AMP"]

    page = open_page(bob, viewport={"width": 390, "height": 800})
    page.goto(address)
    expect(page.locator("#unread-version ins")).to_contain_text(["echo mended"])
    look(page, "template-changed-phone")
    page.goto(f"/jobs/{job['id']}")
    page.get_by_text("More", exact=True).click()
    click(page, "Ask for help")
    fill(page, {"Your question": "Why does it stop?"})
    click(page, "Share the snapshot")
    expect(page.get_by_role("button", name="Take back")).to_be_visible()

    page = open_page(sue)
    page.goto(address)
    click(page, "Pin for lab")
    page.get_by_role("link", name="Templates").click()
    expect(page.get_by_role("row", name="Train Recommended")).to_be_visible()
    look(page, "templates")
    page.goto("/snapshots")
    click(page, job["name"])
    expect(page.get_by_role("region", name="The end of its output")).to_have_text("starting")
    look(page, "snapshot")
