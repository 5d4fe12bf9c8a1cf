from app.accounts.models import Role
from app.db import now
from tests.support.usage import HOUR, by_key, group_path, run, usage

EARLIER = now().replace(microsecond=0) - 100 * HOUR


def test_each_role_sees_its_own_share(portal, history, admin, alice, bob, carol, prof):
    private = {"script": "PRIVATE", "note": "PRIVATE", "trail": {"line": "PRIVATE"}}
    job = history.add(alice, run(EARLIER, 1), name="alices-job", project="alices-idea", **private)
    history.add(bob, run(EARLIER, 2))
    history.add(carol, run(EARLIER, 4))
    rival = portal.add_person("rival", Role.SUPERVISOR, "other")

    assert by_key(prof) == {"alice": 1, "bob": 2}
    assert by_key(rival) == {"carol": 4}
    assert by_key(bob) == {"bob": 2}
    assert by_key(bob, group="lab") == {"bob": 2, "Everyone else": 1}
    assert by_key(admin) == by_key(prof, mine=1) == {}

    for path in ("/usage", "/usage.csv", "/usage/jobs", "/usage/jobs.csv"):
        shown = prof.pages.get(path, params={"by": "project"}).text
        assert ("alices-idea" in shown, "PRIVATE" in shown) == (True, False)
        assert f'"/jobs/{job.id}"' not in shown
        assert "alices" not in bob.pages.get(path, params={"group": "lab"}).text
        for outsider in (admin, carol, rival):
            assert outsider.pages.get(path, params={"group": "lab"}).status_code == 404
    for path in ("?by=project&", "?account=es_lab&", "/jobs?"):
        assert bob.api.get(f"/usage{path}group=lab").status_code == 403
    assert by_key(bob, group="lab", member="alice") == {}
    assert prof.api.patch(f"/jobs/{job.id}", json={"project": "mine"}).status_code == 404


def test_nothing_is_shared_before_acceptance_nor_from_an_account_left_out(history, carol, prof):
    history.add(carol, run(EARLIER, 1))
    history.add(carol, run(EARLIER, 2, account="es_other"))
    lab = group_path(prof)

    assert carol.api.post(f"{lab}/accept").status_code == 404
    assert prof.api.post(f"{lab}/members", json={"name": "carol"}).status_code == 204
    assert by_key(prof) == {}
    (told,) = carol.api.get("/notifications").json()["items"]
    assert told["title"] == "prof invites you to the group lab"

    assert carol.api.post(f"{lab}/accept", json={"left_out": ["es_other"]}).status_code == 422
    assert by_key(prof) == {}
    carol.api.post(f"{lab}/accept", json={"left_out": ["hpc/es_other"]})
    assert by_key(prof, by="account") == {"es_lab": 1}
    assert by_key(carol) == {"carol": 3}

    carol.api.patch(lab, json={"left_out": []})
    assert by_key(prof) == {"carol": 3}


def test_someone_who_leaves_keeps_their_past_but_adds_nothing(history, alice, prof):
    history.add(alice, run(EARLIER, 2))
    history.add(alice, run(now() - HOUR, 11))
    history.add(alice, run(now() + HOUR, 5), name="afterwards")
    lab, tomorrow = group_path(prof), (now() + 48 * HOUR).date()

    assert prof.api.delete(f"{lab}/members/alice").status_code == 204

    assert round(by_key(prof, None, tomorrow)["alice"], 1) == 3
    assert "afterwards" not in prof.api.get(f"/usage/jobs?to={tomorrow}").text
    assert usage(prof)["gaps"] == []
    assert alice.api.get("/usage?group=lab").status_code == 404


def test_only_a_groups_supervisors_manage_it(portal, alice, bob, carol, prof):
    lab, account = group_path(prof), {"cluster": "hpc", "account": "es_lab"}
    portal.add_person("second", Role.SUPERVISOR, "lab")

    for member, status in ((alice, 403), (carol, 404)):
        assert member.api.post(f"{lab}/members", json={"name": "carol"}).status_code == status
        assert member.api.delete(f"{lab}/members/bob").status_code == status
        assert member.api.post(f"{lab}/accounts", json=account).status_code == status
    assert prof.api.delete(f"{lab}/members/second").status_code == 403
    assert "Nobody here is called" in prof.pages.post(f"{lab}/members", data={"name": "x"}).text
    assert prof.api.post(f"{lab}/members", json={"name": "bob"}).status_code == 409

    assert bob.api.delete(f"{lab}/members/bob").status_code == 204
    assert prof.api.get(lab).json()["members"] == ["alice", "prof", "second"]


def test_an_administrator_offers_places_and_appoints_leaders(history, admin, alice, carol, prof):
    history.add(alice, run(EARLIER, 1))
    lab = group_path(prof)
    ticks = dict.fromkeys(("group", "leads"), lab.removeprefix("/groups/"))
    form = {"role": "supervisor", "active": "on", **ticks}

    admin.pages.post("/people/carol", data=form)
    assert "invited, yet to accept" in admin.pages.get("/people/carol").text
    assert by_key(carol) == {}

    carol.pages.post(f"{lab}/accept")
    assert by_key(carol) == {"alice": 1}

    admin.pages.post("/people/carol", data=form | {"role": "member"})
    assert by_key(carol, group="lab") == {"Everyone else": 1}

    admin.pages.post("/people/carol", data=form | {"group": []})
    assert carol.api.get(lab).status_code == 404
