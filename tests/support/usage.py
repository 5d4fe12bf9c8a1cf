"""Jobs put straight into a portal's database, as tracking would have left them."""

import itertools
from datetime import timedelta

from sqlmodel import select

from app.clusters import registry
from app.clusters.models import Cluster, Connection, Status
from app.clusters.profiles import Profiles
from app.db import now
from app.jobs.models import Job, Run, Source
from app.operating.demo import history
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
        "measured_at": end,
    }
    return Run(scheduler_state="", started_at=start, ended_at=end, **usual | fields)


class History:
    """On a cluster that has no confirmed host key and so is never dialled."""

    def __init__(self, portal, cluster="hpc"):
        self._db, self._ids = portal.db, itertools.count(1000)
        self._profiles = Profiles(portal.settings)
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

    def add(self, member, *runs, script="", **fields):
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
        with self._db.writing() as session:
            session.add(job)
            session.flush()
            session.add(Source(job_id=job.id, script=script, handover={}))
            session.add_all(one.sqlmodel_update({"job_id": job.id}) for one in runs)
        return job

    def fill(self, members, count, days):
        """A lab's worth of varied jobs, the same every time, some of which are still running."""
        with self._db.writing() as session:
            cluster = session.get_one(Cluster, self.cluster_id)
            people = [member.person for member in members]
            history.fill(session, self._profiles, cluster, people, count, days, origins={})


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
