"""Profiles, discovery and pre-flight, against the real Slurm."""

import pytest

from app.clusters.profiles import Profiles
from app.errors import Invalid
from app.schedulers import SCHEDULERS
from app.settings import Settings
from app.spec.job import JobSpec
from app.spec.site import Target
from tests.support.servers import Relay
from tests.support.slurm import ALICE, IMAGES
from tests.support.waiting import eventually


def about(findings, field):
    (finding,) = [finding for finding in findings if finding["field"] == field]
    return finding


def test_euler_gets_memory_per_cpu_a_short_gpu_name_and_a_floor(on_euler, slurm):
    job = on_euler.run("true", cpus=3, memory="1000M", gpus={"model": "nvidia_a100_80gb_pcie"})

    for option in ("--mem-per-cpu=334M", "--gpus=a100_80gb:1", "--gres=gpumem:80g"):
        assert f"#SBATCH {option}\n" in job["script"]
    assert "nvidia_a100_80gb_pcie=1" in slurm.show_job("dave", job["scheduler_id"])["TRES"]


def test_a_scripts_mem_is_caught_on_euler_and_its_fix_runs(on_euler):
    lines = ["#!/bin/bash", "#SBATCH -c 4 -o /dev/null", "#SBATCH --mem=2G", "true"]
    (fix,) = on_euler.try_submit(script="\n".join(lines)).json()["findings"][0]["fixes"]

    lines[fix["line"] - 1] = fix["value"]

    assert fix["value"] == "#SBATCH --mem-per-cpu=512M"
    assert on_euler.run(script="\n".join(lines))["state"] == "completed"


def test_discovery(slurm, portal, bob):
    portal.add_cluster("hpc", slurm)
    bob.connect_to_real("hpc", slurm, "bob")
    job = bob.wait_for(bob.submit("sleep 300", gpus={"model": "nvidia_a100-pcie-40gb"}), "running")
    bob.connect("hpc", "bob", None)
    portal.stop()
    portal.start()

    overview = bob.api.get("/clusters/hpc/overview").json()
    bob.cancel(job)

    assert [(gpu["label"], gpu["memory"] // 1024, gpu["total"]) for gpu in overview["gpus"]] == [
        *(("RTX 4090", 24, 4), ("V100 32 GB", 32, 2), ("A100 40 GB", 40, 2), ("A100 80 GB", 80, 2))
    ]
    assert overview["gpus"][2]["free"] == 1
    inventory = overview["inventory"]
    assert (inventory["accounts"], inventory["qos"]) == (["lab", "other"], ["normal", "short"])
    assert {"name": "gpu.24h", "max_time": 86400} in inventory["partitions"]
    assert inventory["queues"]["gpu.4h"]["running"] >= 1
    assert "cuda/12.4.1" in inventory["modules"]
    assert "Your fair share" in bob.pages.get("/clusters/hpc").text


@pytest.mark.parametrize(
    ("spec", "field", "words", "fix"),
    [
        ({"memory": "600G"}, "memory", "more than 512 GB of memory", "512G"),
        ({"cpus": 65}, "cpus", "more than 64 CPUs", "64"),
        ({"scratch": "2T"}, "scratch", "1 TB of local scratch", "1T"),
        ({"gpus": {"count": 3, "model": "nvidia_a100_80gb_pcie"}}, "gpus.count", "A100 80 GB", "2"),
        ({"gpus": {"model": "rtx_4090"}}, "gpus.model", "no GPU called", "nvidia_geforce_rtx_4090"),
        ({"gpus": {"min_memory": "96G"}}, "gpus.min_memory", "largest GPU here has 80", "80G"),
        (
            {"time": "5h", "partition": "normal.4h"},
            "time",
            "normal.4h allows at most 4 hours",
            "4h",
        ),
        ({"nodes": 4, "gpus": {}}, "nodes", "Only 3 of the nodes", "3"),
        ({"modules": ["eth_proxy", "cuda/12.9"]}, "modules", "no module", "eth_proxy cuda/12.4.1"),
        ({"account": "labs"}, "account", "no account of yours", "lab"),
    ],
)
def test_what_the_cluster_lacks_is_named_with_a_fix(on_slurm, spec, field, words, fix):
    finding = about(on_slurm.render(**spec)["findings"], field)

    assert words in finding["message"]
    assert finding["fixes"][0]["value"] == fix


def test_preflight_looks_at_paths_sizes_shell_and_the_scheduler(on_slurm, slurm, folder):
    slurm.run(ALICE, f"cd {folder}; truncate -s 30M big; tar -czf a.tgz big; echo x > bad.tgz")
    spec = {"command": "echo one\nrm -r $X/*", "workdir": folder, "scratch": "10M"}
    spec["inputs"] = [{"path": "a.tgz", "unpack": True}]

    passed = on_slurm.scripts("check", spec=spec)
    spec |= {"container": {"image": "gone.sif"}, "inputs": [{"path": "bad.tgz", "unpack": True}]}
    failed = on_slurm.scripts("check", spec=spec)
    refused = on_slurm.scripts("check", spec={"command": "true", "directives": ["--qos=nope"]})

    assert "at least 30 MB" in about(passed["findings"], "scratch")["message"]
    assert about(passed["findings"], "command")["line"] == 2
    assert passed["estimate"]["partition"] == "normal.4h"
    assert "No such file" in about(failed["findings"], "container.image")["message"]
    assert "Not an archive" in about(failed["findings"], "inputs")["message"]
    assert on_slurm.try_submit(**spec).json()["field"] == "container.image"
    assert "no such QOS" in about(refused["findings"], "qos")["message"]
    assert on_slurm.jobs() == []


def test_the_schedulers_word_is_withdrawn_while_the_cluster_is_down(slurm, portal, alice):
    def preview():
        return alice.pages.post("/compose/preview", data=form).text

    form = {"cluster": "hpc", "command": "true"}
    with Relay(slurm) as relay:
        portal.add_cluster("hpc", relay)
        alice.connect("hpc", ALICE, slurm.password(ALICE))
        alice.pages.post("/compose/check", data=form)
        assert "would accept this" in preview()
        eventually(lambda: " free</span>" in preview())

        relay.go_down()
        alice.run_into_outage()
        assert "would accept this" not in preview()
        assert " free</span>" not in preview()

        relay.come_back()
        alice.api.post("/clusters/hpc/disconnect")


def test_a_secret_reaches_the_job_and_nothing_else(on_slurm, containers, slurm, portal, bob):
    value = "hf_s3cret 'with' $signs"
    assert on_slurm.try_submit("true", secrets=["HF_TOKEN"]).json()["field"] == "secrets"
    on_slurm.api.put("/secrets/HF_TOKEN", json={"value": value})
    spec = {"secrets": ["HF_TOKEN"], "container": {"image": f"{IMAGES}/bash.tar"}, "debug": True}

    job = on_slurm.run("env | grep ^HF_", **spec)

    assert on_slurm.log(job).endswith(f"\nHF_TOKEN={value}\n")
    seen = [job["script"], on_slurm.log(job, stream="stderr"), on_slurm.pages.get("/account").text]
    seen += [path.read_text("latin-1") for path in portal.settings.data_dir.glob("*.sqlite3*")]
    assert not [text for text in seen if "hf_s3cret" in text]
    assert bob.api.get("/secrets").json()["items"] == []
    assert slurm.run(ALICE, "stat -c %a .batchdeck/secrets/HF_TOKEN") == "600\n"
    assert on_slurm.api.delete("/secrets/HF_TOKEN").json() == {"left_on": []}
    assert "HF_TOKEN" not in slurm.run(ALICE, "ls .batchdeck/secrets")


def test_a_waiting_job_can_run_from_a_copy_and_its_commit_is_recorded(on_slurm, slurm, folder):
    commit = slurm.run(
        ALICE,
        f"cd {folder}; git init -q -b main; mkdir data; echo data > .gitignore; echo rows > data/x;"
        "echo 1 > code; git add .; git -c user.name=a -c user.email=a@example.org commit -qm a;"
        "echo then > code; echo new > untracked; git rev-parse HEAD",
    ).strip()
    held = {"workdir": folder, "directives": ["--hold"]}
    jobs = [
        on_slurm.submit("cat code untracked data/x", snapshot=on, **held) for on in (True, False)
    ]

    ids = ",".join(job["scheduler_id"] for job in jobs)
    slurm.run(ALICE, f"echo now > {folder}/code; scontrol release {ids}")

    logs = [on_slurm.log(on_slurm.finish(job)).split() for job in jobs]
    assert logs == [["then", "new", "rows"], ["now", "new", "rows"]]
    eventually(lambda: on_slurm.job(jobs[0])["commit"] == commit)
    assert on_slurm.job(jobs[0])["had_changes"]


def test_binds_are_created_or_read_only(on_slurm, containers, slurm, folder):
    binds = [{"source": f"{folder}/new/$SLURM_JOB_ID", "target": "/mnt"}]
    binds.append({"source": folder, "target": "/opt", "read_only": True})
    container = {"image": f"{IMAGES}/bash.sif", "binds": binds, "runtime": "singularity"}

    job = on_slurm.run("echo x > /mnt/a\necho y > /opt/b", container=container)

    assert slurm.run(ALICE, f"cat {folder}/new/{job['scheduler_id']}/a") == "x\n"
    assert "Read-only file system" in on_slurm.log(job, stream="stderr")


def test_torchrun_on_two_nodes_meets_at_a_port_of_its_own(on_slurm, slurm, folder):
    slurm.put(
        ALICE,
        f"{folder}/env/bin/torchrun",
        '#!/bin/sh\necho $SLURMD_NODENAME "$@"; cat $TMPDIR/in\n',
    )
    slurm.put(ALICE, f"{folder}/env/bin/activate", f"PATH={folder}/env/bin:$PATH\n")
    # The test cluster's nodes share one disk, where two copies at once would collide.
    slurm.put(ALICE, f"{folder}/env/bin/cp", '#!/bin/sh\nexec flock "$TMPDIR" /bin/cp "$@"\n')
    slurm.put(ALICE, f"{folder}/in", "")
    spec = {"launcher": "torchrun", "nodes": 2, "gpus": {}, "venv": "env", "workdir": folder}
    jobs = [on_slurm.submit("python train.py", inputs=[{"path": "in"}], **spec) for _ in range(2)]

    endpoints = set()
    for job in map(on_slurm.finish, jobs):
        (node, *words), (other, *same) = (line.split() for line in on_slurm.log(job).splitlines())
        assert (job["state"], words, words[0], words[-1]) == (
            "completed",
            same,
            "--nnodes=2",
            "train.py",
        )
        assert node != other
        endpoints.add(words[3])
    assert len(endpoints) == 2


def own_profiles(tmp_path, **files):
    (tmp_path / "profiles").mkdir()
    for name, text in files.items():
        (tmp_path / "profiles" / f"{name}.toml").write_text(text)
    return Profiles(Settings(data_dir=tmp_path))


def test_a_lab_overrides_and_adds_profiles(tmp_path):
    profiles = own_profiles(
        tmp_path, euler='default_modules = ["eth_proxy"]', ours='extends = "euler"\ntitle = "Ours"'
    )

    ours = profiles.named("ours")
    assert (ours.title, ours.default_modules, ours.memory_per) == ("Ours", ["eth_proxy"], "cpu")


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("modules = []", "modules: There is no such field"),
        ("a =", "line 1|end of"),
        ('extends = "euler"', "extends"),
    ],
)
def test_a_mistake_in_a_profile_names_the_file(tmp_path, text, words):
    with pytest.raises(Invalid, match=rf"euler\.toml.*({words})"):
        own_profiles(tmp_path, euler=text)


def test_alliance_scripts_name_a_model_and_use_the_sites_scratch(tmp_path):
    target = Target(own_profiles(tmp_path).named("narval"))
    spec = JobSpec(command="true", gpus={"count": 2}, container={"image": "a.tar"})

    script = SCHEDULERS["slurm"].write_script(spec, target)

    for line in ("--gpus-per-node=a100:2", 'TMPDIR="$SLURM_TMPDIR"', "module load apptainer"):
        assert line in script


@pytest.mark.parametrize(
    ("spec", "field", "words"),
    [
        ({"workdir": "$TMPDIR", "results": {}}, "results.to", "inside $TMPDIR"),
        ({"results": {"to": "/cluster/project/nope/x"}}, "results.to", "Permission denied"),
        ({"venv": "/tmp"}, "venv", "bin/activate: No such file"),
        ({"modules": ["python/3.1"]}, "modules", "no module called"),
        ({"command": "A=1 sbatch x.sh"}, "command", "from inside a job"),
        ({"directives": ["--output=/l/$USER"]}, "directives", "--output=/l/%u"),
        (
            {"container": {"image": "/etc", "binds": [{"source": "/nope", "read_only": True}]}},
            "container.binds",
            "No such file",
        ),
        (
            {"workdir": "/etc", "snapshot": True, "inputs": [{"path": "../etc"}]},
            "inputs",
            "whole path",
        ),
    ],
)
def test_what_would_end_a_job_at_once_is_found_first(on_slurm, spec, field, words):
    findings = on_slurm.scripts("check", spec={"command": "true", **spec})["findings"]

    assert words in str([finding for finding in findings if finding["field"] == field])


def test_euler_is_not_left_to_drop_a_gpus_name(on_euler):
    composed = on_euler.render(gpus={"model": "tesla_v100-sxm2-32gb"})
    script = "#!/bin/bash\n#SBATCH --gpus=nvidia_geforce_rtx_4090:1\ntrue\n"
    (finding,) = on_euler.scripts("check", script=script)["findings"]

    assert "--gres=gpumem:32g" in composed["script"]
    assert "may ignore" in composed["findings"][0]["message"]
    assert finding["fixes"][0]["value"] == "#SBATCH --gpus=rtx_4090:1"


def test_a_test_run_leads_back_to_the_full_job(on_slurm):
    values = {"cluster": "hpc", "command": "true", "time": "2h", "array": "1-3", "test": "1"}
    job_id = on_slurm.pages.post("/compose", data=values).headers["location"].rpartition("/")[2]

    assert "--array=1-3" in on_slurm.pages.get("/compose", params={"again": job_id}).text


def test_one_unreadable_field_hides_neither_the_script_nor_other_findings(on_slurm):
    values = {"cluster": "hpc", "command": "true", "time": "4:00", "memory": "900G"}

    page = on_slurm.pages.post("/compose/preview", data=values).text

    assert [words in page for words in ("two ways", "more than 512 GB", "--mem=900G")] == [True] * 3
