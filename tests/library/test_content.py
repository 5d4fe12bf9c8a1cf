"""The parts that need no portal: files, portability, parameters, leaks and descriptions."""

import re
import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from app.clusters.profiles import Profiles
from app.composer import editing
from app.errors import Invalid
from app.library import files, filling, leaks, parameters, portability, prose
from app.library.content import Content
from app.library.starters import recipes
from app.schedulers import SCHEDULERS
from app.settings import Settings
from app.spec.findings import validated
from app.spec.resources import Resources
from app.spec.site import Target
from tests.support.library import TOKEN

AWKWARD = ["'''", '"""', "'", '"', "\\", "\n", "\r", "\t", "\x1b", "\x7f", "$x", "é", " ", "a", "#"]
texts = st.lists(st.sampled_from(AWKWARD), max_size=12).map("".join)
lines = texts.map(lambda text: re.sub(r"[\x00-\x1f\x7f]", "", text).strip())


@pytest.fixture(scope="module")
def sites(tmp_path_factory):
    profile = Profiles(Settings(data_dir=tmp_path_factory.mktemp("data"))).named
    return {
        "euler": Target(profile("euler"), "alice", "/cluster/home/alice"),
        "fir": Target(profile("fir"), "bob", "/home/bob", {"SCRATCH": "/scratch/bob"}),
        "slurm": Target(profile("slurm"), "eve", "/u/eve"),
    }


def content(**fields):
    return validated(Content, {"name": "x", **fields})


def filled(template, target, changes=None, **answers):
    values = parameters.settle(template.parameters, answers)
    changes = Resources.model_validate(changes or {})
    return filling.request_for(template, values, SCHEDULERS["slurm"], target, changes)


@given(texts, texts, lines)
def test_a_file_holds_any_template(shell, value, line):
    parameter = {"name": "P", "kind": "choice", "choices": [f"{line}x"], "help": line}
    for job in (
        {"spec": {"command": f"x{shell}", "env": {"A": value}, "gpus": {}}},
        {"script": f"x{shell}", "arguments": [value], "overrides": {"time": "1h"}},
    ):
        template = content(description=value, parameters=[parameter], **job)
        assert files.read(files.write(template).encode()) == template


@given(st.data())
def test_a_damaged_file_is_read_or_refused_with_a_message(data):
    whole = files.write(content(spec=recipes()["container"].spec)).encode()
    start, length = data.draw(st.integers(0, len(whole))), data.draw(st.integers(0, 30))
    try:
        read = files.read(
            whole[:start] + data.draw(st.binary(max_size=3)) + whole[start + length :]
        )
    except Invalid as error:
        field = error.field
    else:
        field = "file" if files.read(files.write(read).encode()) == read else None
    assert field == "file"


def test_a_file_reads_as_typed_and_survives_windows():
    template = content(script='#!/bin/bash\npython a.py \\\n  --lr "$LR"\n')
    text = files.write(template)

    assert template.script in text
    assert files.read(text.replace("\n", "\r\n").encode("utf-8-sig")) == template


@pytest.mark.parametrize("name", recipes())
def test_the_editor_holds_all_of_a_template(name):
    parameter = {"name": "P", "kind": "choice", "choices": ["a b", "c,d"], "help": "Which"}
    template = content(spec=recipes()[name].spec, parameters=[parameter], description="Hi")

    assert editing.read(editing.fill(template)) == template


@settings(max_examples=30)
@given(lines, lines)
def test_an_answer_is_never_read_as_shell(sites, one, swept):
    script = '#!/bin/bash\n#SBATCH -t 1\nprintf "%s|%s" "$A" "$B"'
    template = content(script=script, parameters=[{"name": "A"}, {"name": "B"}])

    request = filled(template, sites["slurm"], A=one, B=["x", swept])

    assert (request.resources.time, request.resources.array) == (60, "0-1")
    env = {"SLURM_ARRAY_TASK_ID": "1"}
    printed = subprocess.check_output(["/bin/bash", "-c", request.script], env=env, text=True)
    assert printed == f"{one}|{swept}"


def test_paths_follow_the_person_and_the_cluster(sites):
    spec = {
        "command": 'ls "$SCRATCH"',
        "workdir": "/cluster/home/alice/code",
        "inputs": [{"path": "/cluster/scratch/alice/data"}, {"path": "/cluster/scratch/alice2"}],
        "results": {"to": "/cluster/work/rsl/alice/out"},
        "container": {"image": "docker://ghcr.io/alice/ml"},
    }
    out = {"name": "OUT", "kind": "path", "default": "/cluster/scratch/$USER/runs"}
    template = portability.with_general_paths(
        content(spec=spec, parameters=[out]), [sites["euler"]]
    )

    assert template.spec.workdir == "~/code"
    assert template.spec.results.to == "/cluster/work/rsl/$USER/out"
    assert template.spec.inputs[1].path == "/cluster/scratch/alice2"
    assert template.spec.container.image == spec["container"]["image"]
    for site, scratch in (
        ("euler", "/cluster/scratch/alice"),
        ("fir", "/scratch/bob"),
        ("slurm", "/u/eve/scratch"),
    ):
        target, local = sites[site], filled(template, sites[site]).spec
        assert target.expand(local.inputs[0].path) == f"{scratch}/data"
        assert local.env["OUT"] == f"{scratch}/runs"
        assert {**target.variables, **local.env}["SCRATCH"] == scratch


def test_the_authors_account_and_address_stay_behind(sites):
    header = ["-A es_lab", "-t 5 --account=es_lab -c 2", "--mail-user a@b.ch  # me", "-J 'a -A b'"]
    script = "\n".join(["#!/bin/bash", *(f"#SBATCH {line}" for line in header), "ls -A es_lab"])
    spec = {"account": "es_lab", "mail": {"address": "a@b.ch"}, "directives": ["-Aes_lab"]}

    assert portability.without_owner(content(script=script, overrides=spec)) == content(
        script="#!/bin/bash\n#SBATCH -t 5 -c 2\n#SBATCH -J 'a -A b'\nls -A es_lab",
        overrides={"mail": {}},
    )
    assert portability.without_owner(content(spec={"command": "x", **spec})) == content(
        spec={"command": "x", "mail": {}}
    )
    logging = content(script="#!/bin/bash\n#SBATCH -o /cluster/scratch/alice/%j.out\n")
    assert "/scratch/%u/%j" in portability.with_general_paths(logging, [sites["euler"]]).script


def test_a_sweep_joins_the_jobs_own_but_not_an_array(sites):
    asked = [{"name": "A", "kind": "switch"}]
    own = {"command": "x", "sweep": {"grid": {"B": [1, 2, 3]}}, "gpus": {"count": 4}}
    changes = {"gpus": {"model": "h100"}}

    spec = filled(content(spec=own, parameters=asked), sites["fir"], changes, A=["off", "on"]).spec

    assert (spec.sweep.size, spec.gpus.count, spec.gpus.model) == (6, 4, "h100")
    with pytest.raises(Invalid, match="an array already"):
        filled(content(script="#SBATCH -a 1-3\nx", parameters=asked), sites["fir"], A=["0", "1"])


@pytest.mark.parametrize(
    ("parameter", "message"),
    [
        ({"name": "PATH"}, "means something to the shell"),
        ({"name": "a b"}, "cannot name a variable"),
        ({"name": "KEY"}, "already a secret"),
        ({"name": "A", "kind": "choice"}, "List the choices"),
        ({"name": "A", "kind": "switch", "default": "maybe"}, "neither on nor off"),
        ({"name": "A", "default": "a\nb"}, "one line"),
    ],
)
def test_a_parameter_that_cannot_work_is_refused(parameter, message):
    with pytest.raises(Invalid, match=message):
        content(spec={"command": "x", "secrets": ["KEY"]}, parameters=[parameter])


@pytest.mark.parametrize(
    ("line", "severity"),
    [
        (f"login {TOKEN}", "error"),
        ("export WANDB_API_KEY=0123456789abcdef", "error"),
        ("git clone https://me:hunter22@example.org/x", "error"),
        ("curl -H 'Authorization: Bearer abc123def456'", "error"),
        ("cp /cluster/work/lab/alice/x .", "warning"),
        ('export HF_TOKEN="$(cat ~/.token)" MAX_TOKENS=10000000 PAD_TOKEN=endoftext', None),
        ("train --tokenizer=llama3-8b-instruct /home/$USER/x https://example.org/alice/x", None),
    ],
)
def test_what_looks_like_a_token_or_a_personal_path(sites, line, severity):
    found = leaks.in_document(content(script=line), [sites["euler"]])

    assert [finding.severity for finding in found] == [severity] * bool(severity)


def test_a_variables_name_gives_its_value_away():
    template = content(spec={"command": "x", "env": {"DB_PASSWORD": "hunter2024"}})

    assert [found.field for found in leaks.in_document(template, [])] == ["spec.env.DB_PASSWORD"]


def test_a_description_cannot_run_or_load_anything():
    text = "# Use\n\n**Bold** <script>x</script> [a](javascript:x) ![b](https://example.org/b.png)"

    html = prose.as_html(text)

    assert set(re.findall(r"<(\w+)", html)) == {"h2", "p", "strong", "a"}
    assert re.findall(r'href="([^"]*)"', html) == ["https://example.org/b.png"]
    assert prose.summary("# Use\n\n**Bold** `code`\nline\n\nMore") == "Bold code line"
