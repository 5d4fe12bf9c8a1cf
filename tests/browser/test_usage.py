from playwright.sync_api import expect

from app.accounts.models import Role
from app.db import now
from tests.support.pages import click, fill
from tests.support.usage import HOUR, History, run

PHONE = {"viewport": {"width": 390, "height": 800}}


def test_a_supervisor_goes_from_the_report_to_the_jobs_behind_a_figure(
    portal, alice, bob, open_page, look
):
    prof, history = portal.add_person("prof", Role.SUPERVISOR, "lab"), History(portal)
    page = open_page(prof)
    page.goto("/usage")
    expect(page.get_by_text("No jobs are recorded for this period")).to_be_visible()
    look(page, "usage-empty")

    others = [portal.add_person(name, group="lab") for name in ("chen", "dora", "emil", "farah")]
    for member in (alice, bob, *others):
        history.connect(member)
    history.connect(others[-1], checked_at=now() - 72 * HOUR)
    history.fill([alice, bob, *others], count=200, days=60)
    history.add(alice, run(now() - 5 * HOUR, None, gpus=2))
    idle = run(now() - 500 * HOUR, 400, gpus=8, gpu_use=0.25)
    history.add(bob, idle, name="<b>forgotten</b>", project="notebooks")

    page.reload()
    expect(page.locator("#gaps")).to_contain_text("farah: hpc last answered 3 days ago")
    expect(page.locator("#now")).to_contain_text("RTX 4090")
    look(page, "usage")
    for name, options in {"dark": {"color_scheme": "dark"}, "phone": PHONE}.items():
        other = open_page(prof, **options)
        other.goto("/usage?period=90d&by=project")
        look(other, f"usage-{name}")

    page.locator("#idle-gpus").get_by_role("link", name="2,400 GPU-h").click()
    expect(page.locator("tbody tr")).to_have_count(1)
    expect(page.locator("tbody")).to_contain_text("<b>forgotten</b>")
    page.get_by_role("link", name="Project notebooks").click()
    look(page, "usage-jobs")

    click(page, "Usage")
    page.get_by_label("Period").select_option("Last 7 days")
    expect(page.locator("#trend tbody tr")).to_have_count(7)
    expect(page.get_by_role("link", name="Member bob")).to_be_visible()


def test_someone_joins_a_group_and_keeps_another_labs_account_out(portal, carol, open_page, look):
    prof, history = portal.add_person("prof", Role.SUPERVISOR, "lab"), History(portal)
    history.connect(prof)
    history.add(carol, run(now() - 50 * HOUR, 12), run(now() - 30 * HOUR, 20, account="es_other"))
    leader = open_page(prof)
    leader.goto("/usage")
    click(leader, "Members")
    fill(leader, {"Invite someone": "carol"})
    click(leader, "Invite")
    look(leader, "group")

    page = open_page(carol, **PHONE)
    page.goto("/usage")
    click(page, "See the invitation")
    expect(page.get_by_text("They never see")).to_be_visible()
    page.get_by_label("es_other").check()
    look(page, "group-invitation")
    click(page, "Join lab")
    click(page, "Usage")
    look(page, "usage-member")

    click(leader, "Usage")
    expect(leader.locator("#headlines strong").first).to_have_text("12")
