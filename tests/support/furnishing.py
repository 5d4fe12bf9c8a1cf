"""One of everything on a scripted Slurm, with a given text wherever text can stand."""

import re
from pathlib import Path

import pytest

from app.jobs.examining import examiner
from app.jobs.tracking import pace
from app.schedulers.slurm import survey
from tests.support import library, notifications, pipelines, servers
from tests.support.portal import PASSWORD
from tests.support.scripted import ago, row
from tests.support.usage import group_path
from tests.support.waiting import eventually


def spec_with(text):
    return {
        **dict.fromkeys(("name", "project"), text),
        "command": f"cat <<'END'\n{text}\nEND",
        "env": {"WORD": text},
        "secrets": ["TOKEN"],
    }


def accepted(reply):
    assert reply.status_code < 400, reply.text[-3000:]
    return reply


def script_cluster(site, line, lines):
    """`line` and `lines` are the text without line breaks and with them."""
    word = line.replace(",", "")
    site.set_up()
    site.command("sbatch", "echo $((6 + $(grep -c '^sbatch.*--parsable' ~/calls)))")
    node = {"Partition": word, "Features": word, "Gres": "gpu:<x-hostile>:2", "StateLong": "idle"}
    site.prints("sinfo", row(survey.NODE_FIELDS, CPUs=64, Memory=10**6, **node))
    said = {"JobName": lines, "Account": line, "Partition": line, "WorkDir": f"/{line}"}
    said |= {"Submit": ago(7200), "AllocTRES": "cpu=1,mem=1G,gres/gpu:<x-hostile>=1"}
    site.queue(
        said | {"JobID": 51, "Start": ago(3600), "NodeList": line, "Command": f"/{line}"},
        said | {"JobID": "52_[1-3]", "State": "PENDING", "Reason": lines},
    )


def furnish(cast, site, line, lines):
    """The ids of what the owner then has."""
    owner = cast["owner"]
    accepted(owner.api.put("/secrets/TOKEN", json={"value": "secret " + lines}))
    accepted(owner.pages.post("/account/tokens", data={"label": line}))
    with pytest.MonkeyPatch.context() as briefly:
        briefly.setattr(pace, "QUIET_INTERVAL", 0.1)
        briefly.setattr(pace, "SECONDS_PER_QUERY", 0.01)
        briefly.setattr(examiner, "SECOND_LOOK_AFTER", 0)
        owner.connect("box", "alice", servers.PASSWORD)
        job = _failed_job(owner, site, line, lines)
    shown = {"to": "supervisor:sue", "question": lines}
    snapshot = accepted(owner.api.post(f"/jobs/{job['id']}/snapshots", json=shown)).json()
    (folder := site.home / line.replace("/", "")).mkdir()
    for path in (folder / lines.replace("/", ""), site.home / "page.html", site.home / "a.svg"):
        path.write_text(lines)
    _administer(cast, line)
    invitation = accepted(cast["admin"].pages.post("/people/invitations", data={"note": line}))
    notifications.post(owner, lines, body=lines)
    return {
        "cluster": "box",
        "job_id": job["id"],
        "snapshot_id": snapshot["id"],
        "secret": re.search(r"/join/([\w-]+)", invitation.text)[1],
        "notification_id": notifications.listed(owner)[0]["id"],
        **_library(owner, line, lines),
    }


def _failed_job(owner, site, line, lines):
    spec = spec_with(line) | {"sweep": {"grid": {"RATE": [line, "-1+1"]}}}
    job = owner.submit(**spec)
    times = {"Submit": ago(0), "Start": ago(0), "End": ago(-1), "JobName": line}
    ended = times | {"State": "FAILED", "ExitCode": "1:0", "AllocTRES": "cpu=1"}
    pattern = re.search(r"--output=(\S+)", owner.job(job)["script"])[1]
    for task in (0, 1):
        log = Path(pattern.replace("%A", job["scheduler_id"]).replace("%a", str(task)))
        for path in (log, log.with_suffix(".err")):
            path.write_text(f"loss: {line}\nTraceback (most recent call last):\nOSError: {lines}\n")
    site.accounting(*(ended | {"JobID": f"{job['scheduler_id']}_{task}"} for task in (0, 1)))
    eventually(lambda: owner.told_of(job))
    notes = {"note": lines, "metric": f"loss: (.*)|{re.escape(line)}"}
    accepted(owner.api.patch(f"/jobs/{job['id']}", json=notes))
    return job


def _library(owner, line, lines):
    parameters = [
        {"name": "A", "default": line, "help": line},
        {"name": "B", "kind": "choice", "choices": [line]},
    ]
    about = {"name": line, "description": f"{lines}\n\n[a](javascript:hostile())"}
    about |= {"parameters": parameters}
    saved = about | {"note": line, "visibility": "group"}
    template = library.save(owner, spec=spec_with(line), **saved)
    library.edit(owner, template, f": '{lines}'", note=line)
    library.save(owner, script=f"#!/bin/sh\n# {lines}", arguments=[lines], name=line[::-1])
    steps = [pipelines.step(line, spec=spec_with(line)), pipelines.step("b", after=[line])]
    body = saved | {"steps": steps, "name": line.upper()}
    blueprint = accepted(owner.api.post("/pipelines/templates", json=body)).json()
    return {
        "template_id": template["id"],
        "blueprint_id": blueprint["id"],
        "pipeline_id": pipelines.launch(owner, *steps, **about)["id"],
    }


def _administer(cast, line):
    supervisor = cast["supervisor"]
    cast["admin"].portal.add_person("dave", group=line[:64])
    watch = {"cluster": "box", "account": "es_lab"}
    supervisor.api.post(f"{group_path(supervisor)}/accounts", json=watch)
    cast["owner"].portal.client(headers={"User-Agent": line}).post(
        "/sign-in", data={"name": "alice", "password": PASSWORD}
    )
