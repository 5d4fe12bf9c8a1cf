"""Whether the cluster has what a job asks for, and if not, which resource is to blame."""

import difflib
from collections.abc import Callable, Iterable, Iterator, Sequence

from app.spec import gpus as gpu_models
from app.spec.arrays import parse_tasks
from app.spec.findings import Finding, Fix, error, info, use, warning
from app.spec.inventory import NodeKind
from app.spec.quantities import duration_in_words, format_duration, format_size, size_in_words
from app.spec.resources import Gpus, Resources
from app.spec.site import Target


def check(asked: Resources, target: Target) -> Iterator[Finding]:
    yield from _names(asked, target)
    yield from _time(asked, target)
    if asked.gpus:
        yield from _gpu_choice(asked.gpus, target)
    if target.inventory.nodes and (too_much := _node_sizes(asked, target)):
        yield too_much
    highest = target.inventory.highest_task
    if highest is not None and max(parse_tasks(asked.array), default=0) > highest:
        yield error(f"This cluster numbers an array's tasks only up to {highest:,}.", "array")


def closest(field: str, typed: str, known: Iterable[str]) -> list[Fix]:
    return [use(field, name) for name in difflib.get_close_matches(typed, list(known), cutoff=0.4)]


def _names(asked: Resources, target: Target) -> Iterator[Finding]:
    inventory = target.inventory
    if asked.partition and target.profile.picks_partition:
        message = "This cluster picks the partition itself. Naming one can leave a job waiting."
        yield warning(message, "partition", use("partition", "", "Leave it out"))
    features = sorted({feature for kind in inventory.nodes for feature in kind.features})
    for field, what, known in (
        ("partition", "partition", [partition.name for partition in inventory.partitions]),
        ("cpu_model", "CPU model or feature", features),
        ("account", "account of yours", inventory.accounts),
        ("qos", "QOS of yours", inventory.qos),
    ):
        # Only a warning: the list may be a day old, and the scheduler has the last word.
        if (typed := getattr(asked, field)) and known and typed not in known:
            message = f"The cluster lists no {what} called {typed}."
            yield warning(message, field, *closest(field, typed, known))


def _time(asked: Resources, target: Target) -> Iterator[Finding]:
    if not asked.time:
        if target.profile.time_required and not _in_directives(asked, "--time", "-t"):
            yield error("This cluster needs a time limit.", "time", use("time", "3h"))
        return
    partitions = target.inventory.partitions
    named = [p for p in partitions if p.name == asked.partition] or partitions
    limits = [p.max_time for p in (partitions if target.profile.picks_partition else named)]
    if limits and None not in limits and asked.time > (longest := max(filter(None, limits))):
        where = asked.partition if len(named) == 1 and asked.partition else "This cluster"
        message = f"{where} allows at most {duration_in_words(longest)}."
        yield error(message, "time", use("time", format_duration(longest)))


def _in_directives(asked: Resources, *options: str) -> bool:
    return any(word.startswith(options) for line in asked.directives for word in line.split())


def _gpu_choice(gpus: Gpus, target: Target) -> Iterator[Finding]:
    cards = gpu_models.cards(target)
    model = gpu_models.model_for(gpus, target)
    card = gpu_models.card_named(target, model)
    if gpus.model and not card and cards and target.inventory.nodes:
        fixes = closest("gpus.model", gpus.model, (card.name for card in cards))
        yield error(f"This cluster has no GPU called {gpus.model}.", "gpus.model", *fixes)
    elif gpus.min_memory and card and card.memory and card.memory < gpus.min_memory:
        message = f"The {card.label} has only {size_in_words(card.memory)} of memory."
        yield error(message, "gpus.min_memory", use("gpus.model", "any", "Take any that is larger"))
    elif gpus.min_memory and not model:
        sizes = [card.memory for card in cards]
        if sizes and None not in sizes and gpus.min_memory > (most := max(filter(None, sizes))):
            message = f"The largest GPU here has {size_in_words(most)} of memory."
            yield error(message, "gpus.min_memory", use("gpus.min_memory", format_size(most)))
        elif not gpu_models.memory_resource(target):
            message = "This cluster cannot choose a GPU by its memory. Name a model instead."
            yield error(message, "gpus.min_memory")
    elif card and target.profile.gpu_memory_resource and not target.profile.gpu(card.name):
        message = f"This cluster may ignore the name {card.name}, and give another model as large."
        yield warning(message, "gpus.model")
    elif card and not gpus.model:
        yield info(f"This cluster wants a model, so the job asks for {card.label}.", "gpus.model")


def _node_sizes(asked: Resources, target: Target) -> Finding | None:
    """Narrow the nodes down one resource at a time, and name the first that leaves none."""
    kinds: Sequence[NodeKind] = target.inventory.nodes
    if not target.profile.picks_partition:
        kinds = [kind for kind in kinds if asked.partition in kind.partitions] or kinds
    kinds = [kind for kind in kinds if asked.cpu_model in kind.features] or kinds
    card = asked.gpus and gpu_models.card_named(target, gpu_models.model_for(asked.gpus, target))

    def gpus_on(kind: NodeKind) -> int:
        return sum(n for model, n in kind.gpus.items() if not card or model in card.reported_as)

    # Tasks that are tied to no number of nodes may be spread as thinly as need be.
    spread = not asked.nodes and not asked.tasks_per_node
    packed = asked.model_copy(update={"tasks": 1}) if spread else asked
    in_total = asked.gpus and asked.gpus.per == "job" and not asked.nodes
    per_cpu = asked.memory_per or target.profile.memory_per == "cpu"
    share = packed.cpus_on_a_node / asked.cpus_on_a_node if per_cpu else 1
    needs: list[tuple[str, float, Callable[[NodeKind], int]]] = [
        ("gpus.count", 1 if in_total else packed.gpus_on_a_node, gpus_on),
        ("cpus", packed.cpus_on_a_node, lambda kind: kind.cpus),
        ("memory", (asked.memory or 0) * share, lambda kind: kind.memory),
        ("scratch", asked.scratch or 0, lambda kind: kind.scratch),
    ]
    for field, need, has in needs:
        if need > (most := max(map(has, kinds))):
            return _too_much(field, most, card.label if card else None, asked)
        kinds = [kind for kind in kinds if has(kind) >= need]
    if (asked.nodes or 1) > (count := sum(kind.count for kind in kinds)):
        return error(f"Only {count} of the nodes can run this.", "nodes", use("nodes", count))
    return None


def _too_much(field: str, most: int, gpu: str | None, asked: Resources) -> Finding:
    is_size = field in ("memory", "scratch")
    what = {"gpus.count": "GPUs", "cpus": "CPUs", "memory": "memory", "scratch": "local scratch"}
    nodes = f"node with the {gpu}" if gpu else "GPU node" if asked.gpus else "node"
    if not most:
        where = f"in {asked.partition}" if asked.partition else "here"
        leave_out = use(field, "", "Leave it out")
        return error(f"No node {where} offers {what[field]}.", field, leave_out)
    amount = f"{size_in_words(most)} of" if is_size else most
    fix = use(field, format_size(most) if is_size else most)
    fixes = [fix] if asked.tasks_on_a_node == 1 else []
    return error(f"No {nodes} has more than {amount} {what[field]}.", field, *fixes)
