"""How long the portal takes to start, and the memory that it then rests at."""

import time

from benchmarks.timing import Amount, Figure


def measure(member, slurm):
    portal, seconds = member.portal, []
    for _ in range(5):
        portal.stop()
        began = time.perf_counter()
        portal.start()
        seconds.append(time.perf_counter() - began)
    yield Figure("Start, to the first answer", seconds, median_under=2000)

    member.pages.get("/").raise_for_status()
    time.sleep(3)
    yield Amount("Memory at rest, with one link open", portal.memory() / 1e6, "MB", under=130)
