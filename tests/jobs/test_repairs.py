"""What a repair changes, for composed jobs and for scripts."""

from datetime import UTC, datetime

import pytest

from app.jobs.diagnosis import Diagnosis
from app.jobs.diagnosis.repairs import repair
from app.jobs.models import Run
from app.jobs.reruns import Request
from app.schedulers import SCHEDULERS
from app.spec.inventory import Inventory, NodeKind, Partition
from app.spec.job import JobSpec
from app.spec.resources import Resources
from app.spec.site import Profile, Target

SLURM = SCHEDULERS["slurm"]
NODES = NodeKind(
    count=1,
    cpus=64,
    memory=100 * 1024,
    scratch=0,
    gpus={"rtx_4090": 4, "h100": 2},
    partitions=["short", "long"],
)
TARGET = Target(
    Profile(title="Test", scheduler="slurm", proxy_module="eth_proxy"),
    inventory=Inventory(
        nodes=[NODES],
        partitions=[Partition(name="short", max_time=3600), Partition(name="long", max_time=86400)],
    ),
)


def composed(command="true", **spec):
    return Request(SLURM, TARGET, JobSpec(command=command, **spec))


def script(body, *directives):
    return Request(SLURM, TARGET, Resources(directives=list(directives)), f"#!/bin/bash\n{body}\n")


def mended(request, cause, details=None, **given):
    diagnosis = Diagnosis(cause=cause, title="", remedy="", details=details or {}).model_dump()
    run = Run(
        job_id=1,
        submitted_at=datetime.now(UTC),
        state="failed",
        scheduler_state="",
        diagnosis=diagnosis,
        **given,
    )
    found = repair(request, run)
    return found and found.request


def options(request):
    return SLURM.overrides(request.fields, request.script, TARGET)


@pytest.mark.parametrize(
    ("had", "nodes", "gets"), [(8, 1, 16), (16, 2, 16), (80, 1, 100), (100, 1, None)]
)
def test_memory_doubles_up_to_the_largest_node(had, nodes, gets):
    request = mended(composed(), "host_memory", memory=had * 1024, node_count=nodes)

    assert (request and request.spec.memory // 1024) == gets


def test_more_memory_replaces_the_option_that_a_script_was_submitted_with():
    request = script("true", "--mem-per-cpu=1G", "--cpus-per-task=4")

    assert sorted(options(mended(request, "host_memory", memory=4096, cpus=4))) == [
        "--cpus-per-task=4",
        "--mem-per-cpu=2G",
    ]


def test_memory_for_each_cpu_doubles_however_many_nodes_the_tasks_were_spread_over():
    request = script("#SBATCH -n 64 --mem-per-cpu=2G\ntrue")

    request = mended(request, "host_memory", memory=128 * 1024, cpus=64, node_count=4)

    assert options(request) == ["--mem-per-cpu=4G"]


def test_a_module_is_loaded_after_a_purge_and_never_in_another_language():
    request = mended(script("module --force purge\npip install x"), "no_internet")
    python = Request(SLURM, TARGET, Resources(), "#!/usr/bin/env python3\nprint()\n")

    assert request.script.endswith("purge\nmodule load eth_proxy\npip install x\n")
    assert mended(python, "no_internet") is None


def test_more_time_leaves_a_partition_that_is_too_short_and_stops_at_the_longest():
    spec = mended(composed(time="1h", partition="short"), "time_limit", time_limit=3600).spec

    assert (spec.time, spec.partition) == (7200, "long")
    assert mended(composed(), "time_limit", time_limit=86400) is None
    assert mended(composed(time="4h"), "time_limit", time_limit=600) is None  # A test run.


@pytest.mark.parametrize("known", [{"gpu_model": "rtx_4090"}, {"details": {"capacity": "23.64"}}])
def test_gpu_memory_gets_a_larger_card_and_no_more_host_memory(known):
    spec = mended(composed(gpus={"count": 2}, memory="8G"), "gpu_memory", **known).spec

    assert (spec.gpus.count, spec.gpus.min_memory, spec.memory) == (2, 80 * 1024, 8192)
    request = mended(script("#SBATCH --gres=gpu:rtx_4090:2\ntrue"), "gpu_memory", **known)
    assert options(request) == ["--gres=gpu:h100:2"]


def test_on_the_largest_card_there_is_no_repair():
    assert mended(composed(gpus={}), "gpu_memory", gpu_model="h100") is None


def test_a_container_gets_nv_and_a_job_without_a_gpu_gets_one():
    request = mended(script("apptainer exec \\\n  a.sif python a.py"), "no_gpu")

    assert "apptainer exec --nv \\\n" in request.script
    assert options(request) == ["--gpus=1"]
    assert mended(script("singularity exec -B /x \\\n --nv a.sif true"), "no_gpu", gpus=1) is None


@pytest.mark.parametrize(
    ("cause", "line"),
    [
        ("no_internet", "module load eth_proxy"),
        ("no_module_command", ". /etc/profile"),
        ("conda_not_set_up", 'eval "$(conda shell.bash hook)"'),
        ("nccl_timeout", "export NCCL_DEBUG=INFO"),
    ],
)
def test_a_line_goes_in_below_a_scripts_directives(cause, line):
    request = mended(script("#SBATCH -t 5\nconda activate ml"), cause)

    assert request.script == f"#!/bin/bash\n#SBATCH -t 5\n{line}\nconda activate ml\n"


def test_the_proxy_module_is_added_once():
    request = mended(composed(modules=["gcc"]), "no_internet")

    assert request.spec.modules == ["gcc", "eth_proxy"]
    assert mended(request, "no_internet") is None


def test_mpi_gets_tasks_for_its_cpus():
    spec = mended(composed(cpus=8), "mpi_slots", {"slots": "8"}).spec

    assert (spec.tasks, spec.cpus) == (8, 1)


def test_some_of_an_arrays_tasks_keep_its_throttle():
    assert options(script("true", "--array=1-50%5").for_tasks([3, 7])) == ["--array=3,7%5"]
