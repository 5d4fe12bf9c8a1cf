"""Taking the values of -R and -gpu apart, and putting them together again.

Each part gets a name such as `rusage:mem`, so that it can be replaced without the others.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator

Part = tuple[str, str | None]

_SECTION = re.compile(r"\b(\w+)\s*\[([^][]*)\]")
# The conditions that a field stands for. Any other is named by its whole text.
_CONDITION = re.compile(r"(model|gpu_model0)\s*==?\s*[\w.+-]+|(gpu_mtotal0)\s*>=?\s*[0-9]+")


def split_gpu(text: str) -> Iterator[Part]:
    for setting in ("num=1" if text == "-" else text).split(":"):
        name, equals, value = setting.strip().partition("=")
        yield f"gpu:{name}", value if equals else None


def split_resources(text: str) -> Iterator[Part]:
    bare = _SECTION.sub(" ", text).strip(" &")
    # Alternatives, compound requests and timed reservations mean something only as a whole.
    if re.search(r"[][{}]|^\||\|$", bare) or re.search(r"rusage\s*\[[^]]*(\|\||duration)", text):
        yield f"-R:{text}", text
        return
    for section, body in [("select", bare), *_SECTION.findall(text)]:
        if section == "select":
            yield from _conditions(body.strip())
        elif section == "rusage":
            for amount in filter(None, re.split(r"[,:]", re.sub(r"\s", "", body))):
                name, equals, value = amount.partition("=")
                yield f"rusage:{name}", value if equals else None
        else:
            yield f"{section}:", re.sub(r"\s*=\s*", "=", body.strip())


def _conditions(text: str) -> Iterator[Part]:
    for term in [text] if re.search(r"[|()]", text) else map(str.strip, text.split("&&")):
        if known := _CONDITION.fullmatch(term):
            yield f"select:{known[1] or known[2]}", term
        elif term:
            yield f"select:[{term}]", term


def join(parts: Iterable[Part]) -> Iterator[Part]:
    """Options as bsub takes them, with each section once: it may refuse a second."""
    groups: defaultdict[str, list[Part]] = defaultdict(list)
    for name, value in parts:
        section, _, key = name.partition(":")
        groups[name if name.startswith("-") else section].append((key, value))

    for group, members in groups.items():
        settings = [key if value is None else f"{key}={value}" for key, value in members]
        terms = [value or "" for _, value in members]
        if group.startswith("-"):
            yield group.partition(":")[0], members[0][1]
        elif group == "gpu":
            yield "-gpu", ":".join(settings)
        elif group == "rusage":
            yield "-R", f"rusage[{','.join(settings)}]"
        else:
            bracketed = (f"({t})" if "|" in t and len(terms) > 1 else t for t in terms)
            yield "-R", f"{group}[{' && '.join(bracketed)}]"
