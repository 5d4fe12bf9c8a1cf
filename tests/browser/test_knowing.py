"""From a failure to its repair, and through the lists, as a member does it."""

from playwright.sync_api import expect

from tests.support.pages import click, fill
from tests.support.waiting import eventually

PHONE = {"viewport": {"width": 390, "height": 800}, "color_scheme": "dark"}

TRAINING = """\
python3 - <<'END'
import os
lr, seed = float(os.environ["LR"]), int(os.environ["SEED"])
print(f"accuracy: {0.9 - lr + seed / 100:.3f}")
if lr > 0.5:
    raise RuntimeError("CUDA out of memory. Tried to allocate 2.00 GiB")
END"""
# Ten minutes of samples, as though the job had run that long.
SAMPLES = """\
for second in $(seq 10 10 600); do for card in 0 1; do
    use=$((90 - card * 40 - RANDOM % 9)) memory=$((second * 20 + card * 900))
    echo "$(($(date +%s) + second)), $card, $use, $memory, 24564"
done; done > ~/.batchdeck/gpu/$SLURM_JOB_ID.csv"""


def test_one_click_leads_from_a_failure_to_the_mended_job(on_slurm, open_page, look):
    greedy = "python3 -c 'import time; x = b\"x\" * 2**28; time.sleep(2)'"
    job = on_slurm.submit(f"{SAMPLES}\n{greedy}", name="train", memory="60M", gpus={"count": 2})
    page = open_page(on_slurm)
    page.goto(f"/jobs/{job['id']}")

    expect(page.locator("#diagnosis")).to_contain_text("It ran out of host memory")
    expect(page.get_by_role("img", name="GPU memory over time")).to_be_visible()
    look(page, "diagnosis")
    phone = open_page(on_slurm, **PHONE)
    phone.goto(page.url)
    look(phone, "diagnosis-phone")

    click(page, "Run again with 1 GB of memory")
    expect(page.get_by_label("Memory", exact=True)).to_have_value("1G")
    look(page, "repair")
    click(page, "Submit job")
    expect(page.locator("#state")).to_have_text("Completed")

    page.get_by_text("for you alone").click()
    fill(page, {"Note": "Figure 3"})
    click(page, "Save the note")
    page.goto("/jobs?origin=portal")
    expect(page.get_by_role("button", name="Compare")).to_be_disabled()
    page.get_by_label("Tick all").check()
    look(page, "jobs")
    click(page, "Compare")
    expect(page.locator("ins")).to_have_text("#SBATCH --mem=1G")
    look(page, "compare")
    phone.goto(page.url)
    look(phone, "compare-phone")


def test_a_sweep_is_sorted_by_its_metric_and_its_failed_tasks_are_offered_again(
    on_slurm, open_page, look
):
    sweep = {"grid": {"LR": ["0.01", "0.9", "0.1"], "SEED": ["1", "2"]}}
    job = on_slurm.submit(
        TRAINING, name="sweep", sweep=sweep, memory="50M", gpus={"model": "nvidia_geforce_rtx_4090"}
    )
    waiting = on_slurm.submit("true", name="later", directives=["--begin=now+2hours"])
    running = on_slurm.submit("sleep 300", name="long", array="1-9%2", memory="10M")
    on_slurm.finish(job)
    page = open_page(on_slurm)
    page.goto(f"/jobs/{job['id']}")

    fill(page, {"Metric": "accuracy: ("})
    click(page, "Show")
    expect(page.locator("#metric .note-error")).to_be_visible()
    fill(page, {"Metric": r"accuracy: (\S+)"})
    click(page, "Show")
    for _ in range(2):
        click(page, "Metric")
    expect(page.locator("#tasks tbody tr").first).to_contain_text("0.910")
    look(page, "sweep")
    phone = open_page(on_slurm, **PHONE)
    phone.goto(page.url)
    look(phone, "sweep-phone")
    click(page, "Run the 2 failed tasks again with a 32 GB GPU")
    expect(page.locator("#preview")).to_contain_text("--array=2-3")

    page.goto(f"/jobs/{running['id']}")
    page.get_by_label("Tick task 9").check()
    click(page, "Cancel tasks")
    expect(page.locator("#task-9")).to_contain_text("Cancelled")

    page.goto("/")
    expect(page.locator("#attention")).to_contain_text("2 of 6 tasks failed")
    expect(page.locator("#waiting")).to_contain_text("set to start later")
    look(page, "overview")
    for path, name in (
        ("/", "overview"),
        ("/jobs?origin=portal", "jobs"),
        (f"/jobs/{waiting['id']}", "waiting"),
    ):
        phone.goto(path)
        look(phone, f"{name}-phone")

    page.goto("/jobs?view=active&origin=portal")
    page.get_by_label("Tick all").check()
    click(page, "Cancel")
    expect(page.get_by_text("No job matches")).to_be_visible()
    eventually(lambda: on_slurm.job(running)["tasks"] == {"cancelled": 9})
