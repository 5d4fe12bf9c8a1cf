"""Importing for one scheduler what was written for the other."""

import re

import pytest

from app.schedulers import SCHEDULERS, translating
from app.spec.job import JobSpec
from app.spec.site import Profile, Target

TARGET = Target(Profile(title="Any", scheduler="slurm"), user="ann", home="/home/ann")
MATLAB = "matlab -nodisplay -singleCompThread -r"
TAKE_ID = "| awk '/is submitted/{print substr($2, 2, length($2)-2);}')"
ASKS = "# What you would type there"

# Each form of bsub line in the guides to Euler's LSF: the command, the options that sbatch must
# understand besides the name, and a word of the warning that it must get.
GUIDES = {
    "bsub path/to/program": ("path/to/program", {}, None),
    f'bsub -J "fitModel" {MATLAB} "fit_model"': (f'{MATLAB} "fit_model"', {}, None),
    "bsub -J job1 command1 # train model 1": ("command1", {}, None),
    'bsub -J job2 -w "ended(job1)" command2': ("command2", {}, "ended(job1)"),
    'bsub -J job3 -w "done(job1) && done(job2)" command3 # x': ("command3", {}, "&& done(job2)"),
    "bsub -J job[1-10] command": ("command", {"array": "1-10"}, None),
    'bsub -w "numdone(94709747,*)" -J job2 command2': ("command2", {}, "94709747"),
    f"JOBID=$(bsub command1 {TAKE_ID}": ("command1", {}, None),
    '        bsub -w "numdone($JOBID,*)" command2': ("command2", {}, "$JOBID"),
    f'bsub -J "job[1-10]" {MATLAB} "my_function(\\$LSB_JOBINDEX)"': (
        f'{MATLAB} "my_function($LSB_JOBINDEX)"',
        {"array": "1-10"},
        None,
    ),
    f'JOBID=$(bsub -J "job$i[1-10]" {MATLAB} "f(\\$LSB_JOBINDEX)" {TAKE_ID}': (
        f'{MATLAB} "f($LSB_JOBINDEX)"',
        {"array": "1-10"},
        "filled in $i.",
    ),
    f'bsub -J "Setup$i" -w "done(best$last)" {MATLAB} "setup($arg1,$i)"': (
        f'{MATLAB} "setup($arg1,$i)"',
        {},
        "$i, $last, $arg1",
    ),
    f'JOBID=$(bsub -J "fit$i[1-$max_sim]" -w "done(Setup$i)" fit {TAKE_ID}': (
        "fit",
        {"array": "1"},
        "1-$max_sim",
    ),
    f'bsub -w "$dep_cond" {MATLAB} "f2()"': (f'{MATLAB} "f2()"', {}, "$dep_cond"),
    "$ bsub -n 24 -W 08:00 -o output_file ./program_name program_args": (
        "./program_name program_args",
        {"cpus-per-task": "24", "time": "08:00:00", "output": "output_file", "open-mode": "a"},
        None,
    ),
    "[bones@eu-login-02-ng ~]$ bsub -n 1 -W 1:00 -Is /bin/bash": (
        ASKS,
        {"cpus-per-task": "1", "time": "01:00:00"},
        "interactive",
    ),
    'bsub -n 24 -R fullnode -R "select[model=XeonE5_2680v3]" -W 00:10 -Is bash': (
        ASKS,
        {
            "cpus-per-task": "24",
            "time": "00:10:00",
            "constraint": "XeonE5_2680v3",
            "exclusive": "exclusive",
        },
        "XeonE5_2680v3",
    ),
}
SCRIPT = """\
#BSUB -J "fit[1-2]%1" -n 4 -W 4:00 -q normal.4h -G lab -sp 50
#BSUB -R "rusage[mem=100, scratch=250] span[hosts=1]" -R "rusage[ngpus_excl_p=1]"
#BSUB -R "select[gpu_model0==GeForceRTX2080Ti]" -oo fit.%J.%I
echo "$LSB_JOBINDEX $LSB_HOSTS"
"""


def warnings(reply):
    assert "error" not in {finding["severity"] for finding in reply["findings"]}
    return " ".join(f["message"] for f in reply["findings"] if f["severity"] == "warning")


@pytest.fixture
def euler(portal, alice, box):
    """Translating needs only the profile, so a workstation's server can stand for the site."""
    portal.add_cluster("euler", box, "euler")
    alice.cluster = "euler"
    return alice


def test_the_guides_lines_ask_the_real_sbatch_for_the_same(portal, slurm, bob):
    portal.add_cluster("hpc", slurm)
    bob.connect_to_real("hpc", slurm, "bob")
    scripts = []
    for line, (command, _, warned) in GUIDES.items():
        reply = bob.scripts("import", script=line)
        assert reply["spec"]["command"] == command
        assert warned in warnings(reply) if warned else not warnings(reply), line
        scripts.append(bob.scripts("render", spec=reply["spec"])["script"])

    answers = slurm.options_read_from("bob", scripts)

    for (_, wanted, _), answer in zip(GUIDES.values(), answers, strict=True):
        options = {name: value.removeprefix("/cluster/home/bob/") for name, value in answer.items()}
        ours = ("job-name", "test-only", "verbose")
        assert options.keys() >= set(ours)
        assert {k: v for k, v in options.items() if k not in ours and "/logs/" not in v} == wanted


def test_the_guides_lines_import_for_lsf_with_their_dependencies(on_lsf):
    for line, (command, _, _) in GUIDES.items():
        spec = on_lsf.scripts("import", script=line)["spec"]
        script = on_lsf.scripts("render", spec=spec)["script"]

        assert spec["command"] == command
        assert re.findall(r'-w ".*?"', script) == re.findall(r'-w ".*?"', line)


def test_a_script_from_eulers_lsf_days(euler):
    reply = euler.scripts("import", script=SCRIPT)
    script = euler.scripts("render", spec=reply["spec"])["script"]

    assert re.findall(r"#SBATCH --(.*)", script) == [
        *("job-name=fit", "account=lab", "time=04:00:00", "array=1-2%1", "cpus-per-task=4"),
        *("tmp=1000M", "mem-per-cpu=100M", "gpus=rtx_2080:1", "gres=gpumem:11g"),
        "output=fit.%A.%a",
    ]
    assert 'export LSB_JOBINDEX="${SLURM_ARRAY_TASK_ID:-0}"' in script
    for lost in ("-sp 50", "normal.4h", "LSB_HOSTS"):
        assert lost in warnings(reply)


@pytest.mark.parametrize(
    ("line", "fields"),
    [
        (
            "bsub -n 8 -R 'rusage[mem=500]' mpirun ./sim",
            {"tasks": 8, "memory": "4000M", "memory_per": "cpu", "command": "mpirun ./sim"},
        ),
        (
            "bsub -n 8 -R span[ptile=4] -gpu num=2:gmem=20G 'a | b >c'",
            {"tasks": 8, "nodes": 2, "tasks_per_node": 4, "command": "a | b >c"}
            | {"gpus": {"count": 2, "min_memory": "20G"}},
        ),
        (
            "bsub \u2013W 4:00 \\\n \u2013gpu \u201cgmodel=NVIDIAA100_80GB\u201d -K x '\\$a' >out",
            {"time": "4h", "gpus": {"model": "a100_80gb"}, "command": "x '\\$a'"},
        ),
        ("ID=`bsub -R rusage[ngpus_physical=2] x`", {"gpus": {"count": 2}, "command": "x"}),
        (r'''bsub "awk '{print \$1}' \`ls\`"''', {"command": "awk '{print $1}' `ls`"}),
        (r"bsub 'echo \$a'", {"command": r"echo \$a"}),
    ],
)
def test_command_lines(euler, line, fields):
    assert euler.scripts("import", script=line)["spec"] == {"version": 1, **fields}


def test_a_quoted_redirection_gets_a_warning(euler):
    assert "> is quoted" in warnings(euler.scripts("import", script=r"bsub x \> out"))


@pytest.mark.parametrize("home", ["~", "$HOME"])
def test_a_log_in_the_home_folder_is_written_out_for_slurm(home):
    lsf, slurm = SCHEDULERS["lsf"], SCHEDULERS["slurm"]
    imported = lsf.import_script(f"#BSUB -oo {home}/out.%J\nx", TARGET)

    spec = translating.translate(imported, lsf, slurm, TARGET).spec

    assert spec.directives == ["--output=/home/ann/out.%j"]


def test_a_slurm_script_runs_on_lsf(on_lsf):
    script = "#!/bin/bash\n#SBATCH -t 4:00 -c 2 -a 3 --nice=5\n"
    script += "echo $SLURM_ARRAY_TASK_ID $SLURM_CPUS_PER_TASK\n"

    reply = on_lsf.scripts("import", script=script)
    job = on_lsf.run(**reply["spec"])

    assert ("#BSUB -W 0:04\n" in job["script"], on_lsf.log(job)) == (True, "3 2\n")
    assert "--nice=5" in warnings(reply)


@pytest.mark.parametrize(
    ("name", "command", "is_foreign"),
    [
        ("lsf", "srun x", True),
        ("lsf", "# srun x\necho $SLURM_JOB_ID $LSB_HOSTS", False),
        ("slurm", "blaunch x", True),
        ("slurm", "for i in 1 2; do bsub x $i; done", True),
        ("slurm", "srun x $LSB_JOBID", False),
    ],
)
def test_what_only_the_other_scheduler_has_gets_a_warning(name, command, is_foreign):
    findings = translating.foreign_words(JobSpec(command=command), SCHEDULERS[name])

    assert bool(list(findings)) == is_foreign
