"""Every parser reads a damaged sample, or refuses it with a message."""

import contextlib
import json
import random
import re
from pathlib import Path

import pytest

from app.clusters import profiles, surveys
from app.clusters.registry import Address
from app.composer import form, lists, tables
from app.errors import BatchdeckError
from app.files import reports
from app.jobs import mending
from app.jobs.gpu_use import Series
from app.library import leaks, prose
from app.notifications import apprising
from app.notifications.chats import Policy
from app.remote import ssh
from app.remote.commands import Result
from app.schedulers import SCHEDULERS
from app.schedulers.base import Batch, LogOwner
from app.schedulers.lsf import survey as lsf_survey
from app.schedulers.reports import Trail
from app.schedulers.slurm import survey
from app.settings import Settings
from app.spec.site import Profile, Target
from tests.files.test_reading import DISKUSAGE
from tests.support.files import LQUOTA
from tests.support.scripted import row

SLURM, LSF, WORKSTATION = (SCHEDULERS[name] for name in ("slurm", "lsf", "workstation"))
ON_SLURM, ON_LSF, ON_BOX = (
    Target(Profile(title=name, scheduler=name), "alice", "/home/alice")
    for name in ("slurm", "lsf", "workstation")
)
OWNER = LogOwner("alice", "train", "7", 1, "8", "eu-g[3-5]")
SURVEYS = SLURM.survey(ON_SLURM, thorough=True)
LSF_REPLIES = Path(__file__).with_name("schedulers") / "lsf" / "replies"

CASES = 200
SCRAPS = [
    *("", "0", "-1", "1.5", "1e999", "nan", "²", "٣", "9" * 20, "9" * 5000, "null", "[]", "{}"),
    *"\0\n\r\t\x1f \"'\\%$#=:,|-[]{}()<>*İ",
]
BODY = """
module load gcc/12 python
source ~/venv/bin/activate
conda activate ml
export RATE="0.1"
cd $HOME/work
srun apptainer exec --nv -B /a:/b x.sif python train.py $SLURM_ARRAY_TASK_ID
"""
SBATCH = "-J a -t 1-2:3 -c 4 -N 1 --mem=4G --gres=gpu:t4:2 -a 1-9:2%3 -o %x-%5j --signal=B:USR1@60"
BSUB = '-J "a[1-9:2]%3" -W 4:00 -n 4 -M 4GB -R "rusage[mem=4.5] span[ptile=2]" -gpu num=2 -o %J.%I'
JOB = {"JobID": "7_[1-9%2]", "AllocTRES": "cpu=2,mem=4G,gres/gpu:t4=1", "Timelimit": "1-00:00:00"}
ENDED = {"State": "FAILED", "ExitCode": "1:0", "End": 1700000009, "TotalCPU": "0:01.5"}
RECORD = {
    **dict.fromkeys(("id", "marker", "name", "host", "stdout", "stderr"), "7"),
    "state": "failed",
    "started": 1700000000,
    "ended": 1700000009.5,
    "time_limit": 60,
}


def script(directive, options):
    lines = re.split(r" (?=-)", options)
    return "#!/bin/bash\n" + "".join(f"{directive} {line}\n" for line in lines) + BODY


def read_script(scheduler, target):
    def read(text):
        scheduler.plan(Batch(script=text), target)
        scheduler.write_script(scheduler.import_script(text, target).spec, target)

    return read


def read_answer(scheduler):
    def read(text):
        for status in (0, 1):
            scheduler.read_submission(Result(status, text, text))
            scheduler.read_trial(Result(status, text, text))

    return read


def for_a_field(read):
    """The form shows a ValueError beside the field, so that must be one of our own."""

    def reading(text):
        try:
            read(text)
        except ValueError as error:
            if not str(error).endswith((".", "?")):
                raise

    return reading


def sample(name):
    return (LSF_REPLIES / f"{name}.txt").read_text()


PARSERS = {
    "sacct": (
        SLURM.history(ON_SLURM, ["7"]).read,
        row(**JOB | ENDED, ReqMem="2Gc") + row(JobID="7.batch", NTasks=2, MaxRSS=4096),
    ),
    "sstat": (SLURM.usage(ON_SLURM, ["7"]).read, "7.batch|2|4096|cpu=00:01:02,mem=4K\n"),
    "sinfo": (
        survey.read_nodes,
        row(
            survey.NODE_FIELDS, Time="4:00", CPUs=8, Gres="gpu:t4:2(S:0),gpumem:16G", Partition="a"
        ),
    ),
    "squeue's load": (SURVEYS[1].read, "PD a,b\nR a\n"),
    "sshare": (SURVEYS[2].read, " es_lab|0.5\n"),
    "sacctmgr": (SURVEYS[3].read, "es_lab|normal,long\n"),
    "scontrol": (SURVEYS[4].read, "MaxArraySize = 1001\nSLURM_VERSION = 23.02.1\n"),
    "sbatch's answer": (
        read_answer(SLURM),
        "sbatch: Job 7 to start at 2027-01-04T14:00:00 using 1 processors on nodes a\n7;c",
    ),
    "Slurm's script": (read_script(SLURM, ON_SLURM), script("#SBATCH", SBATCH)),
    "sbatch's command line": (SLURM.read_command_line, f"A=1 sbatch {SBATCH} job.sh 'a b' > log"),
    "Slurm's trail": (
        lambda text: SLURM.retrace(Trail(name=text, folder="/a", line=text)),
        f"sbatch {SBATCH} --wrap=true",
    ),
    "Slurm's log path": (lambda text: SLURM.log_path(text, OWNER), "/a/%x-%5j_%a.%N"),
    "Slurm's reason": (SLURM.explain, "ReqNodeNotAvail, UnavailableNodes:eu-g[1-2]"),
    "bjobs": (LSF.queue(ON_LSF).read, sample("bjobs-done-without-years")),
    "bhist": (LSF.history(ON_LSF, ["7"]).read, sample("bhist-array-as-one-story")),
    "bjobs' usage": (LSF.usage(ON_LSF, ["7"]).read, sample("bjobs-done-without-years")),
    "bqueues": (lsf_survey.read_queues, "QUEUE: a\nPRIO PEND RUN\n30 1 2\nRUNLIMIT\n 60.0 min\n"),
    "bsub's answer": (read_answer(LSF), "Job <7> is submitted to queue <normal>.\n"),
    "LSF's script": (read_script(LSF, ON_LSF), script("#BSUB", BSUB)),
    "bsub's command line": (LSF.read_command_line, f"bsub {BSUB} python a.py < job.sh"),
    "a workstation's script": (
        read_script(WORKSTATION, ON_BOX),
        script("#BATCHDECK", "--time=60 --name=a"),
    ),
    "a workstation's records": (WORKSTATION.queue(ON_BOX).read, json.dumps(RECORD)),
    "a workstation's answer": (read_answer(WORKSTATION), "7\n"),
    "modules": (surveys._read_modules, "gcc/12.2(default)\npython/3.11 <L>\n"),
    "software": (surveys._read_software, "program /bin/conda\nconda /opt/ml\n"),
    "lquota": (reports.read_lquota, LQUOTA),
    "diskusage_report": (lambda text: reports.read_diskusage_report(text, {}), DISKUSAGE),
    "GPU samples": (
        lambda text: Series().read(text, 1700000000),
        "1700000030, 0, 50, 100, 16000\n",
    ),
    "a table": (for_a_field(tables.read_table), 'rate,name\n0.1,"a b"\n'),
    "a grid": (for_a_field(lists.read_grid), "SEED = 1..5\nRATE = 0.1, 'a b'\n"),
    "binds": (for_a_field(lists.read_binds), "/a:/b:ro\n"),
    "arguments": (form.read_arguments, "a 'b c'"),
    "an uploaded script": (lambda text: mending.decode(text.encode()), BODY),
    "Markdown": (
        lambda text: (prose.as_html(text), prose.summary(text)),
        "# a\n1. [b](c)\n\n|a|\n|:-|",
    ),
    "secrets in a log": (lambda text: leaks.masked(text, [text[:9]]), "TOKEN=abc https://a:b@c"),
    "a host": (lambda text: Address.parse(text, text, text), "ssh://login.lab.test:22"),
    "known_hosts": (
        lambda text: ssh.known_keys(text, Address("a.test").first_host),
        "[a.test]:22,a.test ssh-ed25519 " + "AAAAC3NzaC1lZDI1NTE5AAAAI" + "A" * 43,
    ),
    "a chat's address": (
        lambda text: apprising.check_chat(Policy(("all",), ("chat.test",)), text),
        "json://a:b@chat.test/token",
    ),
}


def damaged(text, chance):
    """With a few of its words, numbers and signs replaced by scraps, or put after one."""
    parts = re.findall(r"(?s)[0-9]+|[A-Za-z]+| +|.", text)
    for at in chance.choices(range(len(parts)), k=chance.randint(1, 3)):
        parts[at] = chance.choice(SCRAPS) + chance.choice(["", parts[at]])
    return "".join(parts)


def check(read, sample):
    read(sample)
    chance = random.Random(1)
    for _ in range(CASES):
        with contextlib.suppress(BatchdeckError):
            read(damaged(sample, chance))


@pytest.mark.parametrize("name", PARSERS)
def test_damaged_text_is_read_or_refused_with_a_message(name):
    check(*PARSERS[name])


def test_a_damaged_profile_is_read_or_refused_with_a_message(tmp_path, monkeypatch):
    sample = (profiles.SHIPPED / "euler.toml").read_text()
    monkeypatch.setattr(profiles, "SHIPPED", tmp_path)
    settings = Settings(data_dir=tmp_path)

    def read(text):
        (tmp_path / "site.toml").write_text(text)
        profiles.Profiles(settings)

    check(read, sample)
