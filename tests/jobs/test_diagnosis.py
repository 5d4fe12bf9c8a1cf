"""Logs as programs really leave them, and what is made of each."""

from datetime import UTC, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from app.jobs.diagnosis import diagnose
from app.jobs.diagnosis.repairs import REPAIRS
from app.jobs.diagnosis.signatures import signatures
from app.jobs.models import Run
from app.schedulers.reports import State

SLURMSTEPD = "slurmstepd: error: *** JOB 41 ON eu-g1 CANCELLED AT 2027-01-04T10:00:00"
NOISE = "".join(f"epoch {number}\n" for number in range(200))


def traceback(error, prefix=""):
    lines = [
        "Traceback (most recent call last):",
        '  File "a.py", line 3, in <module>',
        "    go()",
        error,
    ]
    return "".join(f"{prefix}{line}\n" for line in lines)


def diagnosis(log, state=State.FAILED, said="", stdout="", cancelled_here=False):
    run = Run(job_id=1, submitted_at=datetime.now(UTC), state=state, scheduler_state=said)
    return diagnose(run, {"stderr": log, "stdout": stdout}, cancelled_here=cancelled_here)


LINES = {
    "host_memory": [
        "slurmstepd: error: Detected 2 oom-kill event(s) in step 41.batch cgroup.",
        "slurmstepd: error: Detected 1 oom-kill event(s) in StepId=41.batch. Some of your",
        "[2027-01-04T10:00:00.000] error: Detected 1 oom_kill event in StepId=41.0. Some of",
        "srun: error: eu-g1: tasks 1-3: Out Of Memory",
        "slurmstepd: error: Job 41 exceeded memory limit (540000000 > 62914560), being killed",
        "slurmstepd: error: Exceeded job memory limit",
        "TERM_MEMLIMIT: job killed after reaching LSF memory usage limit.",
    ],
    "time_limit": [
        f"{SLURMSTEPD} DUE TO TIME LIMIT ***",
        "TERM_RUNLIMIT: job killed after reaching LSF run time limit.",
    ],
    "preempted": [f"{SLURMSTEPD} DUE TO PREEMPTION ***"],
    "node_failure": [f"{SLURMSTEPD} DUE TO NODE FAILURE, SEE SLURMCTLD LOG FOR DETAILS ***"],
    "requeued": [f"{SLURMSTEPD} DUE TO JOB REQUEUE ***"],
    "cancelled": [f"{SLURMSTEPD} ***", f"{SLURMSTEPD} DUE to SIGNAL Terminated ***"],
    "would_not_die": ["STEPD TERMINATED ON eu-g1 AT 2027 DUE TO JOB NOT ENDING WITH SIGNALS ***"],
    "gpu_memory": [
        "torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 2.00 GiB",
        "RuntimeError: CUDA out of memory",
    ],
    "gpu_generation": [
        "RuntimeError: CUDA error: no kernel image is available for execution on the device"
    ],
    "gpu_driver": ["CUDA driver version is insufficient for CUDA runtime version"],
    "no_gpu": ["RuntimeError: Found no NVIDIA driver on your system.", "CUDA available: False"],
    "nccl_timeout": ["[rank0]: Watchdog caught collective operation timeout: WorkNCCL(SeqNum=7"],
    "port_taken": [
        "The server socket has failed to listen on any local network address. errno: 98"
    ],
    "mpi_slots": ["There are not enough slots available in the system to satisfy the 8"],
    "inherited_memory": [
        "srun: fatal: SLURM_MEM_PER_CPU, SLURM_MEM_PER_GPU, "
        "and SLURM_MEM_PER_NODE are mutually exclusive."
    ],
    "shared_memory": ["RuntimeError: DataLoader worker (pid 9) is killed by signal: Bus error."],
    "allocation_failed": ["MemoryError", "  what():  std::bad_alloc"],
    "quota": ["OSError: [Errno 122] Disk quota exceeded"],
    "disk_full": ["scp: write: No space left on device"],
    "unknown_module": [
        'Lmod has detected the following error: The following module(s) are unknown: "gcc/99"',
        "ERROR: Unable to locate a modulefile for 'gcc/99'",
    ],
    "module_needs_parent": [
        "These module(s) or extension(s) exist but cannot be loaded as requested"
    ],
    "no_module_command": ["/var/spool/job41/slurm_script: line 4: module: command not found"],
    "conda_not_set_up": [
        "CondaError: Run 'conda init' before 'conda activate'",
        "Your shell has not been properly configured to use 'conda activate'.",
    ],
    "missing_bind": [
        "FATAL:   container creation failed: while mounting: mount source /d doesn't exist"
    ],
    "missing_mount_point": [
        "FATAL:   container creation failed: destination /d doesn't exist in container"
    ],
    "missing_image": ["tar: my-app.sif: Cannot open: No such file or directory"],
    "no_container_runtime": ["bash: apptainer: command not found"],
    "no_docker": ["Cannot connect to the Docker daemon at unix:///var/run/docker.sock"],
    "no_internet": [
        "Failed to establish a new connection: [Errno 101] Network is unreachable",
        "ssh: connect to host example.org port 22: Connection timed out",
    ],
    "log_not_opened": [
        "slurmstepd: error: Could not open stdout file /x/y: No such file or directory"
    ],
    "missing_workdir": [
        "error: couldn't chdir to `/x': No such file or directory: going to /tmp instead"
    ],
    "killed": ["slurm_script: line 9:  4242 Killed                  python a.py"],
    "crashed": ["slurm_script: line 9:  4242 Segmentation fault      ./a.out"],
    "arguments": ["train.py: error: unrecognized arguments: --lr"],
    "task_not_started": ["slurmstepd: error: execve(): hostname: No such file or directory"],
    "permission": ["PermissionError: [Errno 13] Permission denied: '/output/results.txt'"],
    "missing_package": ["ModuleNotFoundError: No module named 'torch'"],
    "missing_library": [
        "a: libmpi.so.40: cannot open shared object file: No such file or directory"
    ],
    "missing_command": [
        "slurm_script: line 9: pyhton: command not found",
        "sh: 1: pyhton: not found",
    ],
    "missing_file": ["python: can't open file 'a.py': [Errno 2] No such file or directory"],
}


@pytest.mark.parametrize(
    ("cause", "line"), [(c, line) for c, some in LINES.items() for line in some]
)
def test_each_known_line_gives_its_cause_and_is_the_evidence(cause, line):
    found = diagnosis(f"{NOISE}\x1b[31m{line}\x1b[0m\r\n")

    assert (found.cause, found.evidence[-1]) == (cause, line)
    assert "{" not in found.title + found.remedy


def test_the_signatures_are_all_tried_here_and_name_what_exists():
    known = signatures()

    assert {name for name, signature in known.items() if signature.log} == LINES.keys()
    assert {signature.repair for signature in known.values()} == {None, *REPAIRS}
    assert {name for signature in known.values() for name in signature.explains} <= known.keys()


@pytest.mark.parametrize(
    ("state", "said", "cause"),
    [
        (State.OUT_OF_MEMORY, "OUT_OF_MEMORY", "host_memory"),
        (State.TIMEOUT, "TIMEOUT", "time_limit"),
        (State.TIMEOUT, "DEADLINE", "deadline"),
        (State.FAILED, "NODE_FAIL", "node_failure"),
        (State.FAILED, "FAILED JobLaunchFailure", "log_not_opened"),
        (State.FAILED, "PREEMPTED", "preempted"),
        (State.CANCELLED, "CANCELLED DependencyNeverSatisfied", "dependency"),
        (State.CANCELLED, "CANCELLED", "cancelled"),
    ],
)
def test_the_schedulers_word_comes_before_the_log(state, said, cause):
    assert diagnosis(traceback("RuntimeError: CUDA out of memory"), state, said).cause == cause


def test_a_cancel_that_was_the_memory_limit_is_told_as_that():
    log = f"slurmstepd: error: Exceeded job memory limit\n{SLURMSTEPD} ***\n"

    assert diagnosis(log, State.CANCELLED).cause == "host_memory"
    assert diagnosis(log, State.CANCELLED, cancelled_here=True).cause == "cancelled_by_you"


@pytest.mark.parametrize(
    "log", ["", NOISE, f"cp: Permission denied\n{NOISE}", traceback("KeyError: 1") + NOISE]
)
def test_without_evidence_near_the_end_there_is_no_guess(log):
    assert diagnosis(log) is None


def test_an_error_that_the_program_survived_is_not_the_cause():
    log = traceback("RuntimeError: CUDA out of memory") + "halving\n" + traceback("ValueError: nan")

    assert diagnosis(log).title == "Python stopped with ValueError"


def test_a_chain_of_errors_is_followed_to_its_root():
    root = traceback("OSError: [Errno 101] Network is unreachable")
    log = f"{root}\nDuring handling of the above exception, another exception occurred:\n\n"

    assert diagnosis(log + traceback("hub.errors.OfflineError: no")).cause == "no_internet"


@pytest.mark.parametrize(
    ("error", "cause"),
    [
        ("torch.OutOfMemoryError: CUDA out of memory.", "gpu_memory"),
        ("KeyError: 'lr'", "exception"),
    ],
)
def test_a_launchers_report_gives_way_to_the_rank_that_failed(error, cause):
    launcher = traceback("torch.distributed.elastic.multiprocessing.errors.ChildFailedError: ")
    found = diagnosis(
        traceback(error, "[rank1]: ") + launcher + "  rank: 1\n" * 20 + f"{SLURMSTEPD} ***\n"
    )

    assert (found.cause, found.evidence[-1]) == (cause, f"[rank1]: {error}")


def test_a_module_that_failed_long_before_explains_a_missing_package_and_nothing_else():
    before = f'The following module(s) are unknown: "python/9"\n{NOISE}'

    found = diagnosis(before + traceback("ModuleNotFoundError: No module named 'numpy'"))
    assert found.title == "The cluster has no module python/9"
    assert diagnosis(before + traceback("ValueError: nan")).cause == "exception"


def test_a_message_that_lmod_wrapped_is_read_across_its_lines():
    log = "Lmod error: These module(s) exist but\ncannot be loaded as requested\n"

    assert diagnosis(log).cause == "module_needs_parent"


def test_a_completed_job_is_flagged_only_if_its_log_ends_in_a_traceback():
    error = traceback("RuntimeError: CUDA out of memory")

    found = diagnosis("", State.COMPLETED, stdout=f"{NOISE}{error}Done\n")
    assert ("ends in a traceback" in found.title, found.cause) == (True, "gpu_memory")
    assert diagnosis(error + NOISE, State.COMPLETED) is None
    assert diagnosis(f"Exception ignored in: <function f>\n{error}", State.COMPLETED) is None
    assert diagnosis("cp: Permission denied\n", State.COMPLETED) is None


@pytest.mark.parametrize(
    ("errors", "output", "title"),
    [
        (
            traceback("KeyError: 1"),
            f"CUDA available: False\n{NOISE}",
            "Python stopped with KeyError",
        ),
        (traceback("KeyError: 1"), "CUDA out of memory, halving\n", "Python stopped with KeyError"),
        (
            traceback("RuntimeError: CUDA out of memory")
            + NOISE
            + traceback("CalledProcessError: 1"),
            "",
            "Python stopped with CalledProcessError",
        ),
        ("[W socket.cpp:697] Network is unreachable\nbad config\n", "", None),
        ("line 3: nvidia-smi: command not found\nbad config\n", "", None),
        ('  File "a.py", line 1\n    (\nSyntaxError: no\n', "", "Python stopped with SyntaxError"),
        (traceback("socket.timeout: timed out"), "", "Python stopped with socket.timeout"),
        (
            traceback("ChildFailedError: ")
            + "  traceback : Signal 9 (SIGKILL) received by PID 7\n====\n",
            "",
            "One of its processes was killed",
        ),
        (
            "Watchdog caught collective operation timeout\n"
            + "frame #1: c10\n" * 90
            + traceback("ChildFailedError: "),
            "",
            "Its ranks waited for each other in vain",
        ),
    ],
)
def test_what_a_job_said_in_passing_is_not_blamed(errors, output, title):
    found = diagnosis(errors, stdout=output)

    assert (found and found.title) == title


def test_a_librarys_farewell_does_not_hide_a_traceback():
    assert diagnosis(traceback("KeyError: 1") + "wandb: Synced\n" * 30, State.COMPLETED)


PIECES = [
    traceback("A: b"),
    "Traceback (most recent call last):",
    "During handling of the above exception",
    "\n",
    "\r",
]


@given(st.lists(st.sampled_from(PIECES) | st.text()).map("".join), st.sampled_from(State))
def test_any_log_is_read_and_evidence_is_only_ever_its_own_text(log, state):
    found = diagnosis(log.replace("\x1b", ""), state)

    assert not found or all(line in log.replace("\x1b", "") for line in found.evidence)
