"""What should not be shared unawares: tokens, and paths that work for one person only."""

import re
from collections.abc import Iterable, Iterator, Sequence

from app.library.documents import Document
from app.spec.findings import Finding, error, warning
from app.spec.site import Target

MOST_FINDINGS = 20
HIDDEN = "[hidden]"

_TOKEN = re.compile(
    r"""
      (?<![\w-]) (?P<known>
          hf_[A-Za-z0-9]{30,} | gh[opsu]_[A-Za-z0-9]{30,} | github_pat_\w{30,} | glpat-[\w-]{20,}
        | sk-[\w-]{32,} | xox[abprs]-[\w-]{20,} | AKIA[A-Z0-9]{16} | AIza[\w-]{35}
        | eyJ[\w-]{10,}\.[\w-]{10,}\.[\w-]{10,} )
    | (?P<key> -----BEGIN[A-Z ]{0,20}PRIVATE\ KEY----- [\w\s+/=]* )
    | (?i: (?:token|api[_-]?key|access_key|secret(?:_key)?|passw(?:or)?d) ["']? \ ?[=:]\ ?
         | --(?:token|api[_-]?key|password)\ + | bearer\ + | wandb\ login\ + )
      ["']? (?P<named> (?=[\w+/.!@#%-]{0,99}[0-9]) [A-Za-z0-9][\w+/.!@#%=-]{7,} )
    | ://[^\s/:@]{1,99}: (?P<in_address> [^\s/@$]{4,200} ) @
    """,
    re.VERBOSE,
)
_PATH = re.compile(r"(?<![\w/:.}~-])/[\w.@+/-]+")


def in_document(document: Document, homes: Sequence[Target]) -> list[Finding]:
    """Tokens are errors, which only the author can wave through. `homes` are their accounts."""
    findings = [found for field, text in document.texts() for found in _in_text(field, text, homes)]
    return sorted(dict.fromkeys(findings), key=lambda found: found.severity)[:MOST_FINDINGS]


def masked(text: str, secrets: Iterable[str]) -> str:
    for secret in sorted(secrets, key=len, reverse=True):
        text = text.replace(secret, HIDDEN)
    return _TOKEN.sub(lambda match: match[0].replace(_token_in(match), HIDDEN), text)


def _in_text(field: str, text: str, homes: Sequence[Target]) -> Iterator[Finding]:
    lines = text.split("\n")
    for number, line in enumerate(lines, 1):
        place = f"Line {number} of {_in_words(field)}" if len(lines) > 1 else _in_words(field)
        place = place[0].upper() + place[1:]
        for match in _TOKEN.finditer(line):
            message = f"{place} holds what looks like a token or password"
            yield error(f"{message} ({_token_in(match)[:4]}…). Make it a secret.", field)
        for path in _PATH.findall(line):
            if _is_personal(path, homes):
                message = f"{place} holds {path[:120]}, which colleagues may not be able to use."
                yield warning(f"{message} Write ~ or $USER, or make it a parameter.", field)


def _token_in(match: re.Match[str]) -> str:
    return next(filter(None, match.groups()))


def _is_personal(path: str, homes: Sequence[Target]) -> bool:
    own = (t.user in path.split("/")[1:] or path.startswith(f"{t.home}/") for t in homes if t.user)
    return any(own) or bool(re.search(r"/(home|Users)/\w", path))


def _in_words(field: str) -> str:
    name = field.removeprefix("spec.").partition(".")[0]
    words = {"env": "a variable", "parameters": "a parameter", "workdir": "the working directory"}
    return words.get(name, f"the {name}")
