"""Moving the simple first lines of a script's body into a spec's fields.

Only lines before any other command are lifted, and only in an order that the written script
keeps, so that the job does the same as before. The rest stays in the command.
"""

import re
from typing import Any

from pydantic import ValidationError

from app.spec import shell
from app.spec.body.setting_up import without_our_own
from app.spec.body.supervising import is_supervised
from app.spec.findings import Finding, info, warning
from app.spec.job import JobSpec

TAKES_ARGUMENTS = warning(
    "The script takes arguments. Write them in, or submit the script unchanged.", "command"
)

_PATH = r"""(?:[\w~$/.][\w/.{}$@+-]*|"[\w$/.][\w/.{}$@+ -]*")"""
_LITERAL = r"""(?:[\w/.,:@+=-]*|'[^']*'|"[^"$`\\]*")"""


def lift(script: str, fields: dict[str, Any]) -> list[Finding]:
    """Add the script's `command` to `fields`, with what can be lifted out of it."""
    shebang, _, body = without_our_own(script).partition("\n")
    program, *flags = re.sub(r"^#!\s*(/usr/bin/env\s+(-S\s+)?)?", "", shebang).split() or ["bash"]
    if program.rpartition("/")[2] not in ("bash", "sh"):
        document = shell.here_document(body.strip("\n"), "SCRIPT")
        fields["command"] = f"{' '.join([program, *flags])} /dev/fd/3 3{document}"
        return [info(f"The script is for {program}, so the command hands it to that.", "command")]

    lines = body.split("\n")
    kept = []
    while lines and (lines[0].strip()[:1] in ("", "#") or _lift_line(lines[0].strip(), fields)):
        if (line := lines.pop(0)).strip()[:1] in ("", "#"):
            kept.append(line)
    options = "".join(re.findall(r"[xuv]", "".join(flag for flag in flags if flag[:2] != "--")))
    comments = re.sub(r"\n\s*\n", "\n\n", "\n".join(kept)).strip()
    parts = (f"set -{options}" if options else "", comments, "\n".join(lines).strip("\n"))
    fields["command"] = "\n".join(filter(None, parts)) or "true"

    findings = []
    if not re.search(r"(?m)^\s*set +-\w*e", body) and "\n" in parts[-1]:
        message = "Unlike the script, the job stops at the first line that fails."
        findings.append(info(message, "command"))
    if is_supervised(body):
        message = "Submit this script unchanged: in the form, it would miss the job's signals."
        findings.append(warning(message, "command"))
    elif re.search(r"(?m)^[^#'\n]*\$\{?[1-9@]", body):
        findings.append(TAKES_ARGUMENTS)
    return findings


def _lift_line(line: str, fields: dict[str, Any]) -> bool:
    activated = "conda" in fields or "venv" in fields
    found: dict[str, Any]
    if re.fullmatch(r"set +(-e|-eo +pipefail|-o +pipefail)", line):
        return True
    if match := re.fullmatch(r"module +(?:load|add)((?: +[\w.+/-]+)+)", line):
        if activated or "env" in fields:
            return False
        found = {"modules": fields.get("modules", []) + match[1].split()}
    elif match := re.fullmatch(rf"export +(\w+)=({_LITERAL})", line):
        if activated or "$" in fields.get("workdir", ""):
            return False
        value = match[2][1:-1] if match[2][:1] in ("'", '"') else match[2]
        found = {"env": fields.get("env", {}) | {match[1]: value}}
    elif match := re.fullmatch(rf"cd +({_PATH})", line):
        if activated or "workdir" in fields or re.search("SUBMIT_DIR|SUBCWD", line):
            return False
        found = {"workdir": match[1].strip('"')}
    elif match := re.fullmatch(r"(?:source|\.) +([\w~$/.{}-]+)/bin/activate", line):
        if activated:
            return False
        if re.search(r"conda|forge|mamba", match[1]):
            found = {"conda": {"root": match[1], "env": "base"}}
        else:
            found = {"venv": match[1]}
    elif (match := re.fullmatch(r"conda +activate +([\w~$/.{}-]+)", line)) and "venv" not in fields:
        found = {"conda": fields.get("conda", {}) | {"env": match[1]}}
    else:
        return False
    try:
        JobSpec.model_validate({"command": "true", **found})
    except ValidationError:
        return False
    fields.update(found)
    return True
