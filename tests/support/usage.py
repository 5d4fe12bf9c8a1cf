"""Jobs put straight into a portal's database, as tracking would have left them."""

import itertools
import random
from datetime import timedelta

from sqlmodel import select

from app.clusters import registry
from app.clusters.models import Cluster, Connection, Status
from app.db import now
from app.jobs.models import Job, Run, Source
from app.schedulers.reports import State

HOUR = timedelta(hours=1)
MODELS = ["nvidia_geforce_rtx_4090", "nvidia_a100_80gb_pcie", "nvidia_geforce_rtx_3090"]


def run(start, hours=1, **fields):
    """A completed run with a GPU, 4 CPUs and 8 GiB. With `hours` None, it is still running."""
    end = None if hours is None else start + hours * HOUR
    usual = {
        "state": State.COMPLETED if end else State.RUNNING,
        "submitted_at": start,
        "account": "es_lab",
        "gpus": 1,
        "gpu_model": MODELS[0],
        "cpus": 4,
        "memory": 8192,
    }
    return Run(
        scheduler_state="", started_at=start, ended_at=end, measured_at=end, **usual | fields
    )


class History:
    """On a cluster that has no confirmed host key and so is never dialled."""

    def __init__(self, portal, cluster="hpc"):
        self._db, self._ids = portal.db, itertools.count(1000)
        with self._db.writing() as session:
            address = registry.Address("127.0.0.1", 9)
            self.cluster_id = registry.add_cluster(session, cluster, "slurm", address).id

    def connect(self, member, **fields):
        """Or change their connection. By default it is fresh, and has fetched ten years."""
        usual = {"checked_at": now(), "history_until": now(), "history_from": now() - 87600 * HOUR}
        with self._db.writing() as session:
            whose = {"person_id": member.person.id, "cluster_id": self.cluster_id}
            connection = session.exec(select(Connection).filter_by(**whose)).first() or Connection(
                cluster_revision=session.get_one(Cluster, self.cluster_id).revision,
                unix_user=member.person.name,
                home="/home",
                status=Status.CONNECTED,
                **whose,
            )
            session.add(connection.sqlmodel_update(usual | fields))

    def add(self, member, *runs, **fields):
        with self._db.writing() as session:
            return self._add(session, member, runs, **fields)

    def _add(self, session, member, runs, script="", **fields):
        usual = {"name": "train", "unix_user": member.person.name, "state": runs[-1].state}
        job = Job(
            owner_id=member.person.id,
            cluster_id=self.cluster_id,
            scheduler_id=str(next(self._ids)),
            created_at=runs[0].submitted_at,
            stdout=None,
            stderr=None,
            tracked=False,
            **usual | fields,
        )
        session.add(job)
        session.flush()
        session.add(Source(job_id=job.id, script=script, handover={}))
        session.add_all(one.sqlmodel_update({"job_id": job.id}) for one in runs)
        return job

    def fill(self, members, count, days):
        """A lab's worth of varied jobs, the same every time, some of which are still running."""
        chance = random.Random(1)
        with self._db.writing() as session:
            for _ in range(count):
                member = chance.choice(members[: chance.randint(1, len(members))])
                age, hours = chance.uniform(0, 24 * days), chance.expovariate(1 / 20)
                start, gpus = now() - age * HOUR, chance.choice([0, 1, 1, 2, 4])
                fields = {
                    "submitted_at": start - chance.expovariate(2) * HOUR,
                    "gpus": gpus,
                    "gpu_model": chance.choice(MODELS) if gpus else None,
                    "memory": chance.choice([16, 32, 128]) * 1024,
                    "gpu_use": chance.random() ** 0.5 if gpus and chance.random() < 0.7 else None,
                }
                if hours < age:
                    fields["state"] = State.FAILED if chance.random() < 0.15 else State.COMPLETED
                    fields["cpu_seconds"] = chance.random() * 4 * 3600 * hours
                    fields["peak_memory"] = chance.randint(2, 16) * 1024
                one = run(start, hours if hours < age else None, **fields)
                project = chance.choice([None, "locomotion", "perception", "grasping"])
                self._add(session, member, [one], project=project, name=f"train-{hours:.0f}")


def usage(member, first=None, last=None, /, **query):
    bounds = {name: str(value) for name, value in {"from": first, "to": last}.items() if value}
    reply = member.api.get("/usage", params=bounds | query)
    assert reply.status_code == 200, reply.text
    return reply.json()


def by_key(member, /, *period, figure="gpu_hours", **query):
    """One figure of each line that has any use in the period."""
    lines = usage(member, *period, **query)["items"]
    return {line["key"]: line[figure] for line in lines if line["cpu_hours"] != 0}


def group_path(member, name="lab"):
    groups = member.api.get("/groups").json()["items"]
    return next(f"/groups/{group['id']}" for group in groups if group["name"] == name)
