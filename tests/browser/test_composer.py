import re

from playwright.sync_api import expect

from tests.support.pages import click, fill


def test_typing_checks_and_fixes(on_euler, open_page, look):
    page = open_page(on_euler)
    page.goto("/compose")
    look(page, "euler-blank")
    fill(page, {"Command": "python train.py --lr $LR", "Time limit": "4:00", "Memory": "1,5 GB"})
    click(page, "Use 4h")
    expect(page.locator("#time-help")).to_have_text("4 hours")
    expect(page.locator("#memory-help")).to_have_text("1.5 GB")

    page.get_by_role("radio", name="RTX 4090").check()
    fill(page, {"How many GPUs": "9", "Working directory": "~/nowhere"})
    expect(page.locator("#workdir-notes")).to_contain_text("No such file")
    look(page, "euler-findings")
    click(page, "Use 4")
    fill(page, {"Working directory": "/cluster/scratch/$USER"})
    page.locator("summary", has_text="Environment").click()
    fill(page, {"Find a module": "cud"})
    click(page, "cuda/12.4.1")
    page.locator("summary", has_text="Array or sweep").click()
    fill(page, {"Grid": "LR = 0.1, 0.01, 0.001"})

    expect(page.locator("#many summary")).to_contain_text("3 tasks")
    expect(page.locator("#verdict")).to_contain_text("would accept this, in gpu.4h")
    for line in ("--gpus=rtx_4090:4", "--mem-per-cpu=1536M", "--array=0-2", "load cuda/12.4.1"):
        expect(page.locator("#preview")).to_contain_text(line)
    look(page, "euler-filled")


def test_previews_leave_the_cursor_where_it_is(local, open_page):
    page = open_page(local)
    page.goto("/compose")
    page.keyboard.type("echo hi")
    page.get_by_label("Time limit").click()
    page.keyboard.type("90m", delay=250)

    expect(page.locator("#time-help")).to_have_text("1 hour 30 minutes")
    expect(page.get_by_label("Command", exact=True)).to_have_value("echo hi")

    page.goto("/compose?recipe=cpu")
    page.goto("/compose")
    expect(page.get_by_label("Command", exact=True)).to_have_value("echo hi")


def test_a_draft_survives_a_reload_until_it_is_submitted(on_slurm, open_page, look):
    page = open_page(on_slurm)
    page.goto("/compose")
    click(page, "Recipes")
    look(page, "recipes")
    page.get_by_role("link", name="A job in a container").click()
    fill(page, {"Command": "echo mine"})
    expect(page.locator("#preview")).to_contain_text("echo mine")
    script = page.locator("#preview").text_content()

    page.reload()

    expect(page.locator("#preview")).to_contain_text("echo mine")
    assert page.locator("#preview").text_content() == script
    for fold in page.locator("#by-form details:not([open]) summary").all()[::-1]:
        fold.click()
    look(page, "composer-open")

    click(page, "Start over")
    page.get_by_label("Command", exact=True).fill("echo sent")
    page.keyboard.press("Control+Enter")
    expect(page.locator("#stdout")).to_have_text("sent")
    page.get_by_role("link", name="New job").click()
    expect(page.get_by_label("Command", exact=True)).to_have_value("")


def test_editing_and_downloading_the_script(on_slurm, open_page, look):
    page = open_page(on_slurm)
    page.goto("/compose")
    fill(page, {"Command": "echo one"})
    expect(page.locator("#preview")).to_contain_text("echo one")
    with page.expect_download() as download:
        click(page, "Download")
    assert download.value.path().read_text() == page.locator("#preview").text_content()

    click(page, "Edit the script")
    editor = page.get_by_role("textbox", name="Script")
    editor.fill(editor.input_value().replace("#SBATCH --job", "#SBATCH -t 2h --job") + "echo two\n")
    look(page, "script-mode")
    page.get_by_role("button", name="Write -t 02:00:00").click()
    expect(page.locator("#verdict")).to_contain_text("would accept")
    click(page, "Submit job")

    expect(page.locator("#stdout")).to_have_text("one\ntwo")


def test_importing_a_script(on_slurm, open_page, look):
    page = open_page(on_slurm)
    page.goto("/compose/import")
    script = b"#!/bin/bash\r\n#SBATCH -c 4 --mem=8G -G 2 --nice=5\r\n"
    script += b"module load gcc\r\nx\r\n#SBATCH -t 5\r\n"
    page.get_by_label("Or upload one").set_input_files(
        {"name": "a.sh", "mimeType": "text/plain", "buffer": script}
    )
    look(page, "import")
    click(page, "Fill the form from it")

    for label, value in {
        "CPUs": "4",
        "Memory": "8G",
        "How many GPUs": "2",
        "Modules": "gcc",
    }.items():
        expect(page.get_by_label(label, exact=True)).to_have_value(value)
    expect(page.locator("#imported")).to_contain_text("Line 5 of your script: sbatch ignores")
    look(page, "imported")
    page.goto("/clusters/hpc")
    look(page, "cluster")


def test_a_bsub_line_is_imported_and_run_on_lsf(on_lsf, open_page, look):
    page = open_page(on_lsf)
    page.goto("/compose/import")
    line = 'bsub -J "fit[1-2]" -n 4 -W 4:00 -R "rusage[mem=2G]" -gpu - echo "task \\$LSB_JOBINDEX"'
    page.get_by_label("Paste a script").fill(line)
    click(page, "Fill the form from it")

    expect(page.locator("#array-help")).to_have_text("In the job, $LSB_JOBINDEX.")
    expect(page.locator("#preview")).to_contain_text("#BSUB -W 4:00")
    look(page, "lsf-composer")
    click(page, "Submit job")
    expect(page.get_by_text("task 1").first).to_be_visible()


def test_a_refusal_stays_until_the_next_edit(on_box, box, open_page):
    page = open_page(on_box)
    page.goto("/compose")
    fill(page, {"Command": "echo hi"})
    box.go_down()
    with page.expect_navigation():
        click(page, "Submit job")
    page.wait_for_timeout(1000)  # Time for the slow checks, which ask for a new preview.
    expect(page.locator("#verdict")).to_contain_text("(connection refused)", timeout=1)

    fill(page, {"Command": "echo again"})
    expect(page.locator("#preview")).to_contain_text("echo again")
    expect(page.locator("#verdict")).not_to_contain_text("refused")


def test_three_clicks_and_a_command_lead_to_a_running_gpu_job(on_slurm, open_page):
    page = open_page(on_slurm)
    page.goto("/")
    click(page, "New job")
    expect(page.get_by_label("Command", exact=True)).to_be_focused()
    page.keyboard.type('echo "GPU $CUDA_VISIBLE_DEVICES"; sleep 5')
    page.get_by_role("radio", name="Any").click()
    click(page, "Submit job")
    expect(page.locator("#stdout")).to_contain_text(re.compile(r"GPU \d"))


def test_a_phone_shows_why_a_submission_was_refused(on_box, box, open_page):
    box.go_down()
    page = open_page(on_box, viewport={"width": 375, "height": 740})
    page.goto("/compose")
    fill(page, {"Command": "true"})
    click(page, "Submit job")

    expect(refusal := page.locator("#verdict .state-bad")).to_contain_text("Could not reach")
    expect(page.get_by_label("Command", exact=True)).to_be_focused()
    expect(refusal).to_be_in_viewport()
