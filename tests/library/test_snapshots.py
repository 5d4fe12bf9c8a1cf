from tests.support.library import TOKEN
from tests.support.waiting import eventually


def share(member, job, to):
    return member.api.post(f"/jobs/{job['id']}/snapshots", json={"to": to, "question": "Why?"})


def test_a_snapshot_reaches_its_audience_until_it_is_taken_back(on_box, bob, carol, sue, admin):
    alice = on_box
    alice.api.put("/secrets/KEY", json={"value": "open sesame"})
    command = f'echo "$KEY" {TOKEN}; echo "No space left on device" >&2; exit 3'
    job = alice.run(command, secrets=["KEY"])
    eventually(lambda: alice.job(job)["diagnosis"])

    def readers(snapshot):
        path, everyone = f"/snapshots/{snapshot['id']}", (alice, bob, carol, sue, admin)
        assert all(m.api.get(path).status_code == m.pages.get(path).status_code for m in everyone)
        return {m.person.name for m in everyone if m.api.get(path).status_code == 200}

    assert share(alice, job, "group:other").status_code == 422
    assert share(alice, job, "supervisor:bob").status_code == 422
    private = share(alice, job, "supervisor:sue").json()
    assert readers(private) == {"alice", "sue"}
    assert bob.api.get("/snapshots").json()["items"] == []
    assert "alice asks for help" in sue.pages.get("/notifications").text

    snapshot = share(alice, job, "group:lab").json()
    assert readers(snapshot) == {"alice", "bob", "sue"}
    seen = bob.api.get(f"/snapshots/{snapshot['id']}")
    assert seen.json()["logs"]["stdout"] == "[hidden] [hidden]"
    assert seen.json()["diagnosis"]["title"] == alice.job(job)["diagnosis"]["title"]
    assert TOKEN not in seen.text

    assert bob.api.delete(f"/snapshots/{snapshot['id']}").status_code == 403
    assert alice.pages.post(f"/snapshots/{snapshot['id']}/take-back").status_code == 303
    assert readers(snapshot) == set()


def test_a_running_job_is_shown_as_far_as_it_has_come(on_box):
    job = on_box.wait_for(on_box.submit("seq 300; sleep 60"), "running")
    eventually(lambda: "300" in on_box.log(job))

    snapshot = share(on_box, job, "group:lab").json()
    on_box.cancel(job)

    assert snapshot["state"] == "running"
    assert snapshot["logs"]["stdout"].split() == [str(n) for n in range(101, 301)]
