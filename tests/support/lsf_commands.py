"""Stand-ins for LSF's commands, which really run the job. Call it as `lsf_commands.py FOLDER NAME`.

They are written from IBM's manual and from recorded replies, and share no code with the portal.
They keep the habits that a portal must survive: output is spooled until the end, signals reach
every process, finding nothing is exit code 255, and an orphan waits for ever without -ti.
"""

import contextlib
import fcntl
import json
import os
import re
import signal
import subprocess
import sys
import time
from pathlib import Path

FOLDER, PROGRAM, ARGUMENTS = Path(sys.argv[1]), sys.argv[2], sys.argv[3:]
FLAGS = {"-a", "-l", "-json", "-hms", "-noheader", "-ti", "-H", "-x", "-B", "-N", "-Ne"}
ENDED = ("DONE", "EXIT")


def setting(name):
    return json.loads((FOLDER / "settings.json").read_text())[name]


def fail(message):
    print(message, file=sys.stderr)
    sys.exit(255)


@contextlib.contextmanager
def table():
    """Every task of every job, by `ID[INDEX]`, for one process at a time."""
    with (FOLDER / "jobs.json").open("r+") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        jobs = json.load(file)
        yield jobs
        file.seek(0)
        json.dump(jobs, file)
        file.truncate()


def read_arguments():
    options, words = {}, list(ARGUMENTS)
    while words and words[0].startswith("-"):
        name = words.pop(0)
        value = True if name in FLAGS else words.pop(0)
        options[name] = f"{options[name]} {value}" if name in options else value
    return options, words


def indices(text):
    for first, last, step in re.findall(r"(\d+)(?:-(\d+))?(?::(\d+))?", text):
        yield from range(int(first), int(last or first) + 1, int(step or 1))


def select(jobs, names):
    """No name, or 0, stands for every job."""
    for name in names or ["0"]:
        number, _, tasks = name.partition("[")
        for job in jobs.values():
            if number in ("0", job["id"]) and (not tasks or job["index"] in indices(tasks)):
                yield job


def remembered(jobs):
    forgotten = setting("forgotten")
    return {key: job for key, job in jobs.items() if job["id"] not in forgotten}


def bsub(options, _):
    name, tasks, throttle = re.fullmatch(r"([^[]*)(\[.*\])?(?:%(\d+))?", options["-J"]).groups()
    if options.setdefault("-q", "normal") not in ("normal", "long"):
        fail(f"{options['-q']}: No such queue. Job not submitted.")
    if any(options.get("-R", "").count(f"{name}[") > 1 for name in ("select", "rusage", "span")):
        fail('Error near "select" : duplicate section. Job not submitted.')
    if 0 in indices(tasks or ""):
        fail("Bad job name. Job not submitted.")
    with table() as jobs:
        for parent in re.findall(r"[a-z]\((\d+)", options.get("-w", "")):
            if not any(select(remembered(jobs), [parent])):
                fail(f"{parent}: No matching job found. Job not submitted.")
        number = str(101 + len({job["id"] for job in jobs.values()}))
        (FOLDER / f"{number}.sh").write_text(sys.stdin.read())
        (FOLDER / f"{number}.sh").chmod(0o700)
        keys = {f"{number}[{index}]": index for index in list(indices(tasks or "")) or [0]}
        for key, index in keys.items():
            jobs[key] = {
                "id": number,
                "index": index,
                "name": f"{name}[{index}]" if index else name,
                "stat": "PSUSP" if "-H" in options else "PEND",
                "options": options,
                "throttle": int(throttle or len(keys)),
                "folder": os.getcwd(),
                "submitted": time.time(),
            }
    for key in keys:
        if not os.fork():
            os.setsid()
            for descriptor in range(3):
                os.dup2(os.open(os.devnull, os.O_RDWR), descriptor)
            run(key)
            os._exit(0)
    if not setting("loses_replies"):
        print(f"Generic job.\nJob <{number}> is submitted to queue <{options['-q']}>.")


def may_start(job, jobs):
    """None if it never will."""
    verdicts = []
    for kind, parent, some in re.findall(r"(\w+)\((\d+)(,>0)?", job["options"].get("-w", "")):
        states = [one["stat"] for one in select(jobs, [parent])]
        wanted = {"done": ["DONE"], "exit": ["EXIT"], "ended": ENDED}[kind.removeprefix("num")]
        is_met = (any if some else all)(state in wanted for state in states)
        verdicts.append(is_met or (None if set(states) <= set(ENDED) else False))
    running = sum(one["stat"] == "RUN" for one in select(jobs, [job["id"]]))
    return None if None in verdicts else all(verdicts) and running < job["throttle"]


def start(job):
    variables = {"LSB_JOBID": job["id"], "LSB_JOBINDEX": str(job["index"])}
    with (FOLDER / f"{job['id']}.{job['index']}.spool").open("w") as spool:
        process = subprocess.Popen(
            [FOLDER / f"{job['id']}.sh"],
            env=os.environ | variables,
            stdout=spool,
            stderr=spool,
            start_new_session=True,
        )
    job.update(stat="RUN", started=time.time(), pid=process.pid)
    return process


def run(key):
    process = None
    while True:
        with table() as jobs:
            job = jobs[key]
            if job["stat"] == "PEND" and (verdict := may_start(job, jobs)):
                process = start(job)
            elif job["stat"] == "PEND" and verdict is None and "-ti" in job["options"]:
                job.update(stat="EXIT", ended=time.time(), reason="TERM_ORPHAN_SYSTEM")
            elif process and process.poll() is not None:
                finish(job, process.returncode)
            elif process:
                enforce_limit(job)
            if job["stat"] in ENDED:
                return
        time.sleep(0.05)


def enforce_limit(job):
    if "-W" in job["options"] and "reason" not in job:
        left = job["started"] + minutes(job) * setting("minute") - time.time()
        if left <= 0:
            job["reason"] = "TERM_RUNLIMIT"
            send(job, signal.SIGUSR2)
        elif left <= int(job["options"].get("-wt", 0)) * setting("minute") and "warned" not in job:
            job["warned"] = True
            send(job, signal.Signals[f"SIG{job['options']['-wa']}"])


def minutes(job):
    hours, _, rest = job["options"]["-W"].rpartition(":")
    return int(hours or 0) * 60 + int(rest)


def finish(job, status):
    send(job, signal.SIGKILL)
    code = 128 - status if status < 0 else status
    job.update(stat="EXIT" if code or "reason" in job else "DONE", code=code, ended=time.time())
    spooled = (FOLDER / f"{job['id']}.{job['index']}.spool").read_text()
    path = job["options"]["-o"].replace("%J", job["id"]).replace("%I", str(job["index"]))
    with open(path, "a") as report:
        report.write(f"Sender: LSF System\n\nThe output (if any) follows:\n\n{spooled}")


def send(job, number):
    """To every process in the session that `start` made."""
    for pid in map(int, filter(str.isdigit, os.listdir("/proc"))):
        with contextlib.suppress(OSError):
            if os.getsid(pid) == job["pid"]:
                os.kill(pid, number)


def control(options, names):
    complaints = []
    with table() as jobs:
        chosen = list(select(remembered(jobs), names))
        for job in chosen:
            if job["stat"] in ENDED:
                complaints.append(f"Job <{job['id']}>: Job has already finished")
            elif PROGRAM == "bstop":
                job["stat"] = "USUSP" if "pid" in job else "PSUSP"
            elif PROGRAM == "bresume":
                job["stat"] = "RUN" if "pid" in job else "PEND"
            elif "-s" in options:
                if "pid" in job:
                    send(job, signal.Signals[f"SIG{options['-s']}"])
            elif "pid" in job:
                job.setdefault("reason", "TERM_OWNER")
                send(job, signal.SIGINT)
            else:
                job.update(stat="EXIT", ended=time.time(), reason="TERM_OWNER")
    if complaints or not chosen:
        fail("\n".join(complaints) or f"Job <{names[0]}>: No matching job found")


def bjobs(options, names):
    with table() as jobs:
        chosen = list(select(remembered(jobs), names))
    if not chosen:
        fail(f"Job <{names[0]}> is not found" if names else "No job found")
    fields = options["-o"].upper().split()
    records = [{name: describe(job).get(name, "") for name in fields} for job in chosen]
    if "-json" in options:
        print(json.dumps({"COMMAND": "bjobs", "JOBS": len(records), "RECORDS": records}, indent=2))
    else:
        print("\n".join(" ".join(record.values()) for record in records))


def describe(job):
    def moment(name):
        return time.strftime("%b %e %H:%M", time.localtime(job[name])) if name in job else ""

    options, has_started = job["options"], "started" in job
    waits = "Job dependency condition not satisfied;" if "-w" in options else "New job is waiting;"
    return {
        "JOBID": job["id"],
        "JOBINDEX": str(job["index"]),
        "JOB_NAME": job["name"],
        "JOB_DESCRIPTION": options.get("-Jd", ""),
        "STAT": job["stat"],
        "QUEUE": options["-q"],
        "EXIT_CODE": str(job.get("code") or ""),
        "EXIT_REASON": f"{job['reason']}: job killed" if "reason" in job else "",
        "PEND_REASON": waits if job["stat"] == "PEND" else "",
        "SUBMIT_TIME": moment("submitted"),
        "START_TIME": moment("started"),
        "FINISH_TIME": moment("ended"),
        "RUNTIMELIMIT": f"{minutes(job)}.0/node1" if "-W" in options else "",
        "EXEC_HOST": f"{options.get('-n', 1)}*node1" if has_started else "",
        "EFFECTIVE_RESREQ": options.get("-R", ""),
        "CPU_USED": "00:00:01" if has_started else "",
        "MAX_MEM": "9 Mbytes" if has_started else "",
        "SUB_CWD": job["folder"],
        "OUTPUT_FILE": options["-o"],
    }


def bhist(options, names):
    with table() as jobs:
        chosen = list(select(jobs, names))
    if "-C" in options:
        ends = options["-C"].split(",")
        first, last = (time.mktime(time.strptime(end, "%Y/%m/%d/%H:%M")) for end in ends)
        chosen = [job for job in chosen if first <= job.get("ended", 0) <= last]
    if not chosen:
        fail("No matching job found")
    for line in (line for job in chosen for line in story(job)):
        print(("\n" + " " * 21).join([line[:79], *re.findall(r".{1,58}", line[79:])]))


def story(job):
    def event(name, words):
        return f"{time.strftime('%a %b %e %H:%M:%S', time.localtime(job[name]))}: {words};"

    options, number = job["options"], job["id"] + (f"[{job['index']}]" if job["index"] else "")
    yield (
        f"Job <{number}>, Job Name <{job['name']}>, User <alice>, Project <default>, "
        f"Command <#!/bin/bash;exec job.sh>, Job Description <{options.get('-Jd', '')}>"
    )
    yield event("submitted", f"Submitted from host <login>, to Queue <{options['-q']}>")
    if "started" in job:
        yield event("started", f"Dispatched 1 Task(s) on Host(s) <{options.get('-n', 1)}*node1>")
    if job["stat"] == "DONE":
        yield event("ended", "Done successfully. The CPU time used is 1.0 seconds")
    elif job["stat"] == "EXIT":
        code = f" with exit code {job['code']}" if job.get("code") else ""
        yield event("ended", f"Exited{code}. The CPU time used is 1.0 seconds")
        yield event("ended", "; ".join(filter(None, ["Completed <exit>", job.get("reason")])))


def bqueues(*_):
    for name, limit in (("normal", 240), ("long", 7200)):
        print(f"QUEUE: {name}\n\nPRIO NICE STATUS NJOBS PEND RUN\n 30 0 Open:Active 0 0 0\n")
        print(
            f"DEFAULT LIMITS:\n RUNLIMIT\n 60.0 min\n\nMAXIMUM LIMITS:\n RUNLIMIT\n {limit}.0 min"
        )


def bparams(*_):
    print("lsb.params configuration\n        RESOURCE_RESERVE_PER_TASK = Y")


def shut_down(*_):
    with table() as jobs:
        for job in jobs.values():
            if "pid" in job and job["stat"] not in ENDED:
                send(job, signal.SIGKILL)
            job["stat"] = "EXIT"


COMMANDS = {
    **{command.__name__: command for command in (bsub, bjobs, bhist, bqueues, bparams, shut_down)},
    **dict.fromkeys(("bkill", "bstop", "bresume"), control),
}

if __name__ == "__main__":
    with (FOLDER / "calls.jsonl").open("a") as calls:
        print(json.dumps([PROGRAM, *ARGUMENTS]), file=calls)
    COMMANDS[PROGRAM](*read_arguments())
