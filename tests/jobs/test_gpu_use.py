import os
import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st

from app.jobs.gpu_use import MOST_POINTS, Series
from app.schedulers import SCHEDULERS
from app.spec.job import JobSpec
from app.spec.site import Profile, Target

START = 1_800_000_000


def series(text):
    (found := Series()).read(text, START)
    return found


@given(
    st.lists(
        st.tuples(st.integers(0, 10**6), st.integers(0, 100), st.integers(0, 9999)), min_size=1
    )
)
def test_thinning_keeps_the_mean_and_the_peak(samples):
    found = series(
        "".join(f"{START + at}, 0, {use}, {memory}, 9999\n" for at, use, memory in samples)
    )

    assert len(found.cards[0].points) <= MOST_POINTS
    assert found.total.use == sum(use for _, use, _ in samples) / len(samples)
    assert found.total.memory == max(memory for _, _, memory in samples)


def test_complaints_and_an_earlier_attempts_samples_are_passed_over():
    assert not series(f"{START}, No devices were found\n{START - 5}, 0, 9, 9, 9\n\0\0\n").cards


def test_a_card_that_does_not_report_its_use_is_not_called_idle():
    found = series("".join(f"{START + at}, 0, [N/A], 500, 9999\n" for at in (0, 9000)))

    assert (found.idle_cards, found.total.use, found.total.memory) == (0, None, 500)


@pytest.mark.parametrize("nvidia_smi", ["exit 9", "echo broken >&2", "sleep 30", None])
def test_sampling_neither_fails_nor_holds_up_a_job(tmp_path, nvidia_smi):
    (tmp_path / "gpu").mkdir()
    if nvidia_smi:
        (tmp_path / "nvidia-smi").write_text(f"#!/bin/sh\n{nvidia_smi}\n")
        (tmp_path / "nvidia-smi").chmod(0o755)
    target = Target(Profile(title="Test", scheduler="slurm", folder=str(tmp_path)))
    script = SCHEDULERS["slurm"].write_script(
        JobSpec(command="true & wait; echo done", gpus={}), target
    )
    env = {"PATH": f"{tmp_path}:{os.defpath}", "CUDA_VISIBLE_DEVICES": "0", "SLURM_JOB_ID": "1"}

    done = subprocess.run(["bash", "-c", script], env=env, capture_output=True, timeout=20)

    assert (done.returncode, done.stdout, done.stderr) == (0, b"done\n", b"")
