"""Names for jobs that were given none."""

import re
from itertools import dropwhile

# Words that often begin a command, and say nothing of what it does.
_SHELL_WORDS = ("for", "while", "until", "if", "case", "set", "cd", "export", "source")
_PREPARING = {
    *_SHELL_WORDS,
    *("fi", "done", "esac", "elif", "function", "exit", "wait", "trap", "unset", "eval", "."),
    *("module", "ml", "conda", "mamba", "ulimit", "umask", "mkdir", "cp", "rm", "tar", "rsync"),
    *("echo", "printf", "date", "hostname", "pwd", "env", "which", "nvidia-smi", "scontrol"),
}
# What may stand before a program: a launcher, its options, and variables.
_LEADING = re.compile(r"then|else|do|time|exec|srun|mpirun|mpiexec|-.*|[0-9]+|\w+=.*")
_OPTION_WITH_VALUE = re.compile(
    r"(?<!\S)(-np|-[AJNcnptw]|--(gres|gpus|mem|mpi|ntasks|partition)) +\S+"
)
# Substitutions go first, since they may hold quotes of their own.
_SUBSTITUTION = re.compile(r"\$\([^()]*\)|`[^`]*`")
_TEXT = re.compile(r"""\\.|"(?:\\.|[^"\\])*"|'[^']*'|(?<==)\([^()]*\)|(?<!\S)#.*""")
_SOURCING = re.compile(r"(?m)(^|[;&])[ \t]*(source|\.)[ \t]+[^\s;&]+")
_SOURCE_ENDINGS = (".py", ".sh", ".R", ".jl", ".m")
_COMMANDS_READ = 500  # Each preview asks, also for a script of a megabyte.


def after_command(command: str) -> str:
    """Such as "train" for `python train.py`."""
    lines = (line for line in command.splitlines() if not line.lstrip().startswith("#"))
    words = _SOURCING.sub(" source ", "\n".join(lines)).split()
    script = next((word for word in words if word.endswith(_SOURCE_ENDINGS)), None)
    first = next((word for word in words[:1] if word not in _SHELL_WORDS), "")
    chosen = script.rpartition(".")[0] if script else first
    name = re.search(r"\w[\w.-]{0,39}", chosen.rpartition("/")[2])
    return name[0] if name else "job"


def after_script(script: str) -> str:
    """After the work in a whole script. Supervisors see names, so its texts give none."""
    interpreter = re.match(r"#! *(?:\S*/env +(?:-\S+ +)*)?(\S+)", script)
    if interpreter and not interpreter[1].endswith("sh"):
        return after_command(interpreter[1])
    code = _SUBSTITUTION.sub("?", script.replace("\\\n", " "))
    code = _TEXT.sub(_source_file, code).partition("<<")[0]
    work = []
    for command in re.findall(r"[^\n;&|]+", code)[:_COMMANDS_READ]:
        words = list(dropwhile(_LEADING.fullmatch, _OPTION_WITH_VALUE.sub("", command).split()))
        if words and words[0] not in _PREPARING and re.fullmatch(r"[\w$~./][^()]*", words[0]):
            work += words
    return after_command(" ".join(work))


def _source_file(quoted: re.Match[str]) -> str:
    """Or else a stand-in, so that the next word is not taken for a program or a value."""
    text = quoted[0].strip("\"'")
    return text if text.endswith(_SOURCE_ENDINGS) and re.fullmatch(r"[\w${}~./-]+", text) else "?"
