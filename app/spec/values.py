"""The kinds of value that a spec's fields hold, each with a message for when it is wrong."""

import re
from collections.abc import Callable
from typing import Annotated

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PlainSerializer,
    StringConstraints,
    WithJsonSchema,
)

from app.spec.arrays import Array
from app.spec.quantities import format_duration, format_size, parse_duration, parse_size

LONGEST_SCRIPT = 1_000_000

# Bash runs or computes the values of some of its own variables, and job_* are the script's.
_RESERVED = re.compile(
    r"BASH\w*|ENV|IFS|PS[0-4]|PROMPT_COMMAND|SHELLOPTS|S?RANDOM|SECONDS|OPTIND|HISTCMD|LINENO"
    r"|E?UID|PPID|GROUPS|FUNCNAME|PATH|HOME|TMPDIR|job_\w*|_"
    r"|SLURM_(ARRAY_\w+|RESTART_COUNT|JOB_ID)|LSB_JOB(ID|INDEX)"
)


class Value(BaseModel):
    # Any length limit also makes Pydantic refuse lone surrogates, which nothing can store.
    model_config = ConfigDict(
        frozen=True, extra="forbid", str_max_length=16 * LONGEST_SCRIPT, coerce_numbers_to_str=True
    )


def matching(pattern: str, message: str) -> AfterValidator:
    def check(text: str) -> str:
        if not re.fullmatch(pattern, text):
            raise ValueError(message.format(text))
        return text

    return AfterValidator(check)


def _typed(parse: Callable[[str], object]) -> BeforeValidator:
    return BeforeValidator(lambda value: parse(str(value)[:100]))


def _shell_text(text: str) -> str:
    # Browsers send every line break as CRLF.
    return re.sub(r"\r\n?", "\n", text).strip("\n").rstrip()


def _not_reserved(name: str) -> str:
    if _RESERVED.fullmatch(name):
        raise ValueError(f"{name} means something to the shell or the script. Choose another name.")
    return name


_NO_NUL = matching(r"[^\0]*", "This cannot hold a NUL character.")

Size = Annotated[
    int,
    _typed(parse_size),
    PlainSerializer(format_size),
    WithJsonSchema({"type": "string", "examples": ["32G"]}),
]
Duration = Annotated[
    int,
    _typed(parse_duration),
    PlainSerializer(format_duration),
    WithJsonSchema({"type": "string", "examples": ["4h"]}),
]
TaskRange = Annotated[
    str, StringConstraints(max_length=10_000), AfterValidator(lambda text: str(Array.parse(text)))
]
Count = Annotated[int, Field(ge=1, le=1_000_000)]

Text = Annotated[str, StringConstraints(max_length=100_000), _NO_NUL]
Line = Annotated[
    str,
    StringConstraints(strip_whitespace=True, min_length=1, max_length=4096),
    matching(r"[^\x00-\x1f\x7f]*", "This must be one line of text."),
]
Word = Annotated[
    Line, matching(r"[A-Za-z0-9_][A-Za-z0-9_.+/@-]*", "“{}” should be one word, with no symbols.")
]
VariableName = Annotated[
    Line,
    matching(
        r"[A-Za-z_][A-Za-z0-9_]*",
        "“{}” cannot name a variable. Use letters, digits and _, and no digit first.",
    ),
    AfterValidator(_not_reserved),
]
Shell = Annotated[
    str, StringConstraints(max_length=LONGEST_SCRIPT), _NO_NUL, AfterValidator(_shell_text)
]
