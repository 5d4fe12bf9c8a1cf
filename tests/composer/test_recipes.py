"""Each starter recipe goes through the form and runs, with stand-ins for what it calls."""

import pytest

from app.composer import form
from app.library.starters import recipes
from tests.support.slurm import IMAGES

# Says how it was called, and checks and uses the folders that it is given.
PROGRAM = """\
#!/bin/sh
echo "$(basename "$0") $* env=$CONDA_DEFAULT_ENV"
while [ $# -gt 0 ]; do
    case $1 in
        --data) cat "$2/sample" || exit 1 ;;
        --checkpoints) echo weights > "$2/last.pt" || exit 1 ;;
    esac
    shift
done
"""
CONDA = "conda() { [ $1 = activate ] && export CONDA_DEFAULT_ENV=$2; }\n"
EXPECTED = {
    "cpu": "python analyse.py",
    "training": "env=ml\nthe data",
    "large-model": "python train.py --checkpoints /",
    "multi-gpu": "torchrun --nnodes=1 --nproc_per_node=4 --rdzv_backend=c10d",
    "sweep": "--lr 0.1 --batch-size 16 --seed 0 env=ml",
    "container": "--checkpoints /output env=\nthe data",
    "debugging": "JobId=",
    "mpi": "simulate  env=\n" * 24,
    "matlab": "matlab -nodisplay -singleCompThread -batch fit_model(",
}


@pytest.fixture(scope="module")
def project(slurm, containers):
    for path in ("project/simulate", "bin/python", "bin/torchrun", "bin/matlab"):
        slurm.put("dave", path, PROGRAM)
    slurm.put("dave", "miniconda3/etc/profile.d/conda.sh", CONDA)
    slurm.put("dave", "data/dataset/sample", "the data\n")
    slurm.run(
        "dave",
        "mkdir -p miniconda3/conda-meta containers && tar -cf data/dataset.tar -C data dataset && "
        f"cd containers && tar -xf {IMAGES}/busybox.tar && cp ~/bin/python busybox.sif/bin/ && "
        "mkdir -p busybox.sif/data busybox.sif/output && tar -cf ml_stack.tar busybox.sif",
    )
    yield
    slurm.run("dave", "rm -rf project bin miniconda3 data containers")


def test_every_recipe_runs_under_eulers_rules(project, on_euler, slurm):
    jobs = {}
    for name, recipe in recipes().items():
        values = form.fill(recipe.spec) | {"cluster": "euler", "modules": "eth_proxy"}
        reply = on_euler.pages.post("/compose", data=values)
        assert reply.status_code == 303, (name, reply.text)
        jobs[name] = {"id": reply.headers["location"].rpartition("/")[2]}

    assert jobs.keys() == EXPECTED.keys()
    for name, job in jobs.items():
        jobs[name] = job = on_euler.finish(job, 120)
        assert job["state"] == "completed", (name, on_euler.log(job, stream="stderr"))
        assert EXPECTED[name] in on_euler.log(job), name
    assert jobs["sweep"]["tasks"] == {"completed": 25}
    assert "--lr 0.00001 --batch-size 128" in on_euler.log(jobs["sweep"], task=23)
    assert slurm.run("dave", "cat project/results/*/*/last.pt") == "weights\n" * 3


@pytest.mark.parametrize("name", recipes())
def test_the_form_holds_all_of_a_recipe(name):
    spec = recipes()[name].spec

    assert form.read_spec(form.fill(spec)) == spec
