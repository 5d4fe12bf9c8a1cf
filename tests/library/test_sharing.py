from fastapi.routing import iter_route_contexts

from app.accounts import people
from app.accounts.models import Role
from app.library import catalogue
from app.library.starters import recipes
from tests.support.library import TOKEN, act, edit, names, save, try_edit


def test_a_template_is_seen_by_those_it_is_for(portal, box, alice, bob, carol, sue, admin):
    saved = {v: save(alice, name=v, visibility=v) for v in ("private", "group", "lab")}

    assert names(alice) == ["group", "lab", "private"]
    assert names(bob) == names(sue) == ["group", "lab"]
    assert names(carol) == names(admin) == names(carol, q="true") == ["lab"]

    body = {"name": "x", "spec": {"command": "true"}, "based_on": 1}
    bodies = {
        "versions": body,
        "share": {"visibility": "lab"},
        "restore": {"version": 1, "based_on": 1},
        "hand-on": {"to": "carol"},
        "run": {"cluster": "box", "version": 1},
    }
    routes = [r for r in iter_route_contexts(portal.app.routes) if "{template_id}" in r.path]
    assert len(routes) > 20
    for outsider, template in ((sue, "private"), (admin, "private"), (carol, "group")):
        for route in routes:
            client = outsider.api if route.path.startswith("/api/") else outsider.pages
            url = portal.url + route.path.format(template_id=saved[template]["id"])
            sent = bodies.get(route.path.rpartition("/")[2], {})
            if route.path.startswith("/api/v1/pipelines/") and sent is body:
                sent = {"steps": [{"name": "a", "spec": body["spec"]}], "based_on": 1}
            assert client.request(min(route.methods), url, json=sent).status_code == 404, url


def test_only_the_author_changes_it_until_they_hand_it_on(box, alice, bob):
    template = save(alice, visibility="group")
    address = f"/templates/{template['id']}"

    refused = [
        try_edit(bob, template, "false"),
        act(bob, template, "share", visibility="lab"),
        act(bob, template, "archive"),
        act(bob, template, "restore", version=1, based_on=1),
        act(bob, template, "hand-on", to="bob"),
        bob.api.delete(address),
        bob.pages.get(f"{address}/edit"),
        bob.pages.get(f"{address}/settings"),
    ]
    assert {reply.status_code for reply in refused} == {403}
    copy = act(bob, template, "copy").json()
    assert (copy["name"], copy["author"], copy["visibility"]) == ("Train (copy)", "bob", "private")

    assert act(alice, template, "hand-on", to="nobody").json()["field"] == "to"
    assert act(alice, template, "hand-on", to="bob").status_code == 204
    assert try_edit(alice, template, "false").status_code == 403
    assert edit(bob, template, "false")["version"] == 2
    assert "alice has handed a template on to you" in bob.pages.get("/notifications").text


def test_a_supervisor_takes_over_what_a_deactivated_author_shared(portal, alice, bob, sue, admin):
    draft, private = save(alice, "echo draft"), save(alice)
    template, for_all = edit(alice, draft, "true"), save(alice, name="All", visibility="lab")
    act(alice, template, "share", visibility="group")
    address = f"/templates/{template['id']}"
    assert act(sue, template, "take-over").status_code == 403

    with portal.db.writing() as session:
        people.change_person(session, "alice", role=Role.MEMBER, active=False)

    assert act(bob, template, "take-over").status_code == 403
    assert act(sue, private, "take-over").status_code == 404
    assert act(admin, for_all, "take-over").status_code == 204
    assert ["Take over" in one.pages.get(address).text for one in (sue, bob)] == [True, False]
    sue.pages.post(f"{address}/take-over")
    assert act(sue, template, "archive").status_code == 204
    assert sue.api.get(address, params={"version": 1}).status_code == 404


def test_versions_are_kept_and_no_save_is_lost(alice):
    first = save(alice, "echo one")
    address = f"/templates/{first['id']}"
    second = edit(alice, first, "echo two", note="Louder")

    assert try_edit(alice, first, "echo from another tab").status_code == 409
    assert act(alice, first, "restore", version=1, based_on=1).status_code == 409
    assert edit(alice, second, "echo two")["version"] == 2
    assert act(alice, first, "restore", version=1, based_on=2).json()["spec"] == first["spec"]

    history = alice.api.get(f"{address}/versions").json()["items"]
    assert [version["note"] for version in history] == ["Restored version 1", "Louder", ""]
    assert alice.api.get(address, params={"version": 2}).json()["spec"] == second["spec"]
    page = alice.pages.get(f"{address}/history?version=2").text
    assert '<ins class="added">command = &#34;echo two' in page


def test_a_token_is_pointed_out_and_stays_behind_in_private_versions(alice, bob):
    template = save(alice, f"login {TOKEN}\ncat /home/alice/notes")
    address = f"/templates/{template['id']}"

    for refused in (
        act(alice, template, "share", visibility="group"),
        act(alice, template, "hand-on", to="bob"),
    ):
        token, path = refused.json()["findings"]
        assert "Line 1 of the command holds what looks like a token" in token["message"]
        assert "/home/alice/notes" in path["message"]
    assert names(bob) == []

    clean = edit(alice, template, "login")
    assert act(alice, clean, "share", visibility="group").status_code == 200
    assert bob.api.get(address, params={"version": 1}).status_code == 404
    assert TOKEN not in bob.pages.get(f"{address}/history").text

    assert try_edit(alice, clean, f"login {TOKEN}").status_code == 422
    assert act(alice, clean, "restore", version=1, based_on=2).status_code == 422
    trusting = edit(alice, clean, f"login {TOKEN}", share_anyway=True)
    assert bob.api.get(address, params={"version": 3}).status_code == 200

    act(alice, edit(alice, trusting, "login"), "share", visibility="lab")
    assert [bob.api.get(f"{address}?version={n}").status_code for n in (2, 3)] == [200, 404]
    assert alice.api.get(address, params={"version": 3}).status_code == 200


def test_searching_archiving_and_pinning(alice, bob, carol, sue, monkeypatch):
    save(alice, "python fit.py", name="Alpha", description="Für 100% der Fälle", visibility="lab")
    zeta = save(alice, name="Zeta", visibility="lab")

    for words in ("FIT.py", "fÜr alpha", "%", "alice fit"):
        assert names(bob, q=words) == ["Alpha"], words
    starters = bob.api.get("/templates", params={"view": "starters"}).json()["items"]
    assert {one["name"] for one in starters} == {one.title for one in recipes().values()}

    assert act(bob, zeta, "pin").status_code == 403
    assert act(sue, zeta, "pin", group="other").status_code == 422
    assert act(sue, save(sue, name="Own"), "pin").status_code == 409
    assert act(sue, zeta, "pin").status_code == 204
    assert (names(bob), names(carol)) == (["Zeta", "Alpha"], ["Alpha", "Zeta"])

    monkeypatch.setattr(catalogue, "PAGE", 1)
    following = bob.api.get("/templates").json()["next"]
    assert bob.api.get(bob.portal.url + following).json()["items"][0]["name"] == "Alpha"

    act(alice, zeta, "archive")
    assert (names(bob), names(bob, view="archived")) == (["Alpha"], ["Zeta"])
