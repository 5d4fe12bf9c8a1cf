"""The part of a script that runs the command inside a container."""

from app.spec import shell
from app.spec.job import Container, JobSpec
from app.spec.site import Profile

_BASH_OR_SH = (
    """sh -c 'command -v bash >/dev/null && exec bash -eo pipefail -c "$1"; exec sh -ec "$1"'"""
)


def paragraphs(spec: JobSpec, profile: Profile) -> list[list[str]]:
    assert spec.container
    options = ["--nv"] if spec.gpus else []
    if spec.scratch or spec.container.is_tarred:
        options.append('--bind "$TMPDIR"')
    image = '"$image"' if spec.container.is_tarred else shell.path(spec.container.image)
    start = " ".join([profile.container_runtime, "exec", *options, image])
    return [
        _unpack(spec.container),
        [f"commands=$(cat {shell.here_document(spec.command, 'COMMANDS')}", ")"],
        [
            "# Every line runs inside the container, in bash if it has one.",
            "# shellcheck disable=SC2016",
            f"{start} \\",
            f'    {_BASH_OR_SH} job "$commands"',
        ],
    ]


def _unpack(container: Container) -> list[str]:
    if not container.is_tarred:
        return []
    return [
        "# Unpack the container to local scratch. It is the archive's only entry, or all of it.",
        'image="$TMPDIR/container"',
        'mkdir "$image"',
        f'tar -xf {shell.path(container.image)} -C "$image"',
        'entries=("$image"/*)',
        "if ((${#entries[@]} == 1)); then image=${entries[0]}; fi",
    ]
