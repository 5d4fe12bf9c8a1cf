"""A cluster that stops answering, while its connections stay open."""

import re
from concurrent.futures import ThreadPoolExecutor

from app.clusters import link
from app.remote import client, ssh
from tests.support import servers
from tests.support.waiting import eventually

PAGES = (
    *("/", "/jobs", "/compose", "/templates", "/pipelines", "/pipelines/new", "/usage"),
    *("/interactive", "/interactive/new", "/clusters", "/clusters/far", "/notifications"),
)


def test_it_holds_up_no_page_and_no_other_cluster(portal, alice, box, tmp_path, monkeypatch):
    monkeypatch.setattr(link, "LAST_RETRY", 0.2)
    monkeypatch.setattr(client, "HEARTBEAT", 0.2)
    monkeypatch.setattr(client, "LONGEST_SILENCE", 600)
    with servers.SshServer(tmp_path / "far") as far, servers.Relay(far) as relay:
        portal.add_cluster("far", relay, "workstation")
        alice.connect("far", "alice", servers.PASSWORD)
        job = alice.submit("until [ -e go ]; do sleep 0.1; done")
        alice.wait_for(job, "running")

        relay.hangs = True
        with ThreadPoolExecutor(50) as pool:
            stuck = [pool.submit(alice.api.get, "/clusters/far/files?path=~") for _ in range(50)]
            for path in (*PAGES, f"/jobs/{job['id']}"):
                alice.pages.get(path).raise_for_status()
            alice.connect("box", "alice", servers.PASSWORD)
            assert alice.run("true")["state"] == "completed"
            assert not any(request.done() for request in stuck)

            monkeypatch.setattr(ssh, "CONNECT_DEADLINE", 0.5)
            monkeypatch.setattr(client, "LONGEST_SILENCE", 1)
            assert {request.result().status_code for request in stuck} == {503}

        banner = re.compile(r"far cannot be reached.*?<time", re.DOTALL)
        eventually(lambda: banner.search(alice.pages.get("/jobs").text))
        assert alice.job(job)["state"] == "running"

        monkeypatch.setattr(ssh, "CONNECT_DEADLINE", 20)
        monkeypatch.setattr(client, "LONGEST_SILENCE", 600)
        (far.home / "go").touch()
        relay.hangs = False
        assert alice.finish(job)["state"] == "completed"
        assert "cannot be reached" not in alice.pages.get("/jobs").text
