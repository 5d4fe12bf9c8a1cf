from app.clusters.profiles import Profiles
from tests.support.terminals import Shell
from tests.support.waiting import eventually


def test_a_job_that_waits_says_so_and_has_no_shell_yet(on_slurm):
    job = on_slurm.submit(script="#!/bin/bash\n#SBATCH --begin=now+1hour\ntrue\n")
    on_slurm.portal.on_exit(lambda: on_slurm.api.post(f"/jobs/{job['id']}/cancel"))
    on_slurm.wait_for(job, "pending")
    path = f"/interactive/jobs/{job['id']}/shell"

    page = on_slurm.pages.get(path).text

    assert "Waiting for its turn" in page
    assert "data-ready" not in page
    assert Shell(on_slurm, path).until("ended", "open") == "This job is not running yet."


def test_a_look_into_a_job_asks_for_its_own_gpus(admin, bob, home):
    (nvidia_smi := home / "nvidia-smi").write_text(
        '#!/bin/sh\ntest "$3" = --id=2 && echo "2, <b>Card, 87, 900, 24000"\n'
    )
    nvidia_smi.chmod(0o755)
    (home / ".bash_profile").write_text(f"PATH={home}:$PATH\n")
    admin.use_this_machine()
    job = admin.submit("CUDA_VISIBLE_DEVICES=2 sleep 60")
    admin.portal.on_exit(lambda: admin.cancel(job))
    path = f"/interactive/jobs/{job['id']}/glance"

    eventually(lambda: "87% busy, 900 of 24000 MiB" in admin.pages.get(path).text)

    assert "GPU 2, &lt;b&gt;Card" in admin.pages.get(path).text
    assert bob.pages.get(path).status_code == 404


def test_the_sites_own_jupyterhub_is_offered(portal, alice, slurm):
    portal.add_cluster("euler", slurm, "euler")
    hub = portal.service(Profiles).named("euler").jupyterhub

    assert f'href="{hub}"' in alice.pages.get("/interactive").text


def test_a_login_shell_asks_for_a_connection_first(alice, box):
    page = alice.pages.get("/interactive/clusters/box/shell").text

    assert 'href="/clusters/box"' in page
    assert 'id="terminal"' not in page
