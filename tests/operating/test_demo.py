import os
import re
import subprocess
from pathlib import Path

import httpx

from tests.support.portal import COMMAND, free_port
from tests.support.waiting import eventually


def test_the_demo_has_sample_reports_reaches_nothing_and_leaves_nothing(tmp_path):
    real, port = tmp_path / "real", free_port()
    variables = {"BATCHDECK_DATA_DIR": str(real), "BATCHDECK_MAIL_URL": "mailto://127.0.0.1:9"}
    command, env = [COMMAND, "demo", "--port", str(port)], os.environ | variables
    with (
        subprocess.Popen(command, env=env, stdout=subprocess.PIPE, text=True) as demo,
        httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=30) as pages,
    ):
        try:
            greeting = "".join(demo.stdout.readline() for _ in range(6))
            password = re.search(r"Password: +(\S+)", greeting)[1]
            folder = Path(greeting.split()[-1])
            assert "no administrator" not in pages.get("/sign-in").text

            pages.post("/sign-in", data={"name": "sample-supervisor", "password": password})
            eventually(lambda: "catching up" not in pages.get("/usage").text)
            report = pages.get("/usage").text
            assert "notice-warning" not in report
            assert "All people, jobs and figures are samples" in report
            assert "sample-member-6" in report
            assert "Sample: train a policy" in pages.get("/templates").text
            assert 'value="mail"' not in pages.get("/notifications/settings").text
            assert pages.get("/clusters/new").status_code == 403

            pages.post("/sign-in", data={"name": "sample-member-1", "password": password})
            failed = re.findall(r'href="(/jobs/\d+)"', pages.get("/jobs?view=failed").text)[0]
            assert "This is a sample log." in pages.get(f"{failed}/log").text
            login = {"username": "sample-member-1", "password": "unused"}
            refusal = pages.post("/clusters/sample-cluster/connect", data=login)
            assert "The demo connects to no cluster." in refusal.text
            assert folder.is_dir()
        finally:
            demo.terminate()
    assert not folder.exists()
    assert not real.exists()
