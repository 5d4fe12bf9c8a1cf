"""The first part of a script: marks, modules, variables and the working directory."""

import re

from app.spec import shell
from app.spec.body import sampling, sweeping
from app.spec.body.dialect import Dialect, Paragraph
from app.spec.job import JobSpec
from app.spec.site import Profile, Target

SNAPSHOT_VARIABLE = "BATCHDECK_CODE"

_ENTER_COPY = f'cd "${{{SNAPSHOT_VARIABLE}:-.}}"'
_MARKS = "# Tell Batchdeck when the job starts and how it ends."
_SCRATCH = "# Local scratch, removed when the job ends."
_MODULE = "# shellcheck source=/dev/null\ncommand -v module >/dev/null || . /etc/profile"
_BORROWED = "# The command uses another scheduler's names for these."
_OURS = (_MARKS, _SCRATCH, _MODULE, _BORROWED, sampling.HEADING)


def paragraphs(spec: JobSpec, target: Target, dialect: Dialect) -> list[Paragraph]:
    profile = target.profile
    modules = list(spec.modules)
    packages = {module.partition("/")[0] for module in modules}
    if spec.container and profile.container_module and profile.container_module not in packages:
        modules.append(profile.container_module)
    variables = {"PYTHONUNBUFFERED": "1", **spec.env}
    return [
        _module_command(modules, spec.command),
        ["set -eo pipefail"],
        _marks(spec, profile, dialect),
        _scratch(spec, profile, dialect),
        _borrowed(spec, dialect),
        [
            *([f"module load {' '.join(modules)}"] if modules else []),
            *(f"export {name}={shell.word(value)}" for name, value in variables.items()),
        ],
        _secrets(spec, profile),
        sweeping.paragraph(spec.sweep, dialect) if spec.sweep else [],
        [*_working_directory(spec), *([] if spec.container else activation(spec, target))],
        sampling.paragraph(profile, dialect) if spec.gpus else [],
        _debugging(spec, dialect),
    ]


def activation(spec: JobSpec, target: Target) -> Paragraph:
    lines = []
    if spec.conda:
        root = spec.conda.root or (None if spec.container else target.inventory.conda_root)
        if root:
            lines += _source(f"{root.rstrip('/')}/etc/profile.d/conda.sh")
        else:
            lines.append('eval "$("${CONDA_EXE:-conda}" shell.bash hook)"')
        lines.append(f"conda activate {shell.path(spec.conda.env)}")
    if spec.venv:
        lines += _source(activation_script(spec.venv))
    return lines


def activation_script(venv: str) -> str:
    return re.sub(r"(/bin(/activate|/python3?)?)?/*$", "", venv) + "/bin/activate"


def makes_own_scratch(spec: JobSpec, profile: Profile) -> bool:
    return spec.uses_scratch and not profile.scratch_variable


def without_our_own(script: str) -> str:
    """A script written here, less the paragraphs that writing it again would put back."""
    if _MARKS not in script:
        return script
    ours = rf"(?:{'|'.join(map(re.escape, _OURS))})\n(?:.+\n)*"
    return re.sub(rf"(?m)^(?:{ours}|export PYTHONUNBUFFERED=1\n)", "", script)


def runs_from_copy(script: str) -> bool:
    return f"\n{_ENTER_COPY}\n" in script


def secrets_in(script: str) -> list[str]:
    """The secrets that a script written here reads, even after it has been edited."""
    return re.findall(r"(?m)^(\w+)=\$\(cat .*/secrets[\"']?/\1\)$", script)


def _source(path: str) -> Paragraph:
    return ["# shellcheck source=/dev/null", f". {shell.path(path)}"]


def _module_command(modules: list[str], command: str) -> Paragraph:
    """Jobs inherit `module` from a login shell, but not from a plain `ssh host sbatch`."""
    if not modules and not re.search(r"(?m)(^|[;&|(])[ \t]*(module|ml)\s", command):
        return []
    return [_MODULE]


def _marks(spec: JobSpec, profile: Profile, dialect: Dialect) -> Paragraph:
    marks = shell.path(f"{profile.folder}/marks")
    return [
        _MARKS,
        f'mark() {{ touch {marks}/"{dialect.run_id}.$1" 2>/dev/null || true; }}',
        "trap 'mark \"exit.$?\"' EXIT",
        *([f"trap '{dialect.cancel}' USR2"] if spec.results else []),
        "mark start",
    ]


def _scratch(spec: JobSpec, profile: Profile, dialect: Dialect) -> Paragraph:
    if not spec.uses_scratch or profile.scratch_variable == "TMPDIR":
        return []
    if profile.scratch_variable:
        return [f'export TMPDIR="${profile.scratch_variable}"']
    remove = f'{dialect.on_each_node if spec.may_span_nodes else ""} rm -rf "$job_scratch"'.strip()
    return [
        _SCRATCH,
        "job_scratch=$(mktemp -d)",
        "readonly job_scratch",
        'export TMPDIR="$job_scratch"',
        f"trap 'mark \"exit.$?\"; {remove} || true' EXIT",
    ]


def _borrowed(spec: JobSpec, dialect: Dialect) -> Paragraph:
    text = f"{spec.command} {spec.model_dump(exclude={'command', 'sweep'})}"
    lines = [f'export {name}="{value}"' for name, value in dialect.borrowed.items() if name in text]
    return [_BORROWED, *lines] if lines else []


def _secrets(spec: JobSpec, profile: Profile) -> Paragraph:
    if not spec.secrets:
        return []
    folder = shell.path(f"{profile.folder}/secrets")
    return [
        "# Batchdeck leaves your secrets in files that only you can read.",
        *(f"{name}=$(cat {folder}/{name})" for name in spec.secrets),
        f"export {' '.join(spec.secrets)}",
    ]


def _working_directory(spec: JobSpec) -> Paragraph:
    if not spec.workdir:
        return []
    if not spec.snapshot:
        return [f"cd {shell.path(spec.workdir)}"]
    return [
        "# Run from the copy that Batchdeck took at submission, if it submitted this.",
        f"cd {shell.path(spec.workdir)}",
        _ENTER_COPY,
    ]


def _debugging(spec: JobSpec, dialect: Dialect) -> Paragraph:
    if not spec.debug:
        return []
    return [
        "# Show what the job was given, then trace every command.",
        f"{dialect.allocation} || true",
        *(["nvidia-smi || true"] if spec.gpus else []),
        'df -h "${TMPDIR:-/tmp}" . || true',
        "set -x",
    ]
