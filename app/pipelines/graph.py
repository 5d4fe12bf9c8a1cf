"""A blueprint unrolled into a node for each job, and the checks that make it a graph."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from graphlib import CycleError, TopologicalSorter

from app.errors import Invalid
from app.pipelines import formulas
from app.pipelines.blueprint import EDGE_FIELDS, MOST_JOBS, Blueprint, Repeat, Step
from app.schedulers.dependencies import Outcome
from app.spec.findings import Blocked, Finding, error
from app.spec.values import Value

MOST_EDGES = 10_000


class Node(Value):
    step: int  # Its place in the blueprint.
    name: str
    round: int | None = None
    parents: list[tuple[int, Outcome]] = []  # By their places among the nodes.

    @property
    def label(self) -> str:
        return f"{self.name}-{self.round}" if self.round else self.name


def check(blueprint: Blueprint) -> None:
    """Refuse what is wrong whatever the parameters' values are."""
    if problems := [*_about_names(blueprint), *_about_edges(blueprint)]:
        raise Blocked(problems[:50])
    steps, repeated = blueprint.steps, blueprint.repeat.steps if blueprint.repeat else []
    _refuse_cycle(steps, {step.name: {name for name, _ in step.edges} for step in steps})

    # The block is entered once and left once, so seen from outside it is a single step.
    def seen_from_outside(name: str) -> str:
        return "the repeated steps" if name in repeated else name

    outside: dict[str, set[str]] = {}
    for step in steps:
        own = seen_from_outside(step.name)
        outside.setdefault(own, set()).update({seen_from_outside(n) for n, _ in step.edges} - {own})
    _refuse_cycle(steps, outside)


def unroll(blueprint: Blueprint, variables: Mapping[str, str]) -> list[Node]:
    """In the order of the steps, with all rounds where the first repeated step stands."""
    check(blueprint)
    steps, repeat = blueprint.steps, blueprint.repeat
    block = [step for step in steps if repeat and step.name in repeat.steps]
    rounds = _rounds(repeat, variables, len(block), len(steps)) if repeat else range(0)
    repeated, in_turn = {step.name for step in block}, bool(repeat and not repeat.side_by_side)

    wanted: list[tuple[Step, int | None]] = []
    for step in steps:
        if step.name not in repeated:
            wanted.append((step, None))
        elif step is block[0]:
            wanted += [(member, number) for number in rounds for member in block]
    places = {(step.name, number): place for place, (step, number) in enumerate(wanted)}
    ends = _ends(block)
    proven = _proven_by(ends, block)

    def parents(step: Step, number: int | None) -> Iterator[tuple[int, Outcome]]:
        previous = number - 1 if in_turn and number else 0
        for name, on in step.edges:
            if name not in repeated:
                # If it is sure to have run in the round before, this condition has been met.
                if not (previous and step.name in proven):
                    yield places[name, None], on
            elif number:
                yield places[name, number], on
            else:
                yield from ((places[name, n], on) for n in (rounds[-1:] if in_turn else rounds))
        # A skipped step has ended and failed, so only a success shows that this round has begun.
        if previous and repeated.isdisjoint(step.after):
            yield from ((places[name, previous], "success") for name in ends)

    positions = {step.name: position for position, step in enumerate(steps)}
    nodes, edges = [], 0
    for step, number in wanted:
        own = list(parents(step, number))
        if (edges := edges + len(own)) > MOST_EDGES:
            raise Invalid(f"A pipeline may have at most {MOST_EDGES:,} edges.", field="steps")
        nodes.append(Node(step=positions[step.name], name=step.name, round=number, parents=own))
    return nodes


def in_order(nodes: Sequence[Node]) -> list[int]:
    """The nodes' places, with every parent before its children."""
    sorter: TopologicalSorter[int] = TopologicalSorter(dict.fromkeys(range(len(nodes)), ()))
    for place, node in enumerate(nodes):
        sorter.add(place, *(parent for parent, _ in node.parents))
    return list(sorter.static_order())


def _ends(block: Sequence[Step]) -> list[str]:
    """The steps whose success ends a round. What runs only after a failure is not among them."""
    names = {step.name for step in block}
    parents = {step.name: names.intersection(dict(step.edges)) for step in block}
    handlers = {step.name for step in block if names.intersection(step.after_failure)}
    while more := {s.name for s in block if handlers.intersection(s.after)} - handlers:
        handlers |= more
    usual = [step.name for step in block if step.name not in handlers]
    return [name for name in usual if not any(name in parents[other] for other in usual)]


def _proven_by(ends: Sequence[str], block: Sequence[Step]) -> set[str]:
    """The steps that must have succeeded if these have."""
    proven = set(ends)
    while more := {name for step in block if step.name in proven for name in step.after} - proven:
        proven |= more
    return proven


def _rounds(repeat: Repeat, variables: Mapping[str, str], repeated: int, steps: int) -> range:
    try:
        times = formulas.evaluate(repeat.times, variables)
    except ValueError as problem:
        raise Invalid(str(problem), field="repeat.times") from None
    if times < 1:
        raise Invalid(
            f"That makes {times} rounds. There must be one at least.", field="repeat.times"
        )
    if (jobs := steps + repeated * (times - 1)) > MOST_JOBS:
        message = f"That makes {jobs:,} jobs, and a pipeline may have {MOST_JOBS:,}. Use arrays."
        raise Invalid(message, field="repeat.times")
    return range(1, times + 1)


def _about_names(blueprint: Blueprint) -> Iterator[Finding]:
    names: Counter[str] = Counter()
    for position, step in enumerate(blueprint.steps):
        names[step.name] += 1
        if names[step.name] > 1:
            yield error(f"Two steps are called {step.name}.", f"steps.{position}.name")
    variables: Counter[str] = Counter()
    for position, parameter in enumerate(blueprint.parameters):
        variables[parameter.name] += 1
        if variables[parameter.name] > 1:
            yield error(f"{parameter.name} is already a parameter.", f"parameters.{position}.name")
    if repeat := blueprint.repeat:
        if repeat.variable in variables:
            yield error(f"{repeat.variable} is already a parameter.", "repeat.variable")
        for name in repeat.steps:
            if name not in names:
                yield error(f"There is no step {name} to repeat.", "repeat.steps")
        variables[repeat.variable] += 1
    for position, step in enumerate(blueprint.steps):
        if spec := step.spec:
            swept = [one.name for one in spec.sweep.parameters()] if spec.sweep else []
            for name in variables.keys() & {*spec.secrets, *swept}:
                message = f"{name} is the pipeline's variable, so {step.name} cannot set it too."
                yield error(message, f"steps.{position}.spec")


def _about_edges(blueprint: Blueprint) -> Iterator[Finding]:
    names, repeat = {step.name for step in blueprint.steps}, blueprint.repeat
    beside = set(repeat.steps if repeat and repeat.side_by_side else ())
    for position, step in enumerate(blueprint.steps):
        counts = Counter(name for name, _ in step.edges)
        for name, on in step.edges:
            field = f"steps.{position}.{EDGE_FIELDS[on]}"
            if name not in names:
                yield error(f"{step.name} waits for {name}, but there is no such step.", field)
            elif counts.pop(name, 0) > 1:
                yield error(f"{step.name} waits for {name} in two ways. Keep one.", field)
            elif on == "failure" and name in beside and step.name not in beside:
                message = f"{step.name} would run only if every round of {name} failed."
                yield error(f"{message} Repeat it too.", field)


def _refuse_cycle(steps: Sequence[Step], parents: Mapping[str, set[str]]) -> None:
    try:
        TopologicalSorter({name: sorted(own) for name, own in parents.items()}).prepare()
    except CycleError as cycle:
        names = cycle.args[1]
        position = max(n for n, step in enumerate(steps) if step.name in names)
        message = f"These steps wait for each other, so none could start: {' → '.join(names)}."
        raise Blocked([error(message, f"steps.{position}.after")]) from None
