"""The GPU models of a site: what the cluster reports, under the names that its profile gives."""

import re
from collections import Counter
from dataclasses import dataclass

from app.spec.resources import Gpus
from app.spec.site import Target

# Memory in GB of models that come in one size, for clusters that do not report it.
_USUAL_MEMORY = {
    "1080_?ti|2080_?ti": 11,
    "t4|a4000": 16,
    "titan_?rtx|3090|4090|a5000|a10|a30|l4": 24,
    "5090": 32,
    "a40|a6000|l40s?": 48,
    "h100": 80,
    "h200": 141,
}


@dataclass(frozen=True)
class Card:
    name: str  # What to ask the scheduler for.
    label: str
    memory: int | None
    reported_as: frozenset[str]
    total: int | None = None
    free: int | None = None


def cards(target: Target) -> list[Card]:
    """Smallest first. Before the cluster has reported any, they are the profile's."""
    profile, inventory = target.profile, target.inventory
    totals: Counter[str] = Counter()
    for kind in inventory.nodes:
        totals.update({model: count * kind.count for model, count in kind.gpus.items() if model})

    found = []
    for gpu in profile.gpus:
        names = frozenset({gpu.name, *gpu.aliases})
        if not inventory.nodes:
            found.append(Card(gpu.name, gpu.label, gpu.memory, names))
        elif total := sum(totals.pop(name, 0) for name in names):
            free = sum(inventory.free_gpus.get(name, 0) for name in names)
            found.append(Card(gpu.name, gpu.label, gpu.memory, names, total, free))
    for name, total in totals.items():
        memory, free = _memory(name, target), inventory.free_gpus.get(name, 0)
        found.append(Card(name, model_in_words(name), memory, frozenset({name}), total, free))
    return sorted(found, key=lambda card: (card.memory or 0, card.label))


def card_named(target: Target, name: str | None) -> Card | None:
    return next((card for card in cards(target) if name in card.reported_as), None)


def card_like(target: Target, name: str) -> Card | None:
    """The card that another site spells so: GeForceRTX2080Ti, or TeslaV100_SXM2_32GB for v100."""

    def plain(name: str) -> str:
        return model_in_words(name).replace(" ", "")

    wanted = plain(name)
    alike = [
        (len(known), card)
        for card in cards(target)
        for known in map(plain, (card.label, *card.reported_as))
        if re.fullmatch(rf"{re.escape(known)}([0-9]{{2,3}}GB)?", wanted)
    ]
    return max(alike, key=lambda match: match[0])[1] if alike else None


def memory_resource(target: Target) -> str | None:
    """The resource by which this site picks a GPU of some size, if it has one."""
    reported = any(kind.gpu_memory for kind in target.inventory.nodes)
    return target.profile.gpu_memory_resource or ("gpumem" if reported else None)


def model_for(gpus: Gpus, target: Target) -> str | None:
    """The model to name. Where "any" cannot be asked for, it is the smallest that will do."""
    if gpus.model:
        known = target.profile.gpu(gpus.model)
        return known.name if known else gpus.model
    if gpus.min_memory and not memory_resource(target):
        return next((c.name for c in cards(target) if (c.memory or 0) >= gpus.min_memory), None)
    profile = target.profile
    return profile.gpus[0].name if profile.gpu_model_required and profile.gpus else None


def _memory(name: str, target: Target) -> int | None:
    if sizes := re.findall(r"(\d{1,3})gb", name.lower()):
        return int(sizes[-1]) * 1024  # A slice's own size comes last.
    for pattern, size in _USUAL_MEMORY.items():
        if re.search(rf"(^|[-_]|[rg]tx)({pattern})($|[-_])", name.lower()):
            return size * 1024
    alone = (kind for kind in target.inventory.nodes if kind.gpus.keys() == {name})
    return next((kind.gpu_memory for kind in alone), None)


def model_in_words(name: str) -> str:
    words = re.sub(r"(?i)nvidia|geforce|tesla|pcie|sxm\d?|hbm\d\w?", "", name)
    return " ".join(re.split(r"[-_]+", words.upper())).strip().replace("GB", " GB") or name
