"""Bringing inputs and a tarred container to the node's local scratch."""

from app.spec import shell
from app.spec.body.dialect import Dialect, Paragraph
from app.spec.job import Input, JobSpec


def paragraphs(spec: JobSpec, dialect: Dialect) -> list[Paragraph]:
    steps = [_bring(item) for item in spec.inputs]
    if spec.container and spec.container.is_tarred:
        steps += [
            'mkdir -p "$TMPDIR/container"',
            f'tar -xf {_local(spec.container.image)} -C "$TMPDIR/container"',
        ]
    if not steps:
        return []
    if not spec.may_span_nodes:
        return [["# Fill the node's local scratch.", *steps]]
    return [
        [
            "# Fill each node's local scratch.",
            "# shellcheck disable=SC2317,SC2329",
            "stage() {",
            *(f"    {step}" for step in ('mkdir -p "$TMPDIR"', *steps)),
            "}",
            "export -f stage",
            f"{dialect.on_each_node} bash -ec stage",
        ]
    ]


def _bring(item: Input) -> str:
    if not item.unpack:
        # With -H, a link to a data set brings the data and not the link.
        return f'cp -RH {shell.path(item.path.rstrip("/") or "/")} "$TMPDIR/"'
    if item.path.lower().endswith(".zip"):
        return f'unzip -qo {shell.path(item.path)} -d "$TMPDIR"'
    return f'tar -xf {_local(item.path)} -C "$TMPDIR"'


def _local(archive: str) -> str:
    # Tar takes what stands before a colon for a host to log in to.
    return shell.path(archive) + (" --force-local" if ":" in archive else "")
