"""Writing values into a script so that they stay text."""

import re
import shlex

VARIABLE = re.compile(r"\$(?:([A-Za-z_][A-Za-z0-9_]*)|\{([A-Za-z_][A-Za-z0-9_]*)\})")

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


def here_document(text: str, label: str) -> str:
    """A redirection that feeds `text` unchanged, whatever lines it holds."""
    lines = set(text.split("\n"))
    while label in lines:
        label += "_"
    return f"<<'{label}'\n{text}\n{label}"


def _with_variables(text: str) -> str:
    if not VARIABLE.search(text):
        return word(text)
    escaped = re.sub(
        rf'{VARIABLE.pattern}|[\\"`$]',
        lambda match: match[0] if len(match[0]) > 1 else "\\" + match[0],
        text,
    )
    return '"' + escaped.replace("${HOME}/", "$HOME/") + '"'
