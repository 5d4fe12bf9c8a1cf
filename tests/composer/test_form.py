import contextlib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from app.composer import form, lists, tables
from app.spec.findings import Blocked
from app.spec.job import JobSpec
from tests.support import pipelines
from tests.support.slurm import ALICE
from tests.support.terminals import start_session

ROWS = [{"lr": "0.1", "batch_size": "16"}, {"lr": "1e-3", "batch_size": "a b"}]

texts = st.text(st.characters(exclude_categories=["Cs"], exclude_characters="\0"))
names = st.sampled_from(["A", "b_1", "LR"])


@pytest.mark.parametrize(
    "pasted",
    [
        "lr\tbatch size\r\n0.1\t16\r\n1e-3\ta b\r\n",
        '\ufeffsep=;\nlr;batch-size;\n\n0.1; 16 ;\n;;\n1e-3;"a b";\n',
        "lr, batch_size\n0.1, 16\n1e-3, a b",
        "| lr | batch_size |\n|---|:---:|\n| 0.1 | 16 |\n| 1e-3 | a b |",
        "\tlr\tbatch_size\n\t0.1\t16\n\t1e-3\ta b",
    ],
)
def test_tables_as_people_paste_them(pasted):
    assert tables.read_table(pasted) == ROWS


@pytest.mark.parametrize(
    ("field", "typed", "words"),
    [
        ("sweep.table", "lr;n\n0,001;2", "Line 2: programs do not read 0,001"),
        ("sweep.table", "Results\t\nlr\tn\n1\t2", "no title above it"),
        ("sweep.table", "0.1\t16\n0.2\t32", "must name the columns"),
        ("sweep.table", "a\tb\n1", "Line 2 has fewer cells"),
        ("sweep.table", "a (ms)\tb\n1\t2", "cannot name a variable"),
        ("sweep.grid", "LR = 0,1 0,01", "one value or two"),
        ("sweep.grid", "A = 1..400\nB = 1..400", "limit of 100,000"),
        ("env", "SEED 1", "equals sign"),
        ("container.binds", "a:b:c", "source:target"),
        ("cpus", "many", "integer"),
    ],
)
def test_a_mistake_is_explained_beside_its_field(field, typed, words):
    with pytest.raises(Blocked, match=words) as blocked:
        form.read_spec({"command": "true", field: typed})

    assert blocked.value.field == field


def test_an_ambiguous_time_offers_both_readings():
    with pytest.raises(Blocked) as blocked:
        form.read_spec({"command": "true", "time": "4:00"})

    assert [(fix.field, fix.value) for fix in blocked.value.findings[0].fixes] == [
        *(("time", "4h"), ("time", "4m"))
    ]


@pytest.mark.parametrize("typed", ["A = 1, 2, 3", "A=1 2 3", "A=(1 2 3)", "A: [1,2,3]", "A = 1..3"])
def test_grids_as_people_type_them(typed):
    assert lists.read_grid(typed) == {"A": ["1", "2", "3"]}


def test_a_range_keeps_its_leading_zeros():
    assert lists.read_grid("A = 08..10")["A"] == ["08", "09", "10"]
    assert lists.read_grid("B = 0..10")["B"][:2] == ["0", "1"]


@pytest.mark.parametrize("typed", ["0.1..0.3", "1..3, 7", "0..10..2", "-2..2", "1...3"])
def test_what_only_looks_like_a_range_is_refused_unless_quoted(typed):
    with pytest.raises(ValueError, match="whole numbers"):
        lists.read_grid(f"A = {typed}")
    assert lists.read_grid(f"A = '{typed}'") == {"A": [typed]}


@given(st.dictionaries(names, texts), st.dictionaries(names, st.lists(texts, min_size=1)))
def test_variables_and_grids_read_back_as_written(variables, grid):
    assert lists.read_variables(lists.write_variables(variables)) == variables
    assert lists.read_grid(lists.write_grid(grid)) == grid


@given(st.dictionaries(st.sampled_from(list(form.FIELDS)), texts | st.text("1a=:,\t\n\"'. ")))
def test_any_form_gives_a_spec_or_findings(values):
    with contextlib.suppress(Blocked):
        assert form.read_spec({"command": "true"} | values).command


def test_a_test_run_is_one_task_for_ten_minutes(on_slurm, slurm):
    values = {"cluster": "hpc", "command": "echo $A", "sweep.grid": "A = x, y", "time": "3h"}

    on_slurm.pages.post("/compose", data=values | {"test": "1"})

    job = on_slurm.finish(on_slurm.jobs()[0])
    assert (job["tasks"], on_slurm.log(job)) == ({"completed": 1}, "x\n")
    assert slurm.show_job(ALICE, job["scheduler_id"])["TimeLimit"] == "00:10:00"


def test_a_new_form_keeps_the_last_surroundings_but_not_the_command(local, home):
    local.run("echo the-last-command", workdir=str(home), env={"SEED": "7"}, time="5m")
    start_session(local, env="SEED=8")

    page = local.pages.get("/compose").text

    assert (f'value="{home}"' in page, "SEED=7" in page) == (True, True)
    assert ("the-last-command" in page, 'value="5m"' in page) == (False, False)


def test_a_new_form_takes_nothing_from_a_pipeline(on_slurm):
    on_slurm.run("true", env={"MINE": "1"}, memory="20M")
    step = pipelines.step("last", spec={"env": {"THEIRS": "2"}})
    pipelines.finish(on_slurm, pipelines.launch(on_slurm, step))

    page = on_slurm.pages.get("/compose").text

    assert ("MINE=1" in page, "THEIRS" in page) == (True, False)


def test_only_a_script_that_came_from_the_form_leads_back_to_it(local):
    imported = local.pages.post(
        "/compose/import", data={"cluster": local.cluster, "script": "true", "as": "script"}
    )
    edited = local.pages.post("/compose/preview", data={"mode": "script", "script": "true"})

    assert 'name="has_no_form" value="on"' in imported.text
    assert ["Back to the form" in page.text for page in (imported, edited)] == [False, True]


def test_results_in_a_folder_that_a_variable_names_link_to_its_parent(on_slurm, folder):
    job = on_slurm.run("touch $TMPDIR/out/a", env={"LR": "1"}, results={"to": f"{folder}/lr_$LR"})
    assert f'?path={folder}">Results<' in on_slurm.pages.get(f"/jobs/{job['id']}").text


def test_a_job_in_the_home_folder_links_to_it(local):
    assert ">Working directory</a>" in local.pages.get(f"/jobs/{local.run('true')['id']}").text


def test_without_a_cluster_the_forms_lead_to_the_welcome(admin):
    for path in ("/compose", "/pipelines/new", "/interactive/new"):
        assert "Add a cluster" in admin.pages.get(path, follow_redirects=True).text


@pytest.mark.parametrize(
    ("command", "name"),
    [
        ("for i in 1 2; do date; done", "job"),
        ("cd x && python a.py", "a"),
        ("make all", "make"),
        ("source ./env.sh;python a.py", "a"),
        ("cd x && . env.sh\ncp y .\n./a.sh", "a"),
    ],
)
def test_a_job_is_named_after_its_program(command, name):
    assert JobSpec(command=command).title == name
