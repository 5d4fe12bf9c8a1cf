"""Results come back from local scratch however a job ends, on the real Slurm."""

import pytest

from tests.support.portal import text_until
from tests.support.slurm import ALICE, IMAGES
from tests.support.waiting import eventually

# Writes one file at once, and another only when it is told to stop.
PROGRAM = """\
echo early > "$TMPDIR/out/first"
trap 'sleep 0.3; echo late > "$TMPDIR/out/last"; exit 1' TERM
echo started
while :; do sleep 0.1 || true; done
"""
SLOW_COPY = '#!/bin/sh\n[ "$1" = -al ] || sleep 7\nexec /bin/cp "$@"\n'  # KillWait is 5 s.
CONTAINER = {"container": {"image": f"{IMAGES}/busybox.tar"}}


@pytest.fixture
def start(on_slurm, slurm, folder):
    slurm.put(ALICE, f"{folder}/program", PROGRAM)

    def start(command="sh program", *, slow_copy=False, **spec):
        spec = {"workdir": folder, "results": {"folder": "out"}, "memory": "100M", **spec}
        if slow_copy:
            slurm.put(ALICE, f"{folder}/venv/bin/cp", SLOW_COPY)
            slurm.put(ALICE, f"{folder}/venv/bin/activate", f"PATH={folder}/venv/bin:$PATH\n")
            spec["venv"] = "venv"
        return on_slurm.submit(command, **spec)

    return start


@pytest.fixture
def saved(slurm, folder):
    def saved(job, task=""):
        path = f"{folder}/results/{job['scheduler_id']}{task}/out"
        return slurm.run(ALICE, f"cat {path}/*", check=False).split()

    return saved


def until_started(member, job, **query):
    with member.follow(job, **query) as events:
        assert "started" in text_until(events, "started")


@pytest.mark.parametrize("code", [0, 7])
def test_after_success_and_failure_with_the_exit_code_kept(on_slurm, start, saved, code):
    job = on_slurm.finish(start(f'echo early > "$TMPDIR/out/a"; exit {code}'))

    assert (job["exit_code"], saved(job), job["results_saved"]) == (code, ["early"], {"saved": 1})
    assert "Results were saved to" in on_slurm.pages.get(f"/jobs/{job['id']}").text


@pytest.mark.parametrize(
    "more",
    [{}, CONTAINER, {"launcher": "srun", **CONTAINER}, {"slow_copy": True}],
    ids=["plain", "container", "srun", "slow"],
)
def test_cancel_waits_for_the_programs_last_words_and_the_copy(
    on_slurm, containers, start, saved, more
):
    job = start(**more)
    until_started(on_slurm, job)

    job = on_slurm.cancel(job)

    assert (job["state"], job["results_saved"]) == ("cancelled", {"saved": 1})
    assert saved(job) == ["early", "late"]


def test_an_edited_script_keeps_its_secrets_and_its_gentle_cancel(on_slurm, folder, start, saved):
    on_slurm.api.put("/secrets/EDITED", json={"value": folder})
    script = on_slurm.render("sh program", workdir=folder, results={}, secrets=["EDITED"])["script"]
    body = {
        "cluster": "hpc",
        "folder": folder,
        "script": script.replace("sh program", 'sh "$EDITED/program"'),
    }
    job = on_slurm.api.post("/jobs", json=body).json()
    until_started(on_slurm, job)

    job = on_slurm.cancel(job)

    assert (job["results"], saved(job)) == (f"{folder}/results", ["early", "late"])


def test_stop_now_does_not_wait_for_a_program_that_will_not_stop(on_slurm, start, saved):
    job = start('trap "" TERM; echo early > "$TMPDIR/out/a"; echo started; sleep 300')
    until_started(on_slurm, job)
    on_slurm.api.post(f"/jobs/{job['id']}/cancel")
    eventually(lambda: saved(job) == ["early"])
    assert "Stop now" in on_slurm.pages.get(f"/jobs/{job['id']}").text

    on_slurm.pages.post(f"/jobs/{job['id']}/cancel", data={"at_once": 1})

    assert on_slurm.finish(job)["results_saved"] == {"copied": 1}


def test_cancelling_an_array_saves_each_running_task_apart(on_slurm, start, saved):
    job = start(array="1-5%2")
    for task in (1, 2):
        until_started(on_slurm, job, task=task)

    job = on_slurm.cancel(job)

    assert (job["tasks"], job["results_saved"]) == ({"cancelled": 5}, {"saved": 2})
    assert saved(job, "_1") == saved(job, "_2") == ["early", "late"]


@pytest.mark.parametrize("more", [{}, CONTAINER], ids=["plain", "container"])
def test_after_running_out_of_memory(on_slurm, containers, slurm, start, saved, more):
    if "cgroup" not in (slurm.folder / "etc" / "memory-limits").read_text():
        pytest.skip("without cgroup v1, Slurm kills the script along with the program")
    hog = "awk 'BEGIN { s = \"x\"; while (1) s = s s }'"

    job = on_slurm.finish(start(f'echo early > "$TMPDIR/out/a"; {hog}', **more))

    assert (job["state"], saved(job)) == ("out_of_memory", ["early"])


def test_an_empty_folder_is_not_called_saved(on_slurm, start):
    assert on_slurm.finish(start('touch "$TMPDIR/a"'))["results_saved"] == {"empty": 1}


def test_a_link_among_the_results_still_leads_somewhere(on_slurm, start, saved):
    job = on_slurm.finish(start('cd "$TMPDIR/out"; echo best > a; ln -s "$PWD/a" b'))

    assert saved(job) == ["best", "best"]


def test_a_copy_that_fails_fails_the_job_and_says_so(on_slurm, start):
    job = on_slurm.finish(start('touch "$TMPDIR/out/a"; chmod 0 "$TMPDIR/out/a"'))

    assert (job["exit_code"], job["results_saved"]) == (74, {"lost": 1})
    assert "were not saved" in on_slurm.pages.get(f"/jobs/{job['id']}").text


@pytest.mark.timeout(240)
def test_at_a_real_time_limit(on_slurm, containers, slurm, folder, start, saved):
    """All in one test, since Slurm's shortest limit is a minute."""
    slurm.put(
        ALICE,
        f"{folder}/listener.py",
        "import signal, sys, time\n"
        "signal.signal(signal.SIGUSR1, lambda *_: (print('warned'), sys.exit(int(sys.argv[1]))))\n"
        "time.sleep(300)\n",
    )
    plain, inside, slow = (
        start(time="1m", **more) for more in ({}, CONTAINER, {"slow_copy": True})
    )
    warning = {"time": "1m", "warning": {"before": "40s"}}
    deaf = start(**warning, **CONTAINER)
    listener = start("python3 listener.py 0", launcher="srun", **warning)
    requeued = start(
        'cat "$TMPDIR/out/n" && exit; echo first > "$TMPDIR/out/n"; python3 listener.py 3',
        time="1m",
        warning={"before": "40s", "requeues": 1},
    )

    assert (on_slurm.finish(listener, 90)["state"], on_slurm.log(listener)) == (
        "completed",
        "warned\n",
    )
    eventually(lambda: slurm.show_job(ALICE, requeued["scheduler_id"])["Reason"] == "BeginTime")
    slurm.run(ALICE, f"scontrol update job={requeued['scheduler_id']} StartTime=now")
    assert on_slurm.finish(requeued)["state"] == "completed"
    assert on_slurm.log(requeued) == "warned\nfirst\n"
    for job in (plain, inside, deaf):
        assert (on_slurm.finish(job, 150)["state"], saved(job)) == ("timeout", ["early", "late"])
    plain = on_slurm.job(plain)
    assert (plain["diagnosis"]["cause"], plain["repair"]) == ("time_limit", "2 minutes")
    assert "DUE TO TIME LIMIT" in plain["diagnosis"]["evidence"][-1]
    slow = on_slurm.finish(slow, 150)
    assert (slow["state"], saved(slow), slow["results_saved"]) == (
        "timeout",
        ["early"],
        {"copied": 1},
    )
