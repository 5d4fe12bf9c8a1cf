"""What is typed into a field stays text, and every script is one that ShellCheck passes."""

import os
import subprocess
import sysconfig
import tempfile
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import ValidationError

from app.library.starters import recipes
from app.schedulers import SCHEDULERS
from app.schedulers.slurm.options import read_script
from app.spec.job import JobSpec
from app.spec.site import Profile, Target

SLURM = SCHEDULERS["slurm"]
TARGET = Target(Profile(title="Test", scheduler="slurm"), "alice", "/home/alice")

PIECES = [
    *("$(trap_)", "`trap_`", ";trap_;", "|trap_", "&trap_"),
    *("${x:=$(trap_)}", "x[$(trap_)]", "<(trap_)"),
    *("\ntrap_\n", "\n#SBATCH --hold\n", " --hold", "\n#PBS -h\n", "\nCOMMANDS\n", "\r", "\u2028"),
    *("'", '"', "\\", "$", "~/", "$USER", "${HOME}", *"# -*%!a)}:"),
]
hostile = st.lists(st.sampled_from(PIECES), min_size=1, max_size=5).map("".join)

# Every way in which typed text enters a spec, other than as a command or a further directive.
PLACES = [
    *(lambda text, field=field: {field: text} for field in ("name", "workdir", "venv", "account")),
    *(
        lambda text, field=field: {field: text}
        for field in ("partition", "qos", "cpu_model", "array")
    ),
    *(lambda text, field=field: {field: [text]} for field in ("modules", "secrets")),
    lambda text: {"env": {"X": text}},
    lambda text: {"env": {text: "x"}},
    lambda text: {"gpus": {"model": text}},
    lambda text: {"mail": {"address": f"{text}@b"}},
    lambda text: {"conda": {"env": text, "root": text}},
    lambda text: {"container": {"image": text}},
    lambda text: {"container": {"image": f"{text}.tar"}, "venv": text},
    lambda text: {"container": {"image": "a", "binds": [{"source": text, "target": text}]}},
    lambda text: {"inputs": [{"path": text}, {"path": text, "unpack": True}]},
    lambda text: {
        "results": {"to": text},
        "inputs": [{"path": text}],
        "workdir": text,
        "snapshot": True,
    },
    lambda text: {"results": {"folder": text}},
    lambda text: {"sweep": {"grid": {"X": [text, "b" * 90, text]}, "table": [{"Y": text}]}},
]
# Each outside program succeeds and does nothing, so that the whole script is gone through.
STUBS = """
trap_() { echo SPRUNG >&9; }
for name in cd . cp mv rm tar unzip mkdir mktemp touch module conda apptainer
do eval "$name() { :; }"; done
exec 9>&1
"""


def run(script, **variables):
    with tempfile.TemporaryDirectory() as folder:
        env = {
            "PATH": os.environ["PATH"],
            "HOME": folder,
            "USER": "u",
            "TMPDIR": folder,
            **variables,
        }
        command = ["bash", "-c", STUBS + script]
        return subprocess.run(
            command, env=env, cwd=folder, capture_output=True, stdin=subprocess.DEVNULL
        )


@pytest.mark.parametrize("place", PLACES)
@settings(max_examples=40)
@given(text=hostile)
def test_no_value_runs_a_command_or_adds_a_directive(place, text):
    try:
        spec = JobSpec(command="echo reached", **place(text))
    except ValidationError:
        return
    script = SLURM.write_script(spec, TARGET)
    header = read_script(script)

    done = run(script, SLURM_ARRAY_TASK_ID="0", CONDA_EXE="true")

    assert b"SPRUNG" not in done.stdout
    assert b"syntax error" not in done.stderr
    assert not header.problems
    assert len(header.options) == script.count("\n#SBATCH")
    assert not header.last("hold")
    assert "\n#PBS" not in script
    assert header.value("job-name") == spec.title


def test_the_trap_springs_when_it_is_a_command():
    assert b"SPRUNG" in run(SLURM.write_script(JobSpec(command="trap_"), TARGET)).stdout


@pytest.mark.parametrize("name", ["BASH_ENV", "PS4", "OPTIND", "RANDOM", "job_saved", "TMPDIR"])
def test_variables_whose_values_bash_would_run_are_refused(name):
    with pytest.raises(ValidationError, match="means something"):
        JobSpec(command="true", env={name: "x[$(trap_)]"})


@settings(max_examples=60)
@given(hostile | st.text().filter(lambda text: "\0" not in text), st.integers(0, 11))
def test_variables_and_sweep_values_arrive_exactly(text, task):
    sweep = {
        "table": [{"ROW": "0"}, {"ROW": "1"}],
        "grid": {"A": ["0", "1", "2"], "B": ["b", text]},
    }
    spec = JobSpec(command='printf "%s\\0" "$X" "$ROW" "$A" "$B"', env={"X": text}, sweep=sweep)

    printed = run(SLURM.write_script(spec, TARGET), SLURM_ARRAY_TASK_ID=str(task)).stdout.decode()

    assert printed.split("\0")[:-1] == [
        text,
        str(task // 6),
        str(task // 2 % 3),
        ["b", text][task % 2],
    ]


EVERYTHING = JobSpec(
    command="python train.py",
    launcher="torchrun",
    nodes=2,
    workdir="~/my project",
    snapshot=True,
    venv=".venv",
    secrets=["HF_TOKEN"],
    env={"A": "it's"},
    container={"image": "a.tar", "binds": [{"source": "$SCRATCH/x"}]},
    sweep={"grid": {"A_B": ["1,2", "x=y"]}},
    results={},
    warning={"requeues": 2},
    debug=True,
)


@pytest.mark.parametrize("spec", [EVERYTHING, *(recipe.spec for recipe in recipes().values())])
@pytest.mark.parametrize("name", ["slurm", "lsf"])
def test_scripts_pass_shellcheck(name, spec):
    shellcheck = Path(sysconfig.get_path("scripts"), "shellcheck")
    script = SCHEDULERS[name].write_script(spec, TARGET)

    done = subprocess.run(
        [shellcheck, "-f", "gcc", "-"], input=script, capture_output=True, text=True
    )

    assert done.stdout == ""
