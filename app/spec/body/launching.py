"""Starting the command: plainly, on each task or node, or inside a container."""

import re

from app.spec import shell
from app.spec.body import supervising
from app.spec.body.dialect import Dialect, Paragraph
from app.spec.body.setting_up import activation
from app.spec.job import Bind, Container, JobSpec
from app.spec.site import Target

# The start of a line that runs a Python program, up to the program itself.
PYTHON_LINE = re.compile(
    r"(?m)^(?<!\\\n)([ \t]*)(?:(?:python[\d.]*(?: -u)?|torchrun)[ \t]+(?!-c )|(?=[\w./~$-]+\.py\b))"
)
TASK_STARTER = re.compile(r"\b(srun|mpirun|mpiexec|blaunch|jsrun)\b")

_BASH_OR_SH = (
    """sh -c 'command -v bash >/dev/null && exec bash -eo pipefail -c "$1"; exec sh -ec "$1"' job"""
)
# Bound but not listening: no other job is given the port, and torchrun can still take it.
_RESERVE_PORT = """\
read -r job_port < <(python3 -c '
import signal, socket
held = socket.socket()
held.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
held.bind(("", 0))
print(held.getsockname()[1], flush=True)
signal.pause()')"""


def paragraphs(spec: JobSpec, target: Target, dialect: Dialect) -> list[Paragraph]:
    several_nodes = spec.launcher == "torchrun" and spec.runs_as_tasks
    each = dialect.on_each_node if several_nodes else dialect.on_each_task
    spread = each if spec.runs_as_tasks else ""
    command = _command(spec, several_nodes)
    before = [_rendezvous(dialect)] if several_nodes else []

    if not spec.container and not spread:
        # These would do away with the script's own exit trap, unless kept to a subshell.
        if re.search(r"(?m)(^|[;&|])[ \t]*(exec|trap)\s", command) and not spec.warning_time:
            return [["(", shell.indented(command), ")"]]
        return [[command]]
    needs_no_shell = re.fullmatch(r"[\w./-]+( [\w./=:,-]+)*", command)
    if needs_no_shell and not spec.container and not spec.warning_time:
        return [[f"{spread} {command}"]]

    lines = [
        # Apptainer and srun undo what the outer script ignores.
        *(["trap '' USR1"] if spec.warning else []),
        *(["trap 'exit 143' TERM"] if spec.warning_time else []),
        *(activation(spec, target) if spec.container else []),
        *(["set -x"] if spec.debug else []),
        command,
    ]
    document = shell.here_document("\n".join(lines), "COMMANDS")
    before.append([f"job_commands=$(cat {document}\n)"])
    if spread and spec.warning_time:
        before.append(supervising.relay(spec))
        spread += """ bash -c 'relay "$@"' relay"""
    if not spec.container:
        return [*before, [f'{spread} bash -eo pipefail -c "$job_commands"']]
    return [*before, *_in_container(spec, spec.container, target, spread)]


def _command(spec: JobSpec, several_nodes: bool) -> str:
    if spec.launcher == "matlab":
        return _matlab(spec)
    if spec.launcher != "torchrun" or not (lines := list(PYTHON_LINE.finditer(spec.command))):
        return spec.command
    # Port 0 lets the system pick a free one.
    meeting = '"$job_endpoint" --rdzv_id="$job_run"' if several_nodes else "localhost:0"
    start = (
        f"torchrun --nnodes={spec.nodes or 1} --nproc_per_node={spec.gpus_on_a_node or 1} \\\n"
        f"    --rdzv_backend=c10d --rdzv_endpoint={meeting} \\\n    "
    )
    return spec.command[: lines[-1].end(1)] + start + spec.command[lines[-1].end() :]


def _matlab(spec: JobSpec) -> str:
    start = "matlab -nodisplay" + (" -singleCompThread" if (spec.cpus or 1) == 1 else "")
    if "\n" not in spec.command:
        is_file_name = re.fullmatch(r"\w+\.m", spec.command)  # MATLAB wants it without the .m.
        return f"{start} -batch {shell.word(spec.command[:-2] if is_file_name else spec.command)}"
    code = shell.here_document(spec.command, "MATLAB")
    return f"job_matlab=$(cat {code}\n) {start} -batch \"eval(getenv('job_matlab'))\""


def _rendezvous(dialect: Dialect) -> Paragraph:
    return [
        "# The nodes meet on this one, at a free port that stays reserved for this job.",
        _RESERVE_PORT,
        'job_endpoint="$(hostname):$job_port"',
        f'export job_endpoint job_run="{dialect.run_id}"',
    ]


def _in_container(
    spec: JobSpec, container: Container, target: Target, spread: str
) -> list[Paragraph]:
    programs = target.inventory.programs
    only_old_name = "singularity" in programs and "apptainer" not in programs
    runtime = container.runtime or ("singularity" if only_old_name else "apptainer")

    preparation = []
    for bind in container.binds:
        if not bind.read_only:
            source = shell.path(bind.source)
            preparation.append(f"test -e {source} || mkdir -p {source}")
    if container.is_remote and (cache := target.profile.container_cache):
        preparation.append(f"export {runtime.upper()}_CACHEDIR={shell.path(cache)}")
    if container.is_tarred:
        preparation += [
            "# The image is the archive's only entry, or else all of it.",
            'job_image=("$TMPDIR"/container/*)',
            '((${#job_image[@]} == 1)) || job_image=("$TMPDIR/container")',
        ]

    words = [
        f"{spread} {runtime} exec".strip() + (" --nv" if spec.gpus else ""),
        *(['--bind "$TMPDIR"'] if spec.uses_scratch else []),
        *(f"--bind {_bind(bind)}" for bind in container.binds),
        '"${job_image[0]}"' if container.is_tarred else shell.path(container.image),
        f'{_BASH_OR_SH} "$job_commands"',
    ]
    comments = [
        "# Every line runs inside the container, in bash if it has one.",
        "# shellcheck disable=SC2016",
    ]
    return [preparation, [*comments, " \\\n    ".join(words)]]


def _bind(bind: Bind) -> str:
    source = re.sub(r"^~(?=/|$)", "$HOME", bind.source)
    parts = [source, re.sub(r"^~(?=/|$)", "$HOME", bind.target or source)]
    return shell.path(":".join([*parts, "ro"] if bind.read_only else parts))
