"""The lines that give each task its point of a sweep, written and read back."""

import re
from functools import lru_cache

from app.spec import shell
from app.spec.body.dialect import Dialect, Paragraph
from app.spec.sweeps import Parameter, Sweep

LINE_WIDTH = 96

_PART = r"""'[^']*+'|"'"|[^\s'"()]"""
_VALUES = re.compile(rf"(?m)^job_values_(\w+)=\(((?:{_PART}|\s)*+)\)$")
_EXPORT = re.compile(r'(?m)^export (\w+)="\$\{job_values_\1\[[^]/\n]*+(?:/ ([1-9][0-9]{0,8}))?')


def paragraph(sweep: Sweep, dialect: Dialect) -> Paragraph:
    lines, exports = [f"# This task's point among the sweep's {sweep.size}."], []
    for parameter in sweep.parameters():
        name, count = parameter.name, len(parameter.values)
        lines += _array(f"job_values_{name}", [shell.word(value) for value in parameter.values])
        index = dialect.task_variable + (f" / {parameter.stride}" if parameter.stride > 1 else "")
        index += f" % {count}" if count * parameter.stride < sweep.size else ""
        exports.append(f'export {name}="${{job_values_{name}[{index}]}}"')
    return lines + exports


@lru_cache(maxsize=4)  # An array's page asks at each change.
def parameters_in(script: str) -> list[Parameter]:
    """For a job without a spec: a template's script, or a composed one that was then edited."""
    strides = {name: int(stride or 1) for name, stride in _EXPORT.findall(script)}
    parameters = []
    for name, text in _VALUES.findall(script):
        if name in strides and (words := re.findall(rf"(?:{_PART})++", text)):
            values = ["".join(map(_unquoted, re.findall(_PART, word))) for word in words]
            parameters.append(Parameter(name, values, strides[name]))
    return parameters


def _array(name: str, words: list[str]) -> Paragraph:
    rows = [""]
    for word in words:
        word = f"'{word}'" if re.fullmatch(r"[^']*[,=][^']*", word) else word  # For ShellCheck.
        if rows[-1] and len(rows[-1]) + len(word) > LINE_WIDTH:
            rows.append("")
        rows[-1] += f" {word}"
    if len(rows) == 1:
        return [f"{name}=({rows[0][1:]})"]
    return [f"{name}=(", *(f"   {row}" for row in rows), ")"]


def _unquoted(part: str) -> str:
    return part[1:-1] if part[0] in "'\"" else part
