"""Writing values into a script so that they stay text."""

import re
import shlex
import textwrap
from collections.abc import Iterable

VARIABLE = re.compile(r"\$(?:([A-Za-z_][A-Za-z0-9_]*)|\{([A-Za-z_][A-Za-z0-9_]*)\})")

_ALWAYS_SET = ("HOME", "USER", "SLURM_JOB_ID")
_CONTROL = re.compile(r"[\x00-\x1f\x7f]")
_PLAIN = re.compile(r"[A-Za-z0-9_@%+=:,./-]*")


def word(text: str) -> str:
    """One literal word on one line, since sbatch reads some lines of the body as directives."""
    if not _CONTROL.search(text):
        return shlex.quote(text)
    escaped = re.sub(r"[\\']", r"\\\g<0>", text).replace("\n", r"\n").replace("\t", r"\t")
    return "$'" + _CONTROL.sub(lambda match: rf"\x{ord(match[0]):02x}", escaped) + "'"


def path(text: str) -> str:
    """One word in which a leading `~` and `$NAME` expand, and nothing else does."""
    if text.startswith("-"):
        text = f"./{text}"
    if not re.match(r"~(/|$)", text):
        return _with_variables(text)
    return text if _PLAIN.fullmatch(text[1:]) else _with_variables("${HOME}" + text[1:])


def word_using(names: Iterable[str], text: str) -> str:
    """One word in which only these variables expand, also as `${NAME:+--flag}`."""
    name = f"(?:{'|'.join(names) or '(?!)'})"
    parts = re.split(rf"(?a)(\${name}\b|\$\{{{name}(?::\+[\w=.,/-]*)?\}})", text)
    parts[::2] = [literal and word(literal) for literal in parts[::2]]
    # Unquoted, a flag that is off leaves no empty argument behind.
    parts[1::2] = [use if ":+" in use else f'"{use}"' for use in parts[1::2]]
    return "".join(parts) or "''"


def here_document(text: str, label: str) -> str:
    """A redirection that feeds `text` unchanged, whatever lines it holds."""
    lines = set(text.split("\n"))
    while label in lines:
        label += "_"
    return f"<<'{label}'\n{text}\n{label}"


def indented(text: str) -> str:
    """Shell text one level deeper, unless that could change a string or a here-document."""
    try:
        for line in text.replace(" \\\n", " ").split("\n"):
            shlex.split(line, comments=True)
    except ValueError:
        return text
    return text if "<<" in text else textwrap.indent(text, "    ")


def _with_variables(text: str) -> str:
    if not VARIABLE.search(text):
        return word(text)
    return '"' + re.sub(rf'{VARIABLE.pattern}|[\\"`$]', _expanded_or_escaped, text) + '"'


def _expanded_or_escaped(match: re.Match[str]) -> str:
    if not (name := match[1] or match[2]):
        return "\\" + match[0]
    if name not in _ALWAYS_SET:
        return f"${{{name}:?}}"  # An unset one would quietly make this another path.
    return f"${{{name}}}" if re.match(r"[\w[]", match.string[match.end() :]) else f"${name}"
