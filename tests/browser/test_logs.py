import re

import pytest
from playwright.sync_api import expect
from sqlmodel import update

from app.jobs.models import Job
from app.web.assets import static_url
from tests.support.logs import PuppetJob, numbered
from tests.support.waiting import eventually

TRAINING = (
    "\x1b[1;34mwandb\x1b[0m: View run at https://wandb.example/lab/runs/3x9.\n"
    + "".join(
        f"\rEpoch {n}:  50%|█████     | 45/90\rEpoch {n}: 100%|██████████| 90/90 [00:41<00:00]\n"
        f"\x1b[32mINFO\x1b[0m \x1b[2mtrain.py:88\x1b[0m val_loss=\x1b[38;5;214m{1 / n:.4f}\x1b[0m\n"
        for n in range(1, 9)
    )
    + "\x1b]8;;https://docs.example/oom\x1b\\advice\x1b]8;;\x1b\\ \x1b[41;97m STOP \x1b[0m "
    + "\x1b]8;;javascript:alert(1)\x07<img src=x>\x1b]8;;\x07\n"
)
TRACEBACK = (
    'Traceback (most recent call last):\n  File "train.py", line 91, in <module>\n'
    "torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 2.00 GiB.\n"
)


@pytest.fixture
def puppet(local, home):
    with PuppetJob(local, home) as puppet:
        yield puppet


@pytest.fixture
def page(local, open_page):
    return open_page(local)


def rows(page):
    return page.locator("#stdout > div")


def line(page, number):
    return page.locator("#stdout").get_by_text(f"line {number} of the log", exact=True)


def log(page):
    return page.get_by_role("log", name="stdout")


def shown_numbers(page):
    """The lines in the page, which must follow each other with none lost or repeated."""
    numbers = [int(n) for n in re.findall(r"line (\d+)", page.locator("#stdout").text_content())]
    assert numbers == list(range(numbers[0], numbers[-1] + 1))
    return numbers


def test_it_shows_what_a_terminal_would(puppet, page, look):
    puppet.write(TRAINING)
    puppet.write(TRACEBACK, suffix=".err")
    page.goto(puppet.url)
    links = page.locator("#stdout a")
    expect(links).to_have_text(["https://wandb.example/lab/runs/3x9", "advice"])
    expect(links.last).to_have_attribute("href", "https://docs.example/oom")
    expect(rows(page).last).to_contain_text("<img src=x>")

    puppet.write("1/3\r2/3")
    expect(rows(page).last).to_have_text("2/3")
    puppet.write(b"\r3/3\ndone\r\n50% \xe2\x96[rank1] hello\n\x00\xff\n")
    expect(rows(page)).to_have_count(22)
    last = ["3/3\n", "done\n", "50% \ufffd[rank1] hello\n", "^@\ufffd\n"]
    assert rows(page).all_text_contents()[-4:] == last
    copied = "rows => (getSelection().selectAllChildren(rows), String(getSelection()))"
    assert "".join(last[:3]) in page.locator("#stdout").evaluate(copied)
    page.evaluate("getSelection().empty()")
    look(page, "log")

    page.locator("#stderr-card").get_by_role("button", name="First error").click()
    expect(page.locator("#stderr .marked")).to_contain_text("Traceback")
    page.get_by_label("Search stdout").fill("val_loss=0.1")
    expect(page.get_by_text("Match 1 of 3")).to_be_visible()
    page.emulate_media(color_scheme="dark")
    look(page, "log-searched")
    page.set_viewport_size({"width": 390, "height": 800})
    look(page, "log-phone")

    puppet.write("the second attempt\n", "wb")
    expect(rows(page)).to_have_text(["the second attempt"])
    expect(page.locator("#stdout-card").get_by_text("emptied and started again")).to_be_visible()


def test_it_opens_at_the_end_follows_and_scrolls_through_all_the_rest(puppet, page):
    puppet.write(numbered(50_000))
    page.goto(puppet.url)
    expect(line(page, 50_000)).to_be_in_viewport()
    expect(line(page, 50_000)).to_have_attribute("data-number", "50000")
    puppet.write(numbered(100, start=50_001))
    log(page).scroll_into_view_if_needed()
    expect(line(page, 50_100)).to_be_in_viewport()

    for _ in range(4):
        first = shown_numbers(page)[0]
        log(page).evaluate("log => log.scrollTop = 0")
        expect(line(page, first - 1)).to_have_attribute("data-number", str(first - 1))
        expect(line(page, first)).to_be_in_viewport()
    assert len(shown_numbers(page)) <= 2500

    # A reader is not moved by what is written, and can scroll down to it.
    puppet.write(numbered(100, start=50_101))
    expect(page.get_by_role("button", name="Follow the end")).to_be_visible()
    expect(line(page, first)).to_be_in_viewport()
    scroll_down = "log => log.scrollTop = log.scrollHeight"
    eventually(lambda: log(page).evaluate(scroll_down) and shown_numbers(page)[-1] == 50_200)

    log(page).press("g")
    expect(line(page, 1)).to_be_in_viewport()
    page.get_by_role("button", name="Follow the end").click()
    expect(line(page, 50_200)).to_be_in_viewport()
    puppet.write(numbered(200_000, start=50_201))
    expect(line(page, 250_200)).to_be_in_viewport()
    expect(line(page, 250_200)).to_have_attribute("data-number", "250200")
    assert len(shown_numbers(page)) <= 2500


def test_searching_the_whole_file_and_linking_to_a_line(puppet, page):
    puppet.write(numbered(20_000) + TRACEBACK + numbered(30_000, start=20_004))
    page.goto(puppet.url)
    marked, status = page.locator("#stdout .marked"), page.locator("#stdout-card .log-results")
    log(page).press("f")
    page.keyboard.press("e")
    expect(marked).to_have_attribute("data-number", "20001")
    expect(marked).to_be_in_viewport()

    page.keyboard.type("/00 of\n")
    expect(status).to_contain_text("Match 1 of 200+")
    expect(marked).to_have_text("line 100 of the log")
    page.keyboard.press("Enter")
    expect(marked).to_have_text("line 200 of the log")
    page.wait_for_function("() => CSS.highlights.get('log-match').size")
    page.keyboard.press("Shift+Enter")
    page.keyboard.press("Shift+Enter")
    expect(marked).to_have_text("line 50000 of the log")
    page.keyboard.press("Shift+Enter")
    expect(marked).to_have_text("line 49900 of the log")

    page.get_by_label("Search stdout").fill("line (")
    page.get_by_role("button", name="Regular expression").click()
    expect(status).to_contain_text("not a regular expression")
    page.get_by_label("Search stdout").fill(r"line 7{4}\b")
    expect(marked).to_have_text("line 7777 of the log")

    page.keyboard.press("Escape")
    line(page, 7780).click(position={"x": 20, "y": 8})
    page.reload()
    expect(marked).to_have_text("line 7780 of the log")
    expect(marked).to_be_in_viewport()


def test_lines_of_50_megabytes(puppet, page):
    puppet.write(b"before\n" + b"\r 50%|#####     |" * 3_000_000 + b"\r100%\n")
    page.goto(puppet.url)
    expect(rows(page)).to_have_text(["before", "100%"])

    puppet.write("█" * 17_000_000 + "\nafter\n")
    expect(rows(page).last).to_have_text("after")
    log(page).evaluate("log => log.scrollTop = 0")
    expect(rows(page).nth(10)).to_contain_text("██")
    assert set(page.locator("#stdout").text_content()) == set("█\nafter")
    log(page).press("g")
    expect(rows(page).nth(1)).to_have_text("100%")
    assert len(page.locator("#stdout").text_content()) < 300_000


def test_it_says_why_there_is_no_file_to_show(puppet, portal, page):
    page.goto(puppet.url)
    expect(page.locator("#stdout-card").get_by_text("Nothing written yet.")).to_be_visible()

    puppet.write(numbered(20_000))
    puppet.finish(keep=True)
    puppet.log.unlink()
    page.reload()
    expect(page.get_by_text("no longer on the cluster. This is the last 256 kB")).to_be_visible()
    expect(line(page, 20_000)).to_be_attached()
    log(page).press("g")
    expect(line(page, 8100)).to_be_attached()

    with portal.db.writing() as session:
        session.exec(update(Job).values(stdout=None, stderr=None))
    page.reload()
    expect(page.get_by_text("does not say where this job's log is")).to_be_visible()


@pytest.fixture
def with_terminal(page):
    """Runs a function of `rowsOf`, which gives the rows of a log that is written in pieces."""
    page.goto("/jobs")
    script = """async () => {
        const { Terminal } = await import("%s");
        const rowsOf = (pieces) => {
            const terminal = new Terminal({ start: 0 });
            return [...new Set(pieces.flatMap((piece) => terminal.write(piece)))];
        };
        return (%s)(rowsOf);
    }"""
    return lambda function: page.evaluate(script % (static_url("js/log-terminal.js"), function))


def test_the_terminal_on_real_progress_bars_and_on_noise(with_terminal):
    bars = {
        r"\router 0\n\rinner 1\x1b[A\n\rinner 2\x1b[A\router 1": ["outer 1", "inner 2"],  # tqdm
        r"1/9 [=>]\b\b\b\b\b\b\b\b\r9/9 [==]\n": ["9/9 [==]"],  # Keras
        r"\x1b[?25la 1\nb 1\r\x1b[2K\x1b[1A\x1b[2Ka 2\nb 2\x1b[?25h": ["a 2", "b 2"],  # Rich
        r"working\r\x1b[K\n\x1b]0;title\x07\x1b(Bok\r\r\n": ["", "ok"],
    }
    for data, shown in bars.items():
        texts = f"""rowsOf => rowsOf(["{data}"]).map(r => r.spans.map(s => s.bytes).join(""))"""
        assert with_terminal(texts) == shown

    failures = with_terminal(r"""rowsOf => {
        let seed = 1;
        const below = (limit) => (seed = (seed * 48271) % 2147483647) % limit;
        const words = ["a", "\n", "\r", "\b", "\x07", "\x1b", "[", "]8;;", "\\", "1", ";", "m", "A",
            "\x1b[", "\x1b[A", "\x1b[B", "\x1b[2K", "\x1b[38;5;9m", "\xe2\x96\x88", "\x88",
            "x".repeat(4093)];
        const failures = [];
        for (let round = 0; round < 1000; round++) {
            const log = Array.from({ length: 40 }, () => words[below(words.length)]).join("");
            const pieces = [];
            for (let at = 0; at < log.length; ) {
                pieces.push(log.slice(at, (at += 1 + below(log.startsWith("xxx", at) ? 2000 : 4))));
            }
            const rows = rowsOf([log]);
            const sound = rows.every((row, index) =>
                row.length < 4100 && (!index || rows[index - 1].start < row.start)
                && row.line === log.slice(0, row.start).split("\n").length - 1);
            if (!sound || JSON.stringify(rows) !== JSON.stringify(rowsOf(pieces))) {
                failures.push(log.replace(/x+/g, "x…"));
            }
        }
        return failures.slice(0, 3);
    }""")
    assert failures == []
