"""Real failures on the real Slurm, each with its diagnosis, and jobs that come from a shell."""

import csv
import io

import pytest

from tests.support.slurm import ALICE, IMAGES
from tests.support.waiting import eventually

GREEDY = "python3 -c 'import time; x = b\"x\" * 2**28; time.sleep(3)'"
SWEEP = {"grid": {"LR": ["0.1", "=1+1", "0.02"]}}


def again(member, job, **how):
    reply = member.api.post(f"/jobs/{job['id']}/again", json=how)
    assert reply.status_code == 201, reply.text
    return member.finish(reply.json())


def test_a_job_out_of_memory_is_diagnosed_and_completes_once_repaired(on_slurm, slurm):
    job = on_slurm.run(GREEDY, memory="60M")

    by_kernel = "cgroup" in (slurm.folder / "etc" / "memory-limits").read_text()
    assert job["state"] == ("out_of_memory" if by_kernel else "failed")
    assert (job["diagnosis"]["cause"], job["repair"]) == ("host_memory", "1 GB of memory")
    composer = on_slurm.pages.get(f"/compose?again={job['id']}&repair=true").text
    assert "Changed to run with 1 GB of memory" in composer

    repaired = again(on_slurm, job, repair=True)

    assert (repaired["state"], repaired["diagnosis"]) == ("completed", None)
    # A reading from its first moments may come before accounting's.
    eventually(lambda: 256 <= (on_slurm.runs(repaired)[0]["peak_memory"] or 0) < 400)


def test_a_missing_module_is_named(on_slurm):
    job = on_slurm.run("module load nosuch/1.0")

    assert (job["state"], job["diagnosis"]["title"]) == (
        "failed",
        "The cluster has no module nosuch/1.0",
    )


def test_a_missing_bind_is_named_and_the_exit_code_is_the_scripts(on_slurm, containers):
    job = on_slurm.run(f"apptainer exec --bind /no/such:/data {IMAGES}/busybox.sif true")

    assert (job["diagnosis"]["cause"], job["exit_code"]) == ("missing_bind", 255)
    assert "Create /no/such" in on_slurm.pages.get(f"/jobs/{job['id']}").text
    eventually(lambda: on_slurm.runs(job)[0]["cpu_seconds"] is not None, timeout=100)
    assert on_slurm.job(job)["exit_code"] == 255


def test_a_cancel_from_here_is_told_from_one_from_elsewhere(on_slurm, slurm):
    jobs = [on_slurm.submit("sleep 300", memory="10M") for _ in range(3)]
    for job in jobs:
        on_slurm.wait_for(job, "running")

    slurm.run(ALICE, f"scancel {jobs[0]['scheduler_id']}")
    on_slurm.pages.post("/jobs/cancel", data={"job": [job["id"] for job in jobs[1:]]})

    ends = [(job["state"], job["diagnosis"]["cause"]) for job in map(on_slurm.finish, jobs)]
    assert ends == [("cancelled", "cancelled"), *[("cancelled", "cancelled_by_you")] * 2]


def test_a_completed_script_whose_log_ends_in_a_traceback_is_flagged_and_told(on_slurm):
    job = on_slurm.run(
        script="#!/bin/bash\n#SBATCH -o .batchdeck/logs/%j\npython3 -c 1/0\necho Done\n"
    )

    assert (job["state"], job["diagnosis"]["cause"]) == ("completed", "exception")
    assert "ends in a traceback" in on_slurm.pages.get("/").text
    assert on_slurm.told_of(job)[0]["event"] == "failure"


def test_a_sweep_is_a_table_and_only_its_failed_tasks_run_again(on_slurm):
    command = """echo "acc=$((SLURM_ARRAY_TASK_ID * 5 + 5))"; python3 -c "float('$LR')\""""
    job = on_slurm.run(command, sweep=SWEEP, memory="50M")
    here = f"/jobs/{job['id']}"
    assert on_slurm.api.patch(here, json={"metric": "acc=("}).status_code == 422

    on_slurm.api.patch(here, json={"metric": r"acc=(\d+)"}).raise_for_status()

    tasks = on_slurm.api.get(f"{here}/tasks", params={"sort": "-metric"}).json()["items"]
    assert [(t["metric"], t["parameters"]["LR"], t["state"]) for t in tasks] == [
        ("15", "0.02", "completed"),
        ("10", "=1+1", "failed"),
        ("5", "0.1", "completed"),
    ]
    exported = on_slurm.pages.get(f"{here}/tasks.csv?sort=$LR").content.decode("utf-8-sig")
    assert [row["LR"] for row in csv.DictReader(io.StringIO(exported))] == ["0.02", "0.1", "'=1+1"]
    assert [item["event"] for item in on_slurm.told_of(job) if item["event"] != "start"] == [
        "failure"
    ]

    rerun = again(on_slurm, job, tasks="failed")

    assert rerun["tasks"] == {"failed": 1}
    assert "'=1+1'" in rerun["diagnosis"]["evidence"][-1]


def test_an_arrays_failures_are_told_and_repaired_by_cause(on_slurm):
    cases = f"case $SLURM_ARRAY_TASK_ID in 1) echo odd; exit 3;; 2) {GREEDY};; esac"
    job = on_slurm.run(f"{cases} # of $SLURM_ARRAY_TASK_COUNT", array="0-2", memory="60M")

    page = on_slurm.pages.get(f"/jobs/{job['id']}").text
    assert 'aria-label="From the log">odd' in page
    assert "the 2 failed tasks again" in page
    composer = on_slurm.pages.get(f"/compose?again={job['id']}&repair=true&tasks=failed").text
    assert "Only the task numbers that failed: 2." in composer
    assert "SLURM_ARRAY_TASK_COUNT will describe just these" in composer


def test_a_script_that_outlives_its_childs_memory_kill_is_still_diagnosed(on_slurm):
    job = on_slurm.run(f"{GREEDY} || true", memory="60M")

    assert (job["state"] != "completed", job["diagnosis"]["cause"]) == (True, "host_memory")


def test_export_none_before_srun_gets_a_warning_whose_advice_works(on_slurm):
    script = "#!/bin/bash\n#SBATCH --export=NONE -o /dev/null\n%s\nsrun hostname\n"

    assert (
        "SLURM_EXPORT_ENV=ALL"
        in on_slurm.scripts("check", script=script % "")["findings"][0]["message"]
    )
    mended = on_slurm.submit(script=script % "export SLURM_EXPORT_ENV=ALL")
    assert (mended["findings"], on_slurm.finish(mended)["state"]) == ([], "completed")


def test_an_array_is_held_and_released_and_single_tasks_are_cancelled(on_slurm):
    job = on_slurm.submit("sleep 300", array="1-4%1", memory="10M")
    here = f"/jobs/{job['id']}"

    def after(action, tasks, **query):
        on_slurm.api.post(f"{here}/{action}", params=query).raise_for_status()
        eventually(lambda: on_slurm.job(job)["tasks"] == tasks)

    eventually(lambda: on_slurm.job(job)["tasks"] == {"running": 1, "pending": 3})
    after("hold", {"running": 1, "held": 3})
    after("cancel", {"held": 2, "cancelled": 2}, task=[1, 3])
    assert on_slurm.job(job)["explanation"] == "You have put it on hold."
    after("release", {"running": 1, "pending": 1, "cancelled": 2})

    assert on_slurm.cancel(job)["tasks"] == {"cancelled": 4}


def test_a_running_job_shows_its_use_and_its_own_gpu(on_slurm, slurm, folder, brisk):
    slurm.put(ALICE, f"{folder}/bin/nvidia-smi", '#!/bin/sh\necho "${1#--id=}, 80, 1000, 24564"\n')
    slurm.put(ALICE, f"{folder}/bin/activate", f"PATH={folder}/bin:$PATH\n")
    busy = "python3 -c 'x = b\"x\" * 2**26\nwhile True: pass'"
    job = on_slurm.submit(busy, venv=folder, gpus={"count": 1}, memory="256M", cpus=2)

    def measured():
        runs = on_slurm.runs(job)
        return runs and (runs[0]["peak_memory"] or 0) >= 64 and runs[0]["gpu_memory"] and runs[0]

    run = eventually(measured)
    on_slurm.cancel(job)

    assert (run["state"], run["efficiency"]["gpu"], run["gpu_memory"]) == ("running", 0.8, 1000)
    assert 0.25 <= run["efficiency"]["memory"] < 0.5
    assert "GPU use over time" in on_slurm.pages.get(f"/jobs/{job['id']}").text


def test_a_requeued_job_shows_both_attempts(on_slurm, slurm, brisk):
    job = on_slurm.submit(
        "((SLURM_RESTART_COUNT)) || sleep 300", memory="10M", directives=["--requeue"]
    )
    on_slurm.wait_for(job, "running")
    requeue = f"sleep 1; scontrol requeue {job['scheduler_id']}"
    eventually(lambda: slurm.run(ALICE, requeue, check=False) == "")

    on_slurm.wait_for(job, "pending")
    on_slurm.cancel(job)

    assert [run["scheduler_state"] for run in on_slurm.runs(job)] == ["REQUEUED", "CANCELLED"]


@pytest.mark.parametrize(
    ("submit", "log"),
    [
        ("sbatch -t 7 --mem=50M run.sh word", "file word\n"),
        ("sbatch -J 'my run' -t 7 -D . run.sh", "file\n"),
        ("sbatch --wrap 'echo first' -t 7 --mem=50M", "first\n"),
        ("sbatch -t 7 --mem=50M --wrap 'echo wrapped'", "wrapped\n"),
        ("sbatch -t 7 --mem=50M -o out.%j < run.sh", "file\n"),
    ],
)
def test_a_job_from_a_shell_appears_with_its_log_and_runs_again(
    on_slurm, slurm, folder, brisk, submit, log
):
    slurm.put(ALICE, f"{folder}/run.sh", "#!/bin/bash\necho file $1\n")
    scheduler_id = slurm.run(ALICE, f"cd {folder}; {submit}").split()[-1]

    (job,) = eventually(lambda: on_slurm.jobs(from_shell=True, q=scheduler_id))
    eventually(lambda: "Submitted with" in on_slurm.pages.get(f"/jobs/{job['id']}").text)
    assert on_slurm.finish(job)["state"] == "completed"
    assert on_slurm.log(job) == log

    rerun = again(on_slurm, job)

    assert (on_slurm.log(rerun), on_slurm.runs(rerun)[0]["time_limit"]) == (log, 420)
    assert slurm.show_job(ALICE, rerun["scheduler_id"])["WorkDir"].rstrip("/.") == folder
    assert rerun["name"] == job["name"]


def test_a_log_that_cannot_be_opened_is_diagnosed_without_a_log(on_slurm, slurm, brisk):
    scheduler_id = slurm.run(ALICE, "sbatch -o /proc/no/log --wrap true").split()[-1]

    (job,) = eventually(lambda: on_slurm.jobs(from_shell=True, q=scheduler_id))

    assert on_slurm.finish(job)["diagnosis"]["cause"] == "log_not_opened"
