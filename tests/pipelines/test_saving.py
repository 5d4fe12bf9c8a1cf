"""Pipelines in the library."""

from tests.support import library
from tests.support.pipelines import finish, step, try_launch


def test_a_shared_pipeline_runs_for_a_teammate_once_they_have_read_it(on_lsf, alice, bob, carol):
    seeded = [{"name": "SEED"}, {"name": "GREETING"}]
    template = library.save(bob, 'echo "$GREETING $SEED"', parameters=seeded, visibility="group")
    pinned = {"id": template["id"], "version": 1, "values": {"SEED": "$ROUND"}}
    body = {
        "name": "Seeds",
        "parameters": [{"name": "GREETING", "default": "hello"}],
        "steps": [step("first", spec={"account": "mine"}), {"name": "train", "template": pinned}],
        "repeat": {"steps": ["train"], "times": 2, "side_by_side": True},
        "visibility": "group",
    }
    leaky = body | {"steps": [step("train", spec={"env": {"API_TOKEN": "abc123abc123"}})]}
    assert "token" in bob.api.post("/pipelines/templates", json=leaky).json()["detail"]
    saved = bob.api.post("/pipelines/templates", json=body).json()
    here, run = f"/templates/{saved['id']}", f"/pipelines/templates/{saved['id']}/run"

    assert "account" not in alice.api.get(here).json()["steps"][0]["spec"]
    for page in ("", "/history", "/pipeline/edit", "/settings"):
        members = (bob, alice, carol)
        codes = [one.pages.get(here + page, follow_redirects=True).status_code for one in members]
        assert codes == [200, 200 if page in ("", "/history") else 403, 404]
    assert "is a pipeline" in library.try_run(alice, saved).json()["detail"]
    assert library.try_edit(bob, saved | {"name": "Seeds"}, "true").status_code == 409

    order = {"cluster": "lsf", "version": 1, "values": {"GREETING": "$(id) hi"}}
    unseen = alice.api.post(run, json=order | {"seen": "a guess"})
    assert (unseen.status_code, alice.jobs()) == (409, [])
    assert 'echo "$GREETING $SEED"' in unseen.json()["steps"]["train"]["script"]
    pipeline = alice.api.post(run, json=order | {"seen": unseen.json()["fingerprint"]}).json()
    assert alice.log(finish(alice, pipeline)["jobs"][2]) == "$(id) hi 2\n"

    imported = carol.api.post("/templates/import", content=alice.api.get(f"{here}/export").content)
    assert (imported.json()["kind"], imported.json()["repeat"]["times"]) == ("pipeline", "2")


def test_a_workstation_has_no_queue_for_a_pipeline(local):
    reply = try_launch(local, step("a"))

    assert (reply.status_code, reply.json()["field"], local.jobs()) == (422, "cluster", [])
