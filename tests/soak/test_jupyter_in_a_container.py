from tests.support.notebooks import browser_at_notebooks, ticket_link
from tests.support.slurm import IMAGES
from tests.support.terminals import start_session
from tests.support.waiting import eventually


def test_jupyterlab_in_a_container_is_found_and_served(on_slurm, portal, containers, jupyter):
    # The image has no Python of its own, so it borrows the node's.
    container = {
        "container.image": f"{IMAGES}/bash.tar",
        "container.binds": f"/usr\n/lib\n/lib64\n{jupyter}",
        "env": f"APPTAINERENV_PREPEND_PATH={jupyter}/bin",
    }
    job = start_session(on_slurm, "jupyter", time="5m", memory="2G", **container)
    status = f"/hpc/{on_slurm.wait_for(job, 'running')['scheduler_id']}/api/status"
    browser = browser_at_notebooks(portal)
    browser.get(ticket_link(browser, on_slurm, status))

    eventually(lambda: browser.get(status).is_success, 90)
    assert browser.get(status).json()["kernels"] == 0
