"""Composed jobs and plain scripts on the real Slurm."""

import uuid
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.portal import text_until
from tests.support.slurm import ALICE, IMAGES
from tests.support.waiting import eventually


def test_slurm_gets_exactly_the_resources_asked_for(on_slurm, slurm):
    job = on_slurm.run(
        "echo $CUDA_VISIBLE_DEVICES",
        name="train #2",
        cpus=3,
        memory="1.5G",
        time="1h30",
        scratch="10G",
        gpus={"count": 2, "model": "nvidia_geforce_rtx_4090"},
    )

    shown = slurm.show_job(ALICE, job["scheduler_id"])
    assert (shown["NumCPUs"], shown["MinMemoryNode"]) == ("3", "1.50G")
    assert (shown["TimeLimit"], shown["MinTmpDiskNode"]) == ("01:30:00", "10G")
    assert "gres/gpu:nvidia_geforce_rtx_4090=2" in shown["TRES"]
    assert (job["name"], job["state"], job["exit_code"]) == ("train #2", "completed", 0)
    assert on_slurm.log(job).count(",") == 1


def test_the_preview_the_record_and_the_submitted_file_are_the_same_bytes(on_slurm):
    spec = {"command": "cat $0 # naïve", "memory": "100M"}
    preview = on_slurm.api.post("/scripts/render", json={"cluster": "hpc", "spec": spec}).json()

    job = on_slurm.run(**spec)

    assert preview["script"] == job["script"] == on_slurm.log(job)


def test_the_script_also_works_when_given_to_sbatch_by_hand(on_slurm, slurm):
    job = on_slurm.run('test "$ETH_PROXY_LOADED" = 1; exit 9', modules=["eth_proxy"])

    said = slurm.run(ALICE, "cd /tmp; sbatch --wait; echo status $?", stdin=job["script"])

    assert "status 9" in said


@pytest.mark.parametrize(
    ("command", "exit_code"),
    [
        ("echo one\n(exit 7)\necho two", 7),
        ("echo one; exit 255", 255),
        ("false | echo one", 1),
        ("trap 'echo one' EXIT; exit 3", 3),
    ],
)
def test_the_first_failure_ends_the_job_with_its_exit_code(on_slurm, command, exit_code):
    job = on_slurm.run(command)

    assert (job["state"], job["exit_code"], on_slurm.log(job)) == ("failed", exit_code, "one\n")


def test_a_job_never_runs_without_its_working_directory(on_slurm):
    refusal = on_slurm.try_submit("pwd", workdir="~/no such folder").json()
    assert refusal["field"] == "workdir"
    assert f"/cluster/home/{ALICE}/no such folder: No such file" in refusal["detail"]

    job = on_slurm.run("pwd", workdir="$KNOWN_ONLY_IN_THE_JOB")
    assert (job["state"], on_slurm.log(job)) == ("failed", "")


def test_paths_expand_and_variables_arrive_as_typed(on_slurm):
    value = "a 'b' $HOME `c`\n#PBS -l walltime=9:00:00"
    job = on_slurm.run('pwd; echo "$X"', workdir="/cluster/scratch/$USER", env={"X": value})

    assert on_slurm.log(job) == f"/cluster/scratch/{ALICE}\n{value}\n"


def test_pythons_lines_arrive_while_it_runs_and_cancel_ends_it(on_slurm):
    job = on_slurm.submit("python3 -c \"import time; print('epoch 1'); time.sleep(300)\"")

    with on_slurm.follow(job) as events:
        assert text_until(events, "\n") == "epoch 1\n"
        on_slurm.wait_for(job, "running")
        cancelled = on_slurm.cancel(job)
        assert list(events)[-1] == ("end", {"state": "cancelled", "problem": None})
    assert (cancelled["state"], cancelled["exit_code"]) == ("cancelled", None)


@pytest.mark.parametrize("image", ["busybox.sif", "busybox.tar", "bash.tar"])
def test_every_line_runs_inside_the_container(on_slurm, containers, image):
    command = "cat /etc/image-name\necho \"gpu $CUDA_VISIBLE_DEVICES\" 'it)s'\nfalse\necho no"
    job = on_slurm.run(command, container={"image": f"{IMAGES}/{image}"}, gpus={"count": 1})

    name, gpu = on_slurm.log(job).splitlines()
    assert name == image.partition(".")[0]
    assert gpu.split()[1].isdigit()
    assert (job["state"], job["exit_code"]) == ("failed", 1)


def test_an_array_counts_its_tasks_and_has_a_log_for_each(on_slurm):
    job = on_slurm.run("echo task $SLURM_ARRAY_TASK_ID; ((SLURM_ARRAY_TASK_ID != 4))", array="2-4")

    assert (job["state"], job["tasks"]) == ("failed", {"failed": 1, "completed": 2})
    assert on_slurm.log(job, task=3) == "task 3\n"
    assert on_slurm.api.get(f"/jobs/{job['id']}/log?task=9").status_code == 404


def test_cancelling_an_array_accounts_for_the_tasks_that_never_ran(on_slurm):
    job = on_slurm.submit("sleep 300", array="1-40%2", memory="10M")
    eventually(lambda: on_slurm.job(job)["tasks"] == {"running": 2, "pending": 38})

    assert on_slurm.cancel(job)["tasks"] == {"cancelled": 40}


def test_a_held_script_is_held_and_can_be_cancelled(on_slurm):
    job = on_slurm.submit(script="#!/bin/bash\n#SBATCH --hold\ntrue\n")

    assert on_slurm.wait_for(job, "held")["reason"] == "JobHeldUser"
    assert on_slurm.cancel(job)["started_at"] is None
    assert on_slurm.log(job) == ""


def test_log_folders_exist_before_sbatch_runs(on_slurm):
    folder = f"/cluster/scratch/%u/{uuid.uuid4()}/new logs"
    job = on_slurm.run(script=f'#!/bin/bash\n#SBATCH -o "{folder}/%x-%j.out" -J n\necho here\n')

    assert (job["state"], on_slurm.log(job)) == ("completed", "here\n")


@pytest.mark.parametrize("path", ["~/x.out", "/cluster/scratch/$USER/x.out"])
def test_a_directive_that_slurm_would_not_expand_is_refused(on_slurm, path):
    reply = on_slurm.try_submit(script=f"#!/bin/bash\n#SBATCH --output={path}\ntrue\n")

    assert reply.status_code == 422
    assert reply.json()["findings"][0]["line"] == 2
    assert "does not expand" in reply.json()["detail"]


def test_a_script_saved_on_windows_is_mended_with_a_note(on_slurm):
    job = on_slurm.submit(script="\ufeff\r\n#!/bin/bash\r\n#SBATCH -o /dev/null\r\ntrue\r\n")

    assert [finding["severity"] for finding in job["findings"]] == ["info"] * 3
    assert on_slurm.finish(job)["script"] == "#!/bin/bash\n#SBATCH -o /dev/null\ntrue\n"
    assert on_slurm.job(job)["state"] == "completed"


@pytest.mark.parametrize(
    ("spec", "field", "words"),
    [
        ({"directives": ["--mem=9T"]}, "memory", "No node has that much memory"),
        ({"directives": ["--time=30-0"]}, "time", "longer than the cluster allows"),
        ({"directives": ["--gpus=h900:1"]}, None, "Check the GPU model"),
        ({"account": "other"}, "account", "an account that you belong to"),
    ],
)
def test_a_refusal_comes_in_plain_words_and_leaves_no_job(on_slurm, spec, field, words):
    reply = on_slurm.try_submit("true", **spec)

    assert (reply.status_code, reply.json()["field"]) == (422, field)
    assert words in reply.json()["detail"]
    assert on_slurm.jobs() == []


def test_two_memory_options_are_refused(on_slurm):
    reply = on_slurm.try_submit(script="#!/bin/bash\n#SBATCH --mem=1G --mem-per-cpu=1G\ntrue\n")

    assert "mutually exclusive" in reply.json()["detail"]


def test_login_variables_give_defaults_but_never_override_the_script(slurm, portal, bob):
    portal.add_cluster("hpc", slurm)
    bashrc = (
        "echo 'Welcome, 3 notices'; printf '\\xff\\xfe'\n"
        "export SBATCH_TIMELIMIT=9 SBATCH_MEM_PER_CPU=5 SBATCH_WAIT=1 SBATCH_ACCOUNT=other\n"
        "export SQUEUE_PARTITION=gpu.4h SLURM_TIME_FORMAT=relative"
    )
    with slurm.bashrc_starting_with("bob", bashrc):
        bob.connect_to_real("hpc", slurm, "bob")

    job = bob.run("true", time="20m", memory="100M")

    shown = slurm.show_job("bob", job["scheduler_id"])
    assert (shown["TimeLimit"], shown["MinMemoryNode"]) == ("00:20:00", "100M")
    assert (shown["Account"], job["state"]) == ("other", "completed")


def test_far_more_requests_than_sshd_has_channels_share_one_link(on_slurm):
    job = on_slurm.run(r"printf 'a\xffb'")

    with ThreadPoolExecutor(30) as pool:
        logs = list(pool.map(lambda _: on_slurm.log(job), range(90)))

    assert logs == ["a\ufffdb"] * 90


def test_a_job_that_ended_while_the_portal_was_down_is_caught_up(on_slurm, slurm, portal):
    job = on_slurm.submit("sleep 1; exit 3")
    portal.stop()
    eventually(lambda: slurm.show_job(ALICE, job["scheduler_id"])["JobState"] == "FAILED")
    portal.start()

    assert on_slurm.finish(job)["exit_code"] == 3
