"""Formulas, unrolling, the drawing and the editor's fields. None of it needs a portal."""

import contextlib
from itertools import combinations

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from app.errors import Invalid
from app.library import files
from app.pipelines import form, formulas, graph, layout
from app.pipelines.blueprint import EDGE_FIELDS, Blueprint
from tests.support.pipelines import step

_sums = st.recursive(
    st.sampled_from(["1", "2", "7", "N"]),
    lambda inner: st.builds(
        str.format, st.sampled_from(["{} + {}", "({})*{}", "{}-{}", "max({}, {})"]), inner, inner
    ),
    max_leaves=6,
)


@st.composite
def blueprints(draw):
    steps = []
    for number in range(draw(st.integers(1, 7))):
        own = step(f"s{number}", spec={"launcher": "srun", "env": {"A": "b c"}})
        for parent in sorted(draw(st.sets(st.sampled_from(range(number))))) if number else ():
            own.setdefault(draw(st.sampled_from([*EDGE_FIELDS.values()])), []).append(f"s{parent}")
        steps.append(own)
    block = [one["name"] for one in steps[draw(st.integers(0, 7)) :][:3]]
    return Blueprint(steps=steps, repeat={"steps": block, "times": "3"} if block else None)


def edges(*steps, **fields):
    nodes = graph.unroll(Blueprint(steps=steps, **fields), {"N": "2"})
    return {n.label: [f"{on} {nodes[p].label}" for p, on in n.parents] for n in nodes}


@given(_sums)
def test_a_formula_means_what_it_does_in_python(text):
    assert formulas.evaluate(text, {"N": "5"}) == eval(text, {"N": 5})


@given(st.text("N0912 +-*/%(),.{}$'_eminaxor", max_size=12))
def test_any_text_is_a_number_or_a_clear_refusal(text):
    with contextlib.suppress(ValueError):
        assert abs(formulas.evaluate(text, {"N": "5"})) <= formulas.LARGEST


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("1-{9**9**9}", "power"),
        ("1-{N/0}", "divides by zero"),
        ("1-{M}", "no variable M here. It has N, LR"),
        ("1-{LR}", "not a whole number"),
        ("1-$N", "between braces"),
        ("1-{open(N)}", "not a formula"),
    ],
)
def test_a_wrong_formula_says_why(text, message):
    with pytest.raises(ValueError, match=message):
        formulas.fill(text, {"N": "5", "LR": "0.1"})


def test_rounds_follow_each_other_or_run_side_by_side():
    steps = [
        step("data"),
        step("fit", after=["data"]),
        step("alarm", after_failure=["fit"]),
        step("report", after_end=["fit"]),
    ]
    repeat = {"steps": ["fit", "alarm"], "times": "N"}

    assert edges(*steps, repeat=repeat) == {
        "data": [],
        "fit-1": ["success data"],
        "alarm-1": ["failure fit-1"],
        "fit-2": ["success fit-1"],
        "alarm-2": ["failure fit-2", "success fit-1"],
        "report": ["end fit-2"],
    }
    beside = edges(*steps, repeat=repeat | {"side_by_side": True})
    assert (beside["fit-2"], beside["report"]) == (["success data"], ["end fit-1", "end fit-2"])


@given(blueprints(), st.sets(st.integers(0, 12)))
def test_an_unrolled_graph_runs_what_a_loop_would(blueprint, failing):
    nodes = graph.unroll(blueprint, {})
    repeated = blueprint.repeat.steps if blueprint.repeat else []
    ends = graph._ends([one for one in blueprint.steps if one.name in repeated])
    succeeded = {}

    def is_met(name, number, on):
        return on == "end" or succeeded[name, number] == (on == "success")

    for place, node in enumerate(nodes):
        number = node.round
        has_begun = number in (None, 1) or all(succeeded[end, number - 1] for end in ends)
        should_run = has_begun and all(
            is_met(name, (number or 3) if name in repeated else None, on)
            for name, on in blueprint.steps[node.step].edges
        )
        runs = all(is_met(nodes[p].name, nodes[p].round, on) for p, on in node.parents)
        assert runs == should_run, node.label
        succeeded[node.name, number] = runs and place not in failing


def test_a_step_that_follows_any_end_does_not_revive_a_skipped_round():
    steps = [step("data"), step("fit", after=["data"]), step("pick", after_end=["fit"])]

    found = edges(*steps, repeat={"steps": ["fit", "pick"], "times": 2})

    assert found["fit-2"] == ["success data", "success pick-1"]
    assert found["pick-2"] == ["end fit-2", "success pick-1"]


@pytest.mark.parametrize(
    ("steps", "repeat", "message"),
    [
        ([step("a", after=["b"]), step("b", after_end=["a"])], None, "a → b → a"),
        ([step("a", after=["a"])], None, "a → a"),
        ([step("a", after=["x"])], None, "no such step"),
        ([step("a"), step("a")], None, "Two steps"),
        ([step("a"), step("b", after=["a"], after_failure=["a"])], None, "two ways"),
        ([step("a")], {"steps": ["x"], "times": 2}, "no step x"),
        ([step("a")], {"steps": ["a"], "times": "N - 2"}, "0 rounds"),
        ([step("a")], {"steps": ["a"], "times": 10**9}, "may have 1,000"),
        (
            [step("a"), step("b", after=["a"]), step("c", after=["b"])],
            {"steps": ["a", "c"], "times": 2},
            "b → the repeated steps",
        ),
    ],
)
def test_what_is_no_graph_is_refused(steps, repeat, message):
    with pytest.raises(Invalid, match=message):
        edges(*steps, repeat=repeat)


@settings(max_examples=30)
@given(blueprints())
def test_any_blueprint_is_drawn_and_survives_the_editor_and_its_file(blueprint):
    nodes = graph.unroll(blueprint, {})
    drawing = layout.draw(nodes)

    assert len(drawing.lines) == sum(len(node.parents) for node in nodes)
    for (x, y), (other_x, other_y) in combinations(drawing.corners, 2):
        assert abs(x - other_x) >= layout.WIDTH or abs(y - other_y) >= layout.HEIGHT
    for x, y in drawing.corners:
        assert 0 <= x <= drawing.width - layout.WIDTH
        assert 0 <= y <= drawing.height - layout.HEIGHT
    assert form.read(form.fill(blueprint)) == blueprint
    assert files.read(files.write(blueprint).encode()) == blueprint
