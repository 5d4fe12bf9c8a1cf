"""Running the work in the background, so that the script can act on signals while it runs.

Bash puts off a trap until its foreground command ends, and by then the scheduler has killed both.
USR1 is the warning before the time limit, TERM the scheduler ending the job, and USR2 the
portal's Cancel, which starts no clock.
"""

import re

from app.spec import shell
from app.spec.body.dialect import Dialect, Paragraph
from app.spec.job import JobSpec, Results

_SAVE = """\
# Links are made relative, and a copy takes the place of the last only once it is whole.
save() {
    find "$job_results" -lname "$job_results/*" -exec sh -c 'ln -sfnr "$(readlink "$1")" "$1"' - {} \\;
    rm -rf "$job_saved.part" "$job_saved.old"
    mkdir -p "$job_saved" || return
    cp -al "$job_saved" "$job_saved.part" 2>/dev/null
    cp -RuT --preserve=timestamps --remove-destination "$job_results" "$job_saved.part" || return
    mv "$job_saved" "$job_saved.old" && mv "$job_saved.part" "$job_saved" || return
    rm -rf "$job_saved.old"
    if [[ $(ls -A "$job_saved") ]]; then mark "${1:-copied}"; else mark empty; fi
}"""  # noqa: E501
_START = "set -m; main & job_pid=$!; set +em"


def around(work: list[Paragraph], spec: JobSpec, dialect: Dialect) -> list[Paragraph]:
    opening = ["trap '' USR1", "trap 'exit 143' TERM"]
    body = "\n\n".join("\n".join(map(shell.indented, lines)) for lines in [opening, *work] if lines)
    return [
        _results(spec, spec.results, dialect) if spec.results else [],
        ["main() {", body, "}"],
        [_SAVE] if spec.results else [],
        [
            "# Run main in a process group of its own, and stay awake for signals.",
            _START + ("x" if spec.debug else ""),
            "# shellcheck disable=SC2317,SC2329",
            *_signal(spec, dialect),
            *_traps(spec, dialect),
            'while kill -0 "$job_pid" 2>/dev/null; do wait "$job_pid"; done',
            'wait "$job_pid"; job_status=$?',
            'while [[ $job_stopping ]] && kill -0 -- "-$job_pid" 2>/dev/null; do sleep 0.2; done',
        ],
        _ending(spec, dialect),
    ]


def relay(spec: JobSpec) -> Paragraph:
    warn = "; ".join(['kill -USR1 -- "-$!"', *_warn_workers(spec, "$!")])
    return [
        "# The scheduler signals only a task's first process, so this one passes signals on.",
        "# shellcheck disable=SC2317,SC2329",
        "relay() {",
        '    set -m; "$@" & set +m',
        f"    trap '{warn}' USR1",
        """    trap 'kill -TERM -- "-$!"' TERM""",
        '    while kill -0 "$!" 2>/dev/null; do wait "$!"; done',
        '    wait "$!"',
        "}",
        "export -f relay",
    ]


def _warn_workers(spec: JobSpec, group: str) -> list[str]:
    """torchrun puts each worker in a session of its own, out of the group's reach."""
    command = f'pkill -USR1 -P "$(pgrep -d, -g "{group}" -f torchrun)" 2>/dev/null'
    return [command] if spec.launcher == "torchrun" else []


def is_supervised(script: str) -> bool:
    return f"\n{_START}" in script


def results_in(script: str) -> str | None:
    """The folder to which a script written here saves, if it still answers the portal's Cancel."""
    match = re.search(r"(?ms)^job_saved=(\S[^\n]*)/\"\$\{?[A-Z].*^trap 'job_cancelled=1; ", script)
    return match[1].strip("'\"").replace(":?}", "}") if match else None


def _results(spec: JobSpec, results: Results, dialect: Dialect) -> Paragraph:
    to = spec.from_workdir(results.to) if spec.snapshot else results.to
    lines = [
        "# Results are written to local scratch, and saved however the job ends.",
        f'job_results="${{TMPDIR:?}}/{results.folder}"',
        f'job_saved={shell.path(to.rstrip("/") or "/")}/"{dialect.run_id}/{results.folder}"',
        'mkdir -p "$job_results" "$job_saved"',
    ]
    if spec.warning and spec.warning.requeues:
        restore = 'cp -RT --preserve=timestamps "$job_saved" "$job_results"'
        lines.append(f"if (({dialect.restarts} > 0)); then {restore}; fi")
    return lines


def _signal(spec: JobSpec, dialect: Dialect) -> Paragraph:
    if not spec.runs_as_tasks:
        return ['signal() { kill "-$1" -- "-$job_pid" 2>/dev/null; }']
    # Sent TERM itself, srun would kill its tasks at once.
    return [f'signal() {{ kill "-$1" "$job_pid" 2>/dev/null; {dialect.signal_tasks}; }}']


def _traps(spec: JobSpec, dialect: Dialect) -> Paragraph:
    save = ["save"] if spec.results else []
    workers = [] if spec.runs_as_tasks else _warn_workers(spec, "$job_pid")
    warned = ["signal USR1", *workers, *save] if spec.warning else save
    lines = []
    if spec.warning and spec.warning.requeues:
        lines += [
            "# shellcheck disable=SC2317,SC2329",
            "time_is_up() {",
            f"    (({dialect.restarts} < {spec.warning.requeues})) || return",
            "    job_unfinished=1",
            f"    {{ sleep {spec.warning.before // 2}; signal TERM; }} &",
            "}",
        ]
        warned.insert(0, "time_is_up")
    stop = "; ".join(["job_stopping=1", "signal TERM", *save])
    lines += [f"trap '{'; '.join(warned)}' USR1", f"trap '{stop}' {dialect.stop_signals}"]
    return [*lines, f"trap 'job_cancelled=1; {stop}' USR2"] if spec.results else lines


def _ending(spec: JobSpec, dialect: Dialect) -> Paragraph:
    lines = []
    if spec.results:
        lines += [
            f"trap '' USR1 {dialect.stop_signals}; trap 'job_cancelled=1' USR2",
            'save saved || { echo "Results were not saved" >&2; ((job_status)) || job_status=74; }',
            f"if [[ $job_cancelled ]]; then {dialect.cancel}; fi",
        ]
    if spec.warning and spec.warning.requeues:
        unfinished = "[[ $job_unfinished && ! $job_stopping ]] && ((job_status))"
        lines.append(f"if {unfinished}; then {dialect.requeue}; fi")
    return [*lines, 'exit "$job_status"']
