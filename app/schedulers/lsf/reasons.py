"""What LSF's reasons for ending a job mean, and why a job waits, in plain words."""

import re

from app.schedulers.reports import State

_ENDINGS = {
    f"TERM_{name}": (state, words)
    for state, reasons in {
        State.TIMEOUT: {
            "RUNLIMIT": "It reached its time limit.",
            "DEADLINE": "It reached the time by which it had to end.",
            "CPULIMIT": "It used up the CPU time that it was allowed.",
        },
        State.OUT_OF_MEMORY: {
            "MEMLIMIT": "It used more memory than it was allowed.",
            "SWAP SWAPLIMIT": "It used more memory and swap than it was allowed.",
        },
        State.CANCELLED: {
            "OWNER FORCE_OWNER": "You cancelled it.",
            "ADMIN FORCE_ADMIN": "The cluster's administrators cancelled it.",
            "BUCKET_KILL": "It was cancelled along with many others.",
            "ORPHAN_SYSTEM": "A job that it depends on ended the wrong way, so it never started.",
            "PREEMPT": "It had to make way for a job with a higher priority.",
            "WINDOW": "Its queue's hours ended.",
            "LOAD": "Its node was too busy, so LSF stopped it.",
            "CHKPNT": "It was stopped after a checkpoint.",
            "MC_RECALL": "It was called back from another cluster.",
            "RC_RECLAIM": "The cloud provider took its node back.",
        },
        # A requeued job shows as EXIT for a moment, and that must not be taken for its end.
        State.PENDING: {"REQUEUE_OWNER REQUEUE_ADMIN": "It was stopped and queued again."},
        State.FAILED: {
            "CWD_NOTEXIST": "Its working directory does not exist on the node.",
            "PRE_EXEC_FAIL": "The command that prepares its node kept failing.",
            "DATA": "Its data could not be brought to the cluster.",
            "PROCESSLIMIT": "It started more processes than it was allowed.",
            "THREADLIMIT": "It started more threads than it was allowed.",
            "EXTERNAL_SIGNAL": "Something other than LSF killed it.",
            "ZOMBIE REMOVE_HUNG_JOB": "Its node stopped answering.",
            "OTHER UNKNOWN": "LSF ended it without saying why.",
        },
    }.items()
    for names, words in reasons.items()
    for name in names.split()
}

_NEVER = "never satisfied"

# The first that matches wins.
_WAITS = (
    ("New job is waiting", "LSF has not looked at it yet."),
    (
        _NEVER,
        "A job that it depends on ended the wrong way, so it will never start. Cancel it.",
    ),
    ("dependency condition", "It waits for another job."),
    ("array has reached", "As many of its tasks are running as you allowed at once."),
    ("suspended by the user", "You have put it on hold."),
    ("suspended by LSF admin", "The cluster's administrators have put it on hold."),
    ("specified start time", "It is set to start later."),
    (
        "user.*limit",
        "You or your group have reached a limit. It starts once other jobs have ended.",
    ),
    ("slot|reserv|requirement", "It waits for what it asked for to become free."),
)


def state_after(reason: str | None) -> State:
    """Of a job in EXIT."""
    return _ENDINGS[reason][0] if reason in _ENDINGS else State.FAILED


def never_starts(reason: str) -> bool:
    return _NEVER in reason


def explain(reason: str) -> str:
    if reason in _ENDINGS:
        return _ENDINGS[reason][1]
    known = (words for pattern, words in _WAITS if re.search(pattern, reason, re.IGNORECASE))
    return next(known, f"LSF gives the reason “{reason}”.")
