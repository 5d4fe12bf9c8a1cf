"""The body of a job's script: everything below the scheduler's directives."""

import re

from app.spec import container, shell
from app.spec.job import JobSpec
from app.spec.site import Profile


def write_body(spec: JobSpec, profile: Profile, run_id: str) -> str:
    """`run_id` is shell text that gives the scheduler's id for this job or task."""
    paragraphs = [
        _module_command(spec),
        ["set -eo pipefail"],
        _marks(spec, profile, run_id),
        _scratch(spec, profile),
        _environment(spec),
        *(container.paragraphs(spec, profile) if spec.container else [_command(spec)]),
    ]
    return "\n\n".join("\n".join(lines) for lines in paragraphs if lines) + "\n"


def _module_command(spec: JobSpec) -> list[str]:
    """Jobs inherit `module` from a login shell, but not from a plain `ssh host sbatch`."""
    if not spec.modules and not re.search(r"(?m)(^|[;&|(])\s*(module|ml)\s", spec.command):
        return []
    return ["# shellcheck source=/dev/null", "command -v module >/dev/null || source /etc/profile"]


def _command(spec: JobSpec) -> list[str]:
    # These would do away with the script's own exit trap, unless kept to a subshell.
    if re.search(r"(?m)(^|[;&|])\s*(exec|trap)\s", spec.command):
        return ["(", spec.command, ")"]
    return [spec.command]


def _marks(spec: JobSpec, profile: Profile, run_id: str) -> list[str]:
    marks = shell.path(f"{profile.folder}/marks")
    return [
        "# Tell Batchdeck when the job starts and how it ends.",
        f'mark() {{ touch {marks}/"{run_id}.$1" 2>/dev/null || true; }}',
        "trap 'mark \"exit.$?\"' EXIT",
        "mark start",
    ]


def _scratch(spec: JobSpec, profile: Profile) -> list[str]:
    if not (spec.scratch or (spec.container and spec.container.is_tarred)):
        return []
    if profile.scratch_variable == "TMPDIR":
        return []
    if profile.scratch_variable:
        return [f'export TMPDIR="${profile.scratch_variable}"']
    return [
        "# Local scratch, removed when the job ends.",
        "job_scratch=$(mktemp -d)",
        "readonly job_scratch",
        'export TMPDIR="$job_scratch"',
        'trap \'status=$?; rm -rf "$job_scratch" || true; mark "exit.$status"\' EXIT',
    ]


def _environment(spec: JobSpec) -> list[str]:
    lines = [f"module load {' '.join(spec.modules)}"] if spec.modules else []
    variables = {"PYTHONUNBUFFERED": "1", **spec.env}
    lines += [f"export {name}={shell.word(value)}" for name, value in variables.items()]
    if spec.workdir:
        lines.append(f"cd {shell.path(spec.workdir)}")
    return lines
