"""The week that has ended, in a few lines for each supervisor."""

from collections.abc import Iterator

from sqlmodel import Session

from app.accounts import groups, people
from app.notifications import outbox
from app.usage import wording
from app.usage.figures import MEASURES
from app.usage.gaps import gaps_in
from app.usage.periods import Period
from app.usage.reports import Report, report
from app.usage.scopes import Dimension, scope_for
from app.usage.waste import waste_in

SENT_AFTER = 7 * 3600  # On Monday morning, when Sunday night's jobs have long been fetched.
MOST_NAMED = 5


def post_all(session: Session, week: Period) -> None:
    """Each supervisor gets it once, however often this is called."""
    for group in people.all_groups(session):
        for leader in groups.leaders_of(session, group.id):
            made = report(session, scope_for(session, leader, week.now, group.name), week)
            if made.total or made.before:
                outbox.post(
                    session,
                    leader.id,
                    outbox.Event.DIGEST,
                    key=f"digest:{group.id}:{week.first_day}",
                    title=f"Usage of {group.name}, {week}",
                    body="\n".join(_lines(session, made)),
                    path=wording.address("/usage", {"group": group.name, **week.bounds}),
                )


def _lines(session: Session, made: Report) -> Iterator[str]:
    gaps, number = gaps_in(session, made.scope, made.period), wording.number
    for measure in (MEASURES[name] for name in ("gpu", "cpu", "ram", "jobs", "failed")):
        now, before = (getattr(figures, measure.figure) for figures in (made.total, made.before))
        change = not gaps.before_is_partial and wording.change(now, before)
        comparison = f" ({change} on the week before)" if change else ""
        yield f"{measure.label}: {number(now)}{comparison}"

    if users := [line for line in made.lines(Dimension.MEMBER) if line.figures.gpu][:MOST_NAMED]:
        named = ", ".join(f"{line.key} {number(line.figures.gpu_hours)}" for line in users)
        yield f"\nMost GPU-hours: {named}"
    waste = waste_in(made)
    for work, lost in waste.idle_gpus[:1]:
        yield f"Most idle GPU-hours: {wording.work(work)}, {number(lost.idle_gpu_hours)}"
    for work, lost in waste.spare_memory[:1]:
        yield f"Most unused GiB-hours: {wording.work(work)}, {number(lost.spare_ram_gib_hours)}"
    for work, lost in waste.failures[:1]:
        yield f"Costliest failures: {wording.work(work)}, {lost.failed:,} runs"
    if missing := dict.fromkeys(gap.who for gap in gaps.found):
        yield f"\nRecords are missing or stale for: {', '.join(missing)}"
