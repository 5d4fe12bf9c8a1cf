import pytest

from tests.support.slurm import ALICE


def messages(reply):
    return " ".join(finding["message"] for finding in reply["findings"])


def test_what_editors_do_to_a_script_is_mended_with_notes(on_slurm):
    script = "\ufeff\r\n#!/bin/bash\r\n#SBATCH \u2013mem=1.5G \u2013c\u00a04\r\n"
    script += "#SBATCH \u2014time=2h\r\nx\r\n"

    reply = on_slurm.scripts("import", script=script)

    assert reply["spec"] == {
        "version": 1,
        "memory": "1536M",
        "cpus": 4,
        "time": "2h",
        "command": "x",
    }
    for words in ("byte-order", "Windows", "blank space", "typographic", "refuses the time"):
        assert words in messages(reply)
    assert "error" not in {finding["severity"] for finding in reply["findings"]}


@pytest.mark.parametrize(
    ("line", "fields"),
    [
        (
            '$ sbatch -J "a b" --gpus=1 \\\n  --wrap "python x.py | tee log"',
            {"name": "a b", "gpus": {}, "command": "python x.py | tee log"},
        ),
        (
            'srun -n 4 --mpi pmix -u ./sim -l "$HOME/a b"',
            {"tasks": 4, "command": 'srun --mpi pmix -u ./sim -l "$HOME/a b"'},
        ),
        (
            "srun \u2013time=2:00:00 --mem=32G \u2013pty bash",
            {"time": "2h", "memory": "32G", "command": "# What you would type there"},
        ),
    ],
)
def test_command_lines(on_slurm, line, fields):
    assert on_slurm.scripts("import", script=line)["spec"] == {"version": 1, **fields}


def test_a_script_on_the_cluster_fills_the_form_with_its_folder_and_arguments(
    on_slurm, slurm, folder
):
    slurm.put(ALICE, f"{folder}/a.sh", '#!/bin/bash\n#SBATCH -t 5 -o logs/%j\npwd; echo "$1"\n')

    spec = on_slurm.scripts("import", script=f"sbatch -t 9 {folder}/a.sh 'x y'")["spec"]
    job = on_slurm.run(**spec)

    assert (spec["time"], on_slurm.log(job)) == ("9m", f"{folder}\nx y\n")
    assert slurm.run(ALICE, f"ls {folder}/logs") == f"{job['scheduler_id']}\n"


def test_a_script_for_another_interpreter_still_runs_under_it(on_slurm):
    script = "#!/usr/bin/env python3\n#SBATCH -c1\nprint(6 * 7)\n"
    spec = on_slurm.scripts("import", script=script)["spec"]

    assert on_slurm.log(on_slurm.run(**spec)) == "42\n"


def test_unchanged_from_its_own_folder_with_arguments_and_overrides(on_slurm, slurm, folder):
    script = '#!/bin/bash\n#SBATCH -c2 --mem-per-cpu=1G --gres=gpu:1 -t 5\npwd; echo "$2"\n'
    slurm.put(ALICE, f"{folder}/a.sh", script)
    overrides = {"memory": "200M", "gpus": {"count": 2}, "time": "7m"}
    body = {"path": f"{folder}/a.sh", "arguments": ["-x", "$b c"], "overrides": overrides}

    job = on_slurm.finish(on_slurm.api.post("/jobs", json={"cluster": "hpc", **body}).json())

    shown = slurm.show_job(ALICE, job["scheduler_id"])
    assert (job["script"], on_slurm.log(job)) == (script, f"{folder}\n$b c\n")
    assert (shown["MinMemoryCPU"], shown["TimeLimit"]) == ("100M", "00:07:00")
    assert "gres/gpu=2" in shown["TRES"]


@pytest.mark.parametrize(
    ("data", "words"),
    [(b"#" * 1_000_001, "over 1 MB"), (b"#!/bin/sh\n# \xfc\n", "Line 2 is not UTF-8")],
)
def test_an_upload_that_cannot_be_a_script_is_refused_with_the_reason(local, data, words):
    reply = local.pages.post(
        "/compose/import", data={"cluster": local.cluster}, files={"file": data}
    )

    assert (reply.status_code, words in reply.text) == (422, True)


@pytest.mark.parametrize(
    ("body", "line", "words", "mended"),
    [
        ("python x.py\necho done", 3, "even after a crash", "set -eo pipefail\npython x.py"),
        ("true\n#SBATCH -t 5", 3, "follows a command", None),
        (" #SBATCH -t 5\ntrue", 2, "exactly #SBATCH", "#SBATCH -t 5"),
        ("#SBATCH -t 5\n#SBATCH -t 6\ntrue", 2, "line 3 counts", None),
        ("#SBATCH -o /l/$USER.out\ntrue", 2, "does not expand", "#SBATCH -o /l/%u.out"),
        ("#SBATCH --mem=600G\ntrue", 2, "more than 512 GB", None),
        ("python x.py --output $TMPDIR/out", 2, "Nothing copies this back", None),
        ("python x.py\ncp -r $TMPDIR/out ~", 3, "time-out or cancel skips", None),
        (
            "conda activate ml",
            2,
            "conda has been set up",
            'eval "$(conda shell.bash hook)"\nconda activate ml',
        ),
        ("python x.py --device cuda", 2, "needs a GPU", None),
    ],
)
def test_a_scripts_usual_mistakes(on_slurm, body, line, words, mended):
    findings = on_slurm.scripts("check", script=f"#!/bin/bash\n{body}\n")["findings"]

    (finding,) = [finding for finding in findings if words in finding["message"]]
    assert finding["line"] == line
    assert [fix["value"] for fix in finding["fixes"]] == ([mended] if mended else [])


def test_a_command_line_is_read_as_the_shell_would(on_slurm, slurm, folder):
    slurm.put(ALICE, f"{folder}/jobs/a.sh", '#!/bin/bash\npwd; echo "$@"\n')
    line = f"cd {folder} && sbatch jobs/a.sh \u201c$HOME/x y\u201d ~/z '$HOME'"

    job = on_slurm.run(**on_slurm.scripts("import", script=line)["spec"])

    assert (
        on_slurm.log(job) == f"{folder}\n/cluster/home/{ALICE}/x y /cluster/home/{ALICE}/z $HOME\n"
    )


def test_a_script_written_here_imports_as_the_spec_that_made_it(on_slurm):
    spec = {"name": "a", "command": 'ls "$TMPDIR"', "memory": "1G", "modules": ["gcc"]}

    imported = on_slurm.scripts("import", script=on_slurm.render(**spec)["script"])["spec"]

    assert {name: imported[name] for name in spec} == spec
