"""The scripts of sessions: jobs that hold a shell, or run JupyterLab, until they are ended.

Each keeps a private folder, sessions/ID in Batchdeck's own, through which the portal finds it.
"""

from collections.abc import Sequence

from app.schedulers.base import Scheduler
from app.spec import shell
from app.spec.body import as_text, launching, setting_up, staging
from app.spec.body.dialect import Paragraph
from app.spec.job import Bind, JobSpec
from app.spec.site import Target

SESSIONS = "sessions"

# Nobody should have to know tmux. It skips output that scrolls by fast, so the wheel moves through
# its history and not the browser's. There, Ctrl-C only ends a selection, and typing returns.
_TMUX_SETTINGS = r"""set -g status off
set -g prefix None
set -s escape-time 0
set -g default-terminal screen-256color
set -ga terminal-overrides ',*:Tc'
set -g history-limit 20000
set -g mouse on
set -g mode-keys emacs
%if #{>=:#{version},3.2}
unbind -n MouseDown3Pane
unbind -a -T copy-mode
bind -T copy-mode WheelUpPane send -X -N 3 scroll-up
bind -T copy-mode WheelDownPane send -X -N 3 scroll-down
bind -T copy-mode MouseDown1Pane if -F '#{scroll_position}' 'send -X clear-selection' 'send -X cancel'
bind -T copy-mode MouseDrag1Pane send -X begin-selection
bind -T copy-mode MouseDragEnd1Pane send -X copy-selection-no-clear
bind -T copy-mode C-c send -X cancel
bind -T copy-mode Any if -F '#{mouse_x}' '' 'send -X cancel; send'
%endif"""  # noqa: E501

_PRINT_ENVIRONMENT = r"""(unset TERM; export -p; export -pf; printf 'cd %q\n' "$PWD")"""

_FIND_TMUX = """\
job_socket=$(mktemp -d /tmp/batchdeck-XXXXXX)
job_tmux=("$(command -v tmux || echo false)" -u -S "$job_socket/tmux" -f "$job_session/tmux.conf")"""  # noqa: E501
_STOP_TMUX = ('"${job_tmux[@]}" kill-server 2>/dev/null || true', 'rm -rf "$job_socket"')

_HOLD = """\
bash "$job_session/enter" </dev/null  # A container that cannot start fails the job here.
# tmux keeps the first shell alive between connections. Leaving that shell ends the job.
if "${job_tmux[@]}" new-session -d "bash $(printf %q "$job_session")/enter"; then
    printf '%q ' exec "${job_tmux[@]}" attach -d >"$job_session/first"
    while "${job_tmux[@]}" has-session 2>/dev/null; do sleep 1; done
else
    echo "Without tmux on this node, a shell lasts only as long as the portal's connection."
    ln -s enter "$job_session/first"
    while true; do sleep 1; done
fi"""

_IN_CONTAINER = r"""export PS1='container:\w\$ ' PROMPT_COMMAND=
command -v bash >/dev/null || exec sh -i
exec bash --norc -i"""

_ENTER = (
    'test -s "$0/first" || echo "Setting up the environment..."; '
    'until test -s "$0/first"; do sleep 0.2; done; exec bash "$0/$1"'
)

_JUPYTER = """\
import sys
sys.path = [path for path in sys.path if path]  # Not the working directory's random.py.
import os, random, secrets
from jupyterlab.labapp import LabApp

# Jupyter notes its port and token in this folder.
os.environ["JUPYTER_RUNTIME_DIR"], base_url, address = sys.argv[1:]
# As an option, the token overrides any configuration file. Given here, `ps` does not show it.
token = secrets.token_hex(24)
LabApp.launch_instance([
    f"--IdentityProvider.token={token}", f"--ServerApp.token={token}",
    f"--ip={address}", f"--port={random.randrange(20000, 32000)}", "--port-retries=50",
    f"--ServerApp.base_url={base_url}", "--ServerApp.allow_remote_access=True",
    "--ServerApp.certfile=", "--ServerApp.keyfile=", "--no-browser", "--allow-root",
])"""


def shell_command(spec: JobSpec, target: Target) -> str:
    if spec.container:
        start = _IN_CONTAINER
    else:
        # Many a .bashrc activates conda's base, so the chosen environment comes again after it.
        lines = ["[[ ! -r ~/.bashrc ]] || . ~/.bashrc", *setting_up.activation(spec, target)]
        start_up = shell.here_document("\n".join(lines), "BASHRC")
        start = f"bash --rcfile <(cat {start_up}\n) -i"
    return f"test -t 0 || exit 0\n{start}"


def shell_script(spec: JobSpec, target: Target, scheduler: Scheduler) -> str:
    """A composed job's script, except that its command is saved for terminals to run."""
    launch = launching.paragraphs(spec, target, scheduler.dialect(spec))
    enter = shell.here_document(as_text([["unset TMUX TMUX_PANE"], *launch]).rstrip(), "ENTER")
    work = [
        [
            _FIND_TMUX,
            f'cat >"$job_session/tmux.conf" {shell.here_document(_TMUX_SETTINGS, "TMUX")}',
        ],
        [
            "# Each terminal runs the file `enter`, which gives it all that was set up above.",
            f'{_PRINT_ENVIRONMENT} >"$job_session/enter"',
            f'cat >>"$job_session/enter" {enter}',
        ],
        [_HOLD],
    ]
    return _script(spec, target, scheduler, work, _STOP_TMUX)


def enter_shell(target: Target, scheduler_id: str, *, first: bool) -> list[str]:
    """What a terminal runs on the session's node."""
    folder = target.folder(SESSIONS, scheduler_id)
    return ["bash", "-c", _ENTER, folder, "first" if first else "enter"]


def jupyter_command(spec: JobSpec, scheduler: Scheduler, cluster: str) -> str:
    run_id = scheduler.dialect(spec).run_id
    # A node has to be reached from the login node. A lone machine need not listen to anyone.
    address = '"$(uname -n)"' if scheduler.vocabulary else "127.0.0.1"
    arguments = f'"$job_session" "/{cluster}/{run_id}/" {address}'
    return f"python3 - {arguments} {shell.here_document(_JUPYTER, 'PYTHON')}"


def jupyter_script(spec: JobSpec, target: Target, scheduler: Scheduler) -> str:
    if container := spec.container:
        binds = [*container.binds, Bind(source=f"{target.profile.folder}/{SESSIONS}")]
        spec = spec.model_copy(update={"container": container.model_copy(update={"binds": binds})})
    launch = launching.paragraphs(spec, target, scheduler.dialect(spec))
    work = [
        "# In the background, since bash puts off a trap until its foreground command ends.",
        "export job_session",
        "set -m; (",
        as_text(launch).rstrip(),
        ") & set +m",
        'wait "$!"',
    ]
    return _script(spec, target, scheduler, [work], ['kill -- "-$!" 2>/dev/null || true'])


def _script(
    spec: JobSpec,
    target: Target,
    scheduler: Scheduler,
    work: list[Paragraph],
    on_leaving: Sequence[str] = (),
) -> str:
    dialect, sessions = scheduler.dialect(spec), shell.path(f"{target.profile.folder}/{SESSIONS}")
    own_folder = [
        "# A private folder, removed however the session ends.",
        f'job_session={sessions}/"{dialect.run_id}"',
        'rm -rf "$job_session"',
        '(umask 077; mkdir -p "$job_session")',
        "leave() {",
        *(f"    {line}" for line in (*on_leaving, 'rm -rf "$job_session"')),
        "}",
        "trap leave ERR",
        f"trap 'leave; exit 143' {dialect.stop_signals}",
    ]
    header = ["#!/bin/bash", *scheduler.directives(spec, target)]
    setting = [*setting_up.paragraphs(spec, target, dialect), *staging.paragraphs(spec, dialect)]
    return as_text([header, *setting, own_folder, *work, ["leave"]])
