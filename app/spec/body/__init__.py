"""The body of a job's script: everything below the scheduler's directives."""

from dataclasses import replace

from app.spec.body import launching, setting_up, staging, supervising
from app.spec.body.dialect import Dialect, Paragraph
from app.spec.job import JobSpec
from app.spec.site import Target


def write_body(spec: JobSpec, target: Target, dialect: Dialect) -> str:
    if spec.warning and not dialect.requeue:  # The scheduler's check says so.
        once = spec.warning.model_copy(update={"requeues": 0})
        spec = spec.model_copy(update={"warning": once})
    if setting_up.makes_own_scratch(spec, target.profile) and dialect.on_each_task:
        # A site's task prolog may point $TMPDIR elsewhere again.
        keep = ' env TMPDIR="$TMPDIR"'
        dialect = replace(
            dialect,
            on_each_task=dialect.on_each_task + keep,
            on_each_node=dialect.on_each_node + keep,
        )
    work = [*staging.paragraphs(spec, dialect), *launching.paragraphs(spec, target, dialect)]
    if spec.warning_time:
        work = supervising.around(work, spec, dialect)
    return as_text([*setting_up.paragraphs(spec, target, dialect), *work])


def as_text(paragraphs: list[Paragraph]) -> str:
    return "\n\n".join("\n".join(lines) for lines in paragraphs if lines) + "\n"
