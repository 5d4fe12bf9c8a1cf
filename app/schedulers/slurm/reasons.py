"""Why a job waits, in plain words."""

import re

_NEVER = "will never start"
_LIMITED = {
    "Jobs": "running jobs",
    "GRES": "GPUs",
    "Cpu": "CPUs",
    "Mem": "memory",
    "Node": "nodes",
    "Wall": "run time",
    "Billing": "billed resources",
}

# The first that matches wins.
_REASONS = (
    ("Priority", "Jobs with a higher priority are ahead of it."),
    ("Resources", "It is next in line, and waits for what it asked for to become free."),
    (
        "DependencyNeverSatisfied",
        "A job that it depends on ended the wrong way, so it will never start. Cancel it.",
    ),
    ("Dependency", "It waits for another job."),
    ("BeginTime", "It is set to start later, or has just been requeued."),
    ("JobArrayTaskLimit", "As many of its tasks are running as you allowed at once."),
    ("JobHeldUser", "You have put it on hold."),
    ("JobHeldAdmin", "The cluster's administrators have put it on hold. Only they can release it."),
    ("JobHoldMaxRequeue", "It was requeued too often, and is on hold."),
    (".*requeued.held.*", "It could not be started, and is on hold. Release it to try again."),
    (
        ".*[Rr]eserved.for.maintenance.*|Reservation",
        "Its nodes are reserved, as for maintenance. With a shorter time it may fit in before.",
    ),
    (
        "ReqNodeNotAvail.*|NodeDown|Nodes.required.*",
        "The nodes that could run it are down, drained or kept for others.",
    ),
    ("Partition(Down|Inactive)", "Its partition is closed for now."),
    (
        "Partition(TimeLimit|NodeLimit|Config)|BadConstraints",
        "It asks for more than its partition offers, so it will never start. Ask for less.",
    ),
    (
        "Invalid(Account|QOS)|(Account|QOS)NotAllowed",
        "Its account or QOS may not be used there, so it will never start.",
    ),
    ("Licenses", "It waits for a software licence."),
    ("Prolog|Cleaning", "Its node is being prepared."),
)


def never_starts(reason: str) -> bool:
    return _NEVER in explain(reason)


def explain(reason: str) -> str:
    for pattern, words in _REASONS:
        if re.fullmatch(pattern, reason):
            return words
    if not (limit := re.match(r"(QOS|Assoc)(Grp|Max|Min)?", reason)):
        return f"Slurm gives the reason “{reason}”."
    what = next((words for sign, words in _LIMITED.items() if sign in reason), "resources")
    if limit[2] == "Min":
        return f"It asks for less than the least {what} allowed, so it will never start."
    if re.search("Per(Job|Node)", reason):
        return f"It passes the limit on one job's {what}, so it will never start. Ask for less."
    whose = "Your group has" if limit[2] == "Grp" or "PerAccount" in reason else "You have"
    return f"{whose} reached the limit on {what}. It starts once other jobs have ended."
