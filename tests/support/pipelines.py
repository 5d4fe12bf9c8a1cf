"""Submitting and following pipelines through the API."""

from app.schedulers.reports import FINAL_STATES
from tests.support.waiting import eventually


def step(name, command="true", *, spec=None, **fields):
    return {"name": name, "spec": {"command": command, "memory": "20M", **(spec or {})}, **fields}


def try_launch(member, *steps, key=None, **fields):
    body = {"cluster": member.cluster, "steps": steps, **fields}
    return member.api.post("/pipelines", json=body, headers={"Idempotency-Key": key or ""})


def launch(member, *steps, **fields):
    reply = try_launch(member, *steps, **fields)
    assert reply.status_code == 201, reply.text
    return reply.json()


def act(member, pipeline, action, **body):
    return member.api.post(f"/pipelines/{pipeline['id']}/{action}", json=body)


def current(member, pipeline):
    return member.api.get(f"/pipelines/{pipeline['id']}").json()


def finish(member, pipeline):
    """Waits until the scheduler holds none of its jobs any more."""

    def ended():
        now = current(member, pipeline)
        states = {now["state"], *(job["state"] for job in now["jobs"])}
        return states <= FINAL_STATES and now

    return eventually(ended, 90)


def outcomes(pipeline):
    return {job["name"]: "skipped" if job["skipped"] else job["state"] for job in pipeline["jobs"]}


def told(member):
    items = member.api.get("/notifications").json()["items"]
    own = {f"/jobs/{job['id']}" for job in member.jobs()}
    paths = (item for item in items if item["path"] in own or "/pipelines/" in item["path"])
    return sorted(item["title"] for item in paths)
