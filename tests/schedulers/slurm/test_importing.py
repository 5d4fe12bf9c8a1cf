"""Import, held against the real sbatch: `sbatch -v --test-only` prints what it understood."""

import re

import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from app.errors import Invalid
from app.jobs.mending import mend
from app.schedulers import SCHEDULERS
from app.schedulers.base import Batch
from app.schedulers.slurm.options import read_script
from app.spec.arrays import Array
from app.spec.findings import errors_in
from app.spec.site import Profile, Target
from tests.support.slurm import ALICE

SLURM = SCHEDULERS["slurm"]
TARGET = Target(Profile(title="Test", scheduler="slurm"), "alice", "/cluster/home/alice")


def option(spellings, values, field=None):
    """Ways to write an option, with the field that it must fill. `values` maps text to field."""

    def write(spelling, text):
        return spelling.format(text), ({field: values[text]} if field else {})

    return st.builds(write, st.sampled_from(spellings), st.sampled_from(list(values)))


OPTIONS = [
    option(
        ["--job-name={}", "-J {}", "-J{}", "--job {}"],
        {"fit": "fit", '"a b"': "a b", "'a#b'": "a#b", r"a\"b": 'a"b', "ü|%": "ü|%"},
        "name",
    ),
    option(
        ["--time={}", "-t {}", "-t{}", "--time\t{}"],
        {"90": 5400, "10:00": 600, "1-6": 108000, "4-0:00": 345600, "2:03:04": 7384, "0": None},
        "time",
    ),
    option(["--cpus-per-task={}", "-c{}", "--cpus-per-t {}"], {"1": 1, "4": 4}, "cpus"),
    option(["--ntasks={}", "-n {}"], {"1": 1, "6": 6}, "tasks"),
    option(["--nodes={}", "-N{}"], {"1": 1, "2": 2, "1-2": None}, "nodes"),
    option(["--mem={}", "--mem {}"], {"4000": 4000, "4gb": 4096, "1T": 2**20, "0": None}, "memory")
    | option(["--mem-per-cpu={}", "--mem-per-gpu={}"], {"333": 0, "2g": 0}),
    option(["--tmp={}"], {"100G": 102400, "500": 500}, "scratch"),
    option(
        ["--gpus={}", "-G {}", "--gpus-per-node={}", "--gres=gpu:{}"], {"1": 1, "2": 2}, "gpu_count"
    )
    | option(["--gpus={}", "--gres=gpu:{}", "--gpus-per-task={}"], {"v100:2": "v100"}, "gpu_model")
    | option(["--gres={}"], {"gpu": 0, "gpu:v100": 0, "gpu:2,gpumem:24g": 0, "gpumem:1g": 0}),
    option(
        ["--array={}", "-a {}"], {"1-50%5": "1-50%5", "[1-4]": "1-4", "0-9:3": "0-9:3"}, "array"
    ),
    option(["--account={}", "-A {}"], {"lab": "lab"}, "account"),
    option(["--partition={}", "-p{}"], {"gpu.4h": "gpu.4h", "gpu.4h,gpu.24h": None}, "partition"),
    option(["--qos={}", "-q {}"], {"normal": "normal"}, "qos"),
    option(["--constraint={}", "-C {}"], {"EPYC_7763": "EPYC_7763", '"a|b"': None}, "cpu_model"),
    option(["{}"], {"--exclusive": True, "--exclusive=user": False}, "whole_nodes"),
    option(["--output={}", "--out={}", "-o {}"], {"logs/%x_%j.out": 0, '"my logs/%j"': 0}),
    option(["--error={}", "-e{}"], {"/dev/null": 0}),
    option(["--mail-type={}"], {"END,FAIL": 0, "begin": 0, "ALL": 0}),
    option(["--mail-user={}"], {"someone@example.org": 0}),
    option(["--tasks={}", "--ntasks-per-node {}"], {"2": 2}, "tasks_per_node"),
    option(["{}"], {"--nice=5": 0, "--no-requeue": 0, "-H": 0, "--signal=B:USR1@60": 0, "-Os": 0}),
]
IGNORED = ["", "# A comment", " #SBATCH -t 1", "##SBATCH --mem=1", "# SBATCH -c 9", "#sbatch -n 9"]


@st.composite
def scripts(draw):
    lines, expected = ["#!/bin/bash"], {}
    for number in draw(st.lists(st.integers(0, len(OPTIONS) - 1), unique=True, max_size=12)):
        text, fields = draw(OPTIONS[number])
        expected |= fields
        if text == "-Os":
            expected["whole_nodes"] = False  # Oversubscribing undoes an earlier --exclusive.
        if "time" in fields and draw(st.booleans()):
            lines.append("#SBATCH --time=7")  # The later one counts.
        if lines[-1].startswith("#SBATCH") and " #" not in lines[-1] and draw(st.booleans()):
            lines[-1] += f" {text}"
        else:
            lines.append(f"#SBATCH {text}{draw(st.sampled_from(['', '  # note', ' ']))}")
        lines += draw(st.lists(st.sampled_from(IGNORED), max_size=1))
    return "\n".join([*lines, "echo hello", "#SBATCH --qos=late", ""]), expected


def understood(options):
    """With equal spellings made one."""
    items = options.pop("gres", "").replace("gres:", "").split(",")
    for item in filter(None, items):
        if gpu := re.fullmatch(r"gpu(?::(v100))?(?::(\d))?", item):
            options["gpus-per-node"] = ":".join(filter(None, [gpu[1], gpu[2] or "1"]))
        else:
            options[item] = "gres"
    if sharing := options.pop("exclusive", None):  # Two names of one setting.
        options["oversubscribe"] = sharing
    if "array" in options:
        options["array"] = Array.parse(options["array"])
    return options


@settings(max_examples=8, phases=[Phase.generate])  # Shrinking would take minutes of sbatch.
@given(st.lists(scripts(), min_size=25, max_size=25))
def test_sbatch_reads_the_same_request_from_a_script_and_its_twin(slurm, cases):
    texts = []
    for script, expected in cases:
        imported = SLURM.import_script(script, TARGET)
        spec, gpus = imported.spec, imported.spec.gpus
        filled = dict(spec) | {"gpu_count": gpus and gpus.count, "gpu_model": gpus and gpus.model}
        assert {field: filled[field] for field in expected} == expected, script
        assert not errors_in(imported.findings), script
        texts += [script, SLURM.write_script(spec, TARGET)]

    answers = list(slurm.options_read_from(ALICE, texts))

    for number in range(0, len(texts), 2):
        original, twin = understood(answers[number]), understood(answers[number + 1])
        added = {"job-name", "output"} | (set() if "output" in original else {"error"})
        assert {k: v for k, v in twin.items() if k in original or k not in added} == original, (
            texts[number]
        )


@pytest.mark.parametrize(
    "line",
    [
        *("--time=2h", "--mem=1.5G", "--mem=4GiB", "--mem= 4G", "--mem = 4G", "-cpus-per-task 24"),
        *("--mem=1G --mem-per-cpu=1G", "stray", "--workdir=/tmp", "-J 'open", "--me=1", "-J a b"),
    ],
)
def test_what_sbatch_refuses_gets_an_error_on_its_line(slurm, line):
    script = f"#!/bin/bash\n#SBATCH {line}\ntrue\n"

    assert "to start at" not in slurm.run(ALICE, "sbatch --test-only", script, check=False)
    assert errors_in(SLURM.plan(Batch(script=script), TARGET).findings)[0].line == 2


@given(
    st.lists(
        st.text("#SBATCH -=\"'\\\tJt1:gpu,%\u2013", max_size=25) | st.text(max_size=9), max_size=6
    )
)
def test_any_header_is_read_or_refused_with_a_message(lines):
    try:
        script, _ = mend("\n".join(f"#SBATCH {line}" for line in lines) + "\ntrue")
        twin = SLURM.write_script(SLURM.import_script(script, TARGET).spec, TARGET)
    except Invalid:
        return
    assert read_script(twin).value("job-name") is not None


def test_simple_first_lines_move_into_fields_and_nothing_is_dropped():
    script = (
        "#!/bin/bash -lx\n#SBATCH --licenses=x --site-own=1\n# Set up\nmodule load a b/1\n"
        "export SEED=1\ncd /work/$USER\nsource ~/miniconda3/bin/activate\nconda activate ml\n"
        "export LATE=$SEED\nmodule load c\n"
    )

    spec = SLURM.import_script(script, TARGET).spec

    assert spec.stored() == {
        "version": 1,
        "directives": ["--licenses=x", "--site-own=1"],
        "modules": ["a", "b/1"],
        "env": {"SEED": "1"},
        "workdir": "/work/$USER",
        "conda": {"env": "ml", "root": "~/miniconda3"},
        "command": "set -x\n# Set up\nexport LATE=$SEED\nmodule load c",
    }


def test_a_second_component_is_reported_and_kept_as_comments():
    imported = SLURM.import_script(
        "#!/bin/bash\n#SBATCH -c2\n#SBATCH hetjob\n#SBATCH -c9\nx\n", TARGET
    )

    assert (imported.spec.cpus, imported.spec.command) == (2, "#SBATCH hetjob\n#SBATCH -c9\nx")
    assert "heterogeneous" in imported.findings[0].message


@pytest.mark.parametrize(
    ("options", "counts", "undone"),
    [
        ("-s --exclusive", "--exclusive", "--oversubscribe"),
        ("--exclusive -s", "--oversubscribe", "--exclusive"),
    ],
)
def test_of_exclusive_and_oversubscribe_the_later_counts(options, counts, undone):
    imported = SLURM.import_script(f"#!/bin/bash\n#SBATCH {options}\ntrue\n", TARGET)

    twin = SLURM.write_script(imported.spec, TARGET)

    assert counts in twin
    assert undone not in twin
