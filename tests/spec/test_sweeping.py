import pytest
from hypothesis import given
from hypothesis import strategies as st

from app.schedulers import SCHEDULERS
from app.spec.body import sweeping
from app.spec.job import JobSpec

names = st.from_regex(r"V_[A-Z]{1,3}", fullmatch=True)
lines = st.text("ab1 '\"()$\\,=#é", max_size=40)


@pytest.mark.parametrize("scheduler", ["slurm", "lsf"])
@given(grid=st.dictionaries(names, st.lists(lines, min_size=1, max_size=8), min_size=1, max_size=3))
def test_a_sweep_reads_back_from_its_script(scheduler, grid):
    spec = JobSpec(command="true", sweep={"grid": grid})
    script = "\n".join(sweeping.paragraph(spec.sweep, SCHEDULERS[scheduler].dialect(spec)))

    assert sweeping.parameters_in(script) == spec.sweep.parameters()


@given(st.lists(st.sampled_from(["job_values_A=(", 'export A="${job_values_A[', *"/ 0'\"x)\n"])))
def test_an_edited_script_gives_only_parameters_that_have_values(pieces):
    for parameter in sweeping.parameters_in("".join(pieces)):
        assert parameter.value_at(7) in parameter.values
