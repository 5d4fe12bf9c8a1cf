"""Taking in a script's text: refusing what is none, and undoing the harm of copying it around."""

import re

from app.errors import Invalid
from app.schedulers import translating
from app.spec.findings import Finding, info
from app.spec.values import LONGEST_SCRIPT

# What editors and web pages do to a script, and schedulers refuse.
_DASH = "[\N{EN DASH}\N{EM DASH}\N{MINUS SIGN}]"
_MENDS = (
    (r"\A\ufeff", "", "Removed the byte-order mark at the start."),
    (r"\r\n?", "\n", "Changed Windows line ends to Unix ones."),
    (r"(?s)\A\s*```\w*\n(.*\n)```\s*\Z", r"\1", "Removed the Markdown fence around it."),
    (r"\A\s+(?=#!)", "", "Removed the blank space before #!, which must come first."),
    (r"\A(?!#!)", "#!/bin/bash\n", "Added #!/bin/bash as the first line."),
)


def decode(data: bytes) -> str:
    _check_size(data)
    try:
        return data.decode()
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        message = f"Line {line} is not UTF-8 text. Save the file as UTF-8."
        raise Invalid(message, field="script") from None


def within_limit(script: str) -> str:
    _check_size(script.encode())
    return script


def mend(script: str) -> tuple[str, list[Finding]]:
    if not within_limit(script).strip() or "\0" in script:
        raise Invalid("That is not a script: it is empty, or not plain text.", field="script")
    findings = []
    for pattern, replacement, note in _MENDS:
        script, count = re.subn(pattern, replacement, script)
        if count:
            findings.append(info(note, "script"))
    mended = translating.DIRECTIVE.sub(lambda line: _plain_directive(line[0]), script)
    if mended != script:
        note = "Changed typographic dashes, quotes and spaces in directives."
        findings.append(info(note, "script"))
    return mended, findings


def plain_dashes(options: str) -> str:
    """Undo what word processors do to `--long` and `-s`."""
    options = options.replace("\N{NO-BREAK SPACE}", " ")
    options = re.sub(rf"(?<=\s)(-?{_DASH}{{1,2}}-?)(?=[a-z][a-z-]+)", "--", options)
    return re.sub(rf"(?<=\s){_DASH}(?=[A-Za-z])", "-", options)


def _plain_directive(line: str) -> str:
    # Only where they stand in for plain ones. Inside those, they are part of a value.
    if '"' not in line:
        line = re.sub("(?<=[\\s=])[\u201c\u201e]([^\u201c\u201d]*)[\u201c\u201d]", r'"\1"', line)
    return plain_dashes(line)


def _check_size(script: bytes) -> None:
    if len(script) > LONGEST_SCRIPT:
        raise Invalid("The script is over 1 MB. Keep data in files of its own.", field="script")
