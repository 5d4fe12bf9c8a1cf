"""From a spec to #BSUB lines, and back."""

import contextlib
import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from app.errors import Invalid
from app.jobs.mending import mend
from app.schedulers import SCHEDULERS
from app.schedulers.base import Batch, LogOwner
from app.schedulers.headers import Option
from app.schedulers.lsf.options import as_directives, read_script
from app.spec.findings import errors_in
from app.spec.job import JobSpec
from app.spec.site import Profile, Target

LSF = SCHEDULERS["lsf"]
EULER = {
    "memory_per": "cpu",
    "scratch_resource": "scratch",
    "gpu_syntax": "rusage",
    "account_option": "-G",
}


def site(**habits):
    profile = Profile(title="Test", scheduler="lsf", gpu_memory_resource="gmem", **habits)
    return Target(profile, "alice", "/home/alice")


def written(target, **fields):
    lines = LSF.directives(JobSpec(command="true", **fields), target)
    return [line.removeprefix("#BSUB ") for line in lines if "/logs/" not in line]


def imported(lines, target=None):
    return LSF.import_script(f"#!/bin/bash\n{lines}\ntrue\n", target or site())


JOB = {
    "name": "fit[x]",
    "account": "lab",
    "time": "1d30s",
    "array": "1-50%5",
    "cpus": 8,
    "cpu_model": "XeonGold_6150",
    "memory": "32G",
    "scratch": "100G",
    "gpus": {"count": 2, "model": "TeslaV100", "min_memory": "24G"},
}
USUAL = ['-J "fit_x_[1-50]%5"', "-W 24:01", "-n 8", '-R "span[hosts=1]"', "-M 32768"]


@pytest.mark.parametrize(
    ("habits", "lines"),
    [
        (
            {},
            [
                "-P lab",
                '-R "select[model==XeonGold_6150]"',
                '-R "rusage[mem=32768,tmp=102400]"',
                '-gpu "num=2:j_exclusive=yes:gmodel=TeslaV100:gmem=24G"',
            ],
        ),
        (
            EULER,
            [
                "-G lab",
                '-R "select[model==XeonGold_6150 && gpu_model0==TeslaV100 && gpu_mtotal0>=24576]"',
                '-R "rusage[mem=4096,scratch=12800,ngpus_excl_p=2]"',
            ],
        ),
    ],
)
def test_one_job_in_two_sites_words(habits, lines):
    assert sorted(written(site(**habits), **JOB)) == sorted([*USUAL, *lines])


@pytest.mark.parametrize(
    ("habits", "reserved", "limit"),
    [
        ({}, "8000", "8000"),
        ({"memory_unit": "GB"}, "7.82", "8"),
        ({"memory_limit_unit": "KB"}, "8000", "8192000"),
    ],
)
def test_memory_is_reserved_and_not_only_limited(habits, reserved, limit):
    lines = written(site(**habits), memory="8000M")

    assert lines[1:] == [f'-R "rusage[mem={reserved}]"', f"-M {limit}"]


@pytest.mark.parametrize(("unit", "size"), [("GB", 6144), ("MB", 6)])
def test_a_bare_number_is_in_the_sites_unit(unit, size):
    assert imported("#BSUB -R rusage[mem=6]", site(memory_unit=unit)).spec.memory == size
    assert imported("#BSUB -R rusage[mem=6GB]", site(memory_unit=unit)).spec.memory == 6144


@pytest.mark.parametrize(
    ("name", "line", "minutes"),
    [
        ("slurm", "#SBATCH -t 20:00", 20),
        ("slurm", "#SBATCH -t 1-6", 30 * 60),
        ("lsf", "#BSUB -W 20:00", 20 * 60),
        ("lsf", "#BSUB -W210", 210),
    ],
)
def test_each_scheduler_reads_a_clock_its_own_way(name, line, minutes):
    target = Target(Profile(title="Test", scheduler=name))

    assert SCHEDULERS[name].import_script(f"#!/bin/sh\n{line}\nx", target).spec.time == minutes * 60


def test_further_directives_join_our_sections_and_win():
    further = ['-R "rusage[mem=5:lic=1] affinity[core(1)]"', "-gpu mode=exclusive_process"]
    further += ['-R "a || b"', '-R "rusage[x=1||y=1]"']

    assert written(site(), memory="1G", gpus={}, cpu_model="m", directives=further)[1:] == [
        '-R "select[model==m && (a || b)]"',
        '-R "rusage[mem=5,lic=1]"',
        "-M 1024",
        '-gpu "num=1:j_exclusive=yes:mode=exclusive_process"',
        '-R "affinity[core(1)]"',
        '-R "rusage[x=1||y=1]"',
    ]


@pytest.mark.parametrize(
    ("fields", "field", "fix"),
    [
        ({"array": "0-9%2"}, "array", "1-10%2"),
        ({"warning": {"requeues": 1}}, "warning.requeues", ""),
        ({"time": "1m", "warning": {"before": "20s"}}, "warning.before", None),
        ({"tasks": 4, "gpus": {"count": 2, "per": "job"}}, "nodes", None),
        ({"command": "true\n#BSUB -n 99"}, "command", None),
        ({"directives": ["--nice=5"]}, "directives", None),
    ],
)
def test_what_lsf_cannot_do_is_an_error_beside_its_field(fields, field, fix):
    (finding,) = errors_in(LSF.check(JobSpec(**{"command": "true", **fields}), site()))

    assert (finding.field, next((one.value for one in finding.fixes), None)) == (field, fix)


@pytest.mark.parametrize(
    "line", ["-W 4:00:00", "-n four", "-J a[0-3]", "-J a[1-$N]", "-Is", "-J 'open", "-J a b", "-q"]
)
def test_what_bsub_would_refuse_gets_an_error_on_its_line(line):
    plan = LSF.plan(Batch(script=f"#!/bin/bash\ntrue\n#BSUB {line}\n"), site())

    assert [finding.line for finding in errors_in(plan.findings)] == [3]


LAYOUTS = [{}, {"cpus": 4}, {"tasks": 8}, {"tasks": 4, "nodes": 1}]
LAYOUTS.append({"tasks": 8, "nodes": 2, "tasks_per_node": 4})
OPTIONAL = {
    "time": st.integers(1, 9999).map("{}m".format),
    "memory": st.integers(1, 999).map("{}G".format),
    "scratch": st.integers(1, 999).map("{}G".format),
    "array": st.sampled_from(["1-9%2", "2-20:3", "4"]),
    "gpus": st.fixed_dictionaries(
        {"count": st.integers(1, 8)},
        optional={"model": st.just("A100"), "min_memory": st.just("11G")},
    ),
    "mail": st.sampled_from([{}, {"on": ["begin", "fail"], "address": "a@b"}]),
    "whole_nodes": st.booleans(),
    **dict.fromkeys(("account", "partition", "cpu_model"), st.just("x.1")),
}


@given(
    st.sampled_from(LAYOUTS),
    st.fixed_dictionaries({}, optional=OPTIONAL),
    st.sampled_from([{}, EULER, {"memory_unit": "GB", "memory_per": "cpu"}]),
)
def test_a_written_script_imports_as_the_same_request(layout, fields, habits):
    command = "mpirun x" if "tasks" in layout else "x"
    spec, target = JobSpec(name="n", command=command, **layout, **fields), site(**habits)
    script = LSF.write_script(spec, target)

    twin = LSF.import_script(script, target).spec

    assert LSF.write_script(twin, target) == script
    assert [line[:2] for line in twin.directives] == ["-o", "-e"]


@given(st.text("a #'\"\\$-[]", max_size=8))
def test_any_value_survives_a_directive(text):
    (line,) = as_directives([Option("-Jd", text)])

    assert read_script(f"#BSUB {line} # note").options == [Option("-Jd", text, 1)]


PIECES = ["-R ", "-gpu ", "-J ", "-n ", "-W ", "-M ", "rusage[", "span[", "select[", "]", "[", '"']
PIECES += ["mem=", "num=", "ptile=", "ngpus_excl_p=", "/task", "0", "4", "999999", ":", " ", "||"]


@given(st.lists(st.lists(st.sampled_from(PIECES), max_size=8).map("".join), max_size=5))
def test_any_header_is_read_or_refused_with_a_message(lines):
    with contextlib.suppress(Invalid):
        script, _ = mend("".join(f"#BSUB {line}\n" for line in lines) + "true")
        twin = LSF.write_script(LSF.import_script(script, site()).spec, site())
        assert read_script(twin).value("-J") is not None


@settings(max_examples=30)
@given(
    st.lists(st.sampled_from(["$(id)", "`id`", "'", " ", "%", "%J", "%I", ";", "\\"])).map("".join)
)
def test_paths_and_arguments_stay_text_on_the_way_to_the_job(tmp_path, text):
    (tmp_path / "bsub").write_text("#!/bin/sh\nLSB_JOBID=7 exec bash\n")
    (tmp_path / "bsub").chmod(0o700)
    script = f'#!/bin/sh -e\n#BSUB -oo "log{text[:99]}"\nprintf %s "$1"\n'
    (tmp_path / "job.sh").write_text(script)
    batch = Batch(script=script, folder=str(tmp_path), arguments=[f"{text}\n#BSUB -H"])

    command = LSF.submit(batch, f"{tmp_path}/job.sh", "ab", site())
    subprocess.run(command.argv, env={"PATH": f"{tmp_path}:/usr/bin:/bin"}, check=True)

    log = LSF.log_path(LSF.plan(batch, site()).stdout, LogOwner("alice", "job", "7"))
    assert (tmp_path / log).read_text() == batch.arguments[0]
