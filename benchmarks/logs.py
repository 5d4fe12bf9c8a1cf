"""Logs that are huge, watched by many, or written very fast."""

import asyncio
import json
import shlex
import shutil
import subprocess
import time
from base64 import b64decode
from contextlib import contextmanager

from playwright.sync_api import sync_playwright

from app.accounts.access import COOKIE
from benchmarks.timing import Figure, timed

FOLDER = "batchdeck-benchmark"
LINE = "2027-01-04 12:00:00 INFO epoch 12 step 48200 loss=0.3172 lr=3.0e-04 samples/s=1841.2"
LOGS, VIEWERS = 50, 200

# Ten lines a second to each log, each the time of its writing, at no poller's rhythm.
CHATTER = f"""
import random, time
logs = [open("{FOLDER}/%d.log" % task, "a", 1) for task in range({LOGS})]
for _ in range({LOGS} * 100):
    print(time.time(), file=random.choice(logs))
    time.sleep(0.1 / {LOGS})
"""
FLOOD = f"""
import time
lines, started = b"{LINE}\\n" * (200_000 // {len(LINE) + 1}), time.time()
with open("{FOLDER}/0.log", "ab", 0) as log:
    for hundredths in range(1500):
        log.write(lines)
        time.sleep(max(started + hundredths / 100 - time.time(), 0))
"""

NOTE_FIRST_LINE = """
window.firstLine = new Promise((resolve) => new MutationObserver(() => {
  if (!document.querySelector("#stdout > div")) return;
  requestAnimationFrame(() => setTimeout(() => resolve(performance.now())));
}).observe(document, { childList: true, subtree: true }));
"""
# How long a key press would wait: the lateness of a timer.
DELAYS = """async (seconds) => {
  const delays = [];
  for (const end = performance.now() + seconds * 1000; performance.now() < end; ) {
    const due = performance.now() + 10;
    await new Promise((resolve) => setTimeout(resolve, 10));
    delays.push(Math.max(performance.now() - due, 0) / 1000);
  }
  return delays;
}"""


def measure(member, slurm):
    user = member.connection()["username"]
    # The array never starts. Its logs are written from a shell, so it needs no 50 free cores.
    options = f"--array=0-{LOGS - 1} --begin=now+1day --output={FOLDER}/%a.log"
    slurm.run(user, f"mkdir -p {FOLDER}")
    job = member.submit(script=f"#!/bin/bash\n#SBATCH {options}\ntrue\n")
    url = f"/jobs/{job['id']}"

    def writing(program):
        return subprocess.Popen([*slurm.ssh_command(user), f"python3 -c {shlex.quote(program)}"])

    try:
        delays = asyncio.run(_watch_together(member, url, lambda: writing(CHATTER)))
        yield Figure(f"Log line to {VIEWERS} viewers of {LOGS} logs", delays, p95_under=100)

        for task, size in ((1, "2K"), (2, "2G")):
            slurm.run(user, f"yes '{LINE}' | head -c {size} > {FOLDER}/{task}.log")
        with tab(member) as page:
            yield from _opening(member, page, url)
            page.goto(url)
            with writing(FLOOD):
                yield _flood(member, page)
        yield _searching(member, url, lambda command: slurm.run(user, command, check=False))
    finally:
        member.cancel(job)
        slurm.run(user, f"rm -r {FOLDER}")


async def _watch_together(member, url, start_writer):
    """The viewers are bare sockets, since this machine's cores are the portal's too."""
    delays, opened = [], asyncio.Barrier(VIEWERS + 1)

    async def view(task):
        reader, writer = await asyncio.open_connection("127.0.0.1", member.portal.settings.port)
        request = f"GET {url}/events?task={task} HTTP/1.1\r\nHost: portal\r\n"
        writer.write(f"{request}Cookie: {COOKIE}={member.cookie}\r\n\r\n".encode())
        try:
            await reader.readuntil(b"event: log\n")
            await opened.wait()
            while line := await reader.readline():
                if line.startswith(b"data: {"):
                    written = b64decode(json.loads(line[6:])["data"]).split()
                    delays.extend(time.time() - float(moment) for moment in written)
        finally:
            writer.close()

    async with asyncio.TaskGroup() as group:
        viewers = [group.create_task(view(number % LOGS)) for number in range(VIEWERS)]
        await opened.wait()
        await asyncio.to_thread(start_writer().wait)
        await asyncio.sleep(1)
        for viewer in viewers:
            viewer.cancel()
    assert len(delays) == VIEWERS * 100, "lines were lost or repeated"
    return delays


@contextmanager
def tab(member):
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        context = browser.new_context(base_url=member.portal.url)
        context.add_cookies([{"name": COOKIE, "value": member.cookie, "url": member.portal.url}])
        context.add_init_script(NOTE_FIRST_LINE)
        yield context.new_page()


def _opening(member, page, url):
    def in_browser(task):
        page.goto(f"{url}?task={task}")
        return page.evaluate("firstLine") / 1000

    def over_http(task):
        started = time.perf_counter()
        with member.pages.stream("GET", f"{url}/events?task={task}") as response:
            next(line for line in response.iter_lines() if line.startswith("data: {"))
            return time.perf_counter() - started

    for open_log, where in ((over_http, "first event"), (in_browser, "in Chromium")):
        _, *pairs = [(open_log(1), open_log(2)) for _ in range(21)]
        small, huge = map(list, zip(*pairs, strict=True))
        yield Figure(f"Open a 2 GB log, {where}", huge, "a 2 kB log", small, times_faster=0.5)


def _flood(member, page):
    before = member.portal.memory()
    delays = page.evaluate(DELAYS, 14)
    assert LINE in page.locator("#stdout").text_content()
    growth = f"portal's memory {(member.portal.memory() - before) / 2**20:+.1f} MiB"
    return Figure(f"Tab's delay at 20 MB/s ({growth})", delays)


def _searching(member, url, run):
    def search():
        query = {"task": 2, "q": "cuda error", "offset": 0}
        while query["offset"] is not None:
            query["offset"] = member.api.get(f"{url}/log/search", params=query).json()["next"]

    grep = timed(lambda: run(f"grep -ic 'cuda error' {FOLDER}/2.log"), 2)
    return Figure("Search a 2 GB log", timed(search, 2), "`ssh host grep -i`", grep)
