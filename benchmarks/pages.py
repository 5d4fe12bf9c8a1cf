"""Every page and listing call, in a usual lab and in one ten times its size."""

import re
from functools import partial

from benchmarks.timing import Amount, Figure, timed
from tests.support.lab import Lab

USUAL = {"members": 10, "jobs": 2000, "each": 8}
SLOWEST_SHOWN = 3
LONGEST_MS = 30


def measure(member, slurm):
    lab = Lab(member.portal)
    lab.head.connect_to_real("hpc", slurm, "bob")
    try:
        lab.grow(**USUAL)
        yield from _everything(lab, "usual lab")
        yield _first_visit(lab.head.pages, "/")
        yield _first_visit(lab.head.pages, "/compose")
        yield Amount("Memory after all of these", member.portal.memory() / 1e6, "MB")
        lab.grow(members=9 * USUAL["members"], jobs=0, each=10 * USUAL["each"])
        for _ in range(9):  # In parts, so that the portal is never locked out for long.
            lab.add_history(USUAL["jobs"])
        yield from _everything(lab, "tenfold lab")
    finally:
        slurm.run("bob", "scancel --me")


def _everything(lab, size):
    lab.head.api.post("/usage/refresh").raise_for_status()  # Waits until all has been counted.
    for kind, client, paths in (
        ("pages", lab.head.pages, lab.pages()),
        ("API calls", lab.head.api, lab.calls()),
    ):
        figures = [_figure(client, path) for path in paths]
        yield Figure(f"All {len(paths)} {kind}, {size}", [s for f in figures for s in f.seconds])
        for rank, figure in enumerate(sorted(figures, key=lambda figure: -figure.p95)):
            if rank < SLOWEST_SHOWN or figure.p95 >= LONGEST_MS:
                yield figure


def _figure(client, path):
    seconds = timed(partial(_get, client, path), 40)
    return Figure(f"· `{re.sub(r'[0-9]+', 'N', path)}`", seconds, p95_under=LONGEST_MS)


def _get(client, path):
    client.get(path).raise_for_status()


def _first_visit(client, path):
    """All that the page links to, and that its scripts import, as it crosses the network."""
    sizes, waiting = {}, [client.base_url.join(path)]
    while waiting:
        if (url := waiting.pop()) not in sizes:
            reply = client.get(url).raise_for_status()
            sizes[url] = reply.num_bytes_downloaded
            links = re.findall(r'(?:href|src)="(/static/[^"]+)"|"(\.\.?/[^"]+\.m?js)"', reply.text)
            waiting += [url.join("".join(link)) for link in links]
    work = f"First visit to `{path}`, {len(sizes)} files"
    return Amount(work, sum(sizes.values()) / 1000, "kB", under=200)
