"""Saving and running templates through the API."""

TOKEN = "hf_" + "aB3" * 12


def save(member, command="true", *, spec=None, **fields):
    job = {} if "script" in fields else {"spec": {"command": command, **(spec or {})}}
    reply = member.api.post("/templates", json={"name": "Train", **job, **fields})
    assert reply.status_code == 201, reply.text
    return reply.json()


def try_edit(member, template, command, **fields):
    body = {"name": template["name"], "spec": {"command": command}, "based_on": template["version"]}
    return member.api.post(f"/templates/{template['id']}/versions", json=body | fields)


def edit(member, template, command, **fields):
    reply = try_edit(member, template, command, **fields)
    assert reply.status_code == 201, reply.text
    return reply.json()


def act(member, template, action, **body):
    return member.api.post(f"/templates/{template['id']}/{action}", json=body)


def try_run(member, template, **body):
    body = {"cluster": member.cluster, "version": template["version"]} | body
    return act(member, template, "run", **body)


def run(member, template, **body):
    """Reads it first if need be, and waits for the job's end."""
    if (reply := try_run(member, template, **body)).status_code == 409:
        reply = try_run(member, template, seen=reply.json()["fingerprint"], **body)
    assert reply.status_code == 201, reply.text
    return member.finish(reply.json())


def names(member, **query):
    listed = member.api.get("/templates", params=query).json()["items"]
    return [template["name"] for template in listed if template["author"]]
