"""Why a run went wrong, told from the scheduler's word and the ends of its logs."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from pydantic import BaseModel

from app.jobs.diagnosis import tracebacks
from app.jobs.diagnosis.signatures import Signature, signatures
from app.jobs.models import Run
from app.schedulers.reports import State

# How far from a log's end a sign still counts, in lines that are not chatter.
NEAR_THE_END = 50  # A traceback or a banner.
AT_THE_END = 10  # A traceback, in a job that counts as completed.
LAST_WORDS = 5  # Any other cause.

LONGEST_LINE = 500
CONTEXT = 6

_COLOURS = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")
# What libraries and launchers print around an error, or instead of one.
_CHATTER = re.compile(
    r"^(\[\w+]: ?)?(wandb:|frame #\d|\[W\d* |WARNING\b)|\w*Warning: |: W tensorflow/"
    r"|^srun: (error: \S+ tasks? [\d,-]+: (Exited|Terminated)|Terminating|Job step aborted|Force)"
)


class Diagnosis(BaseModel):
    cause: str  # The name of a signature.
    title: str
    remedy: str
    evidence: list[str] = []  # Lines of the log, of which the last shows the cause.
    stream: str | None = None
    offset: int | None = None  # Of that line in the stream.
    task: int | None = None
    details: dict[str, str] = {}  # What the signature picked out of that line.


@dataclass(frozen=True)
class _Hit:
    signature: Signature
    stream: str
    lines: Sequence[str]
    position: int
    details: dict[str, str]


def diagnose(run: Run, logs: Mapping[str, str], *, cancelled_here: bool) -> Diagnosis | None:
    """None if nothing went wrong, or if no signature fits. `logs` are searched in their order."""
    lines = {
        stream: [line for line in lines_of(text) if not _CHATTER.search(line)]
        for stream, text in logs.items()
    }
    if run.state is State.COMPLETED:
        return _hidden_failure(lines)
    if cancelled_here and run.state is State.CANCELLED:
        return _with_evidence(signatures()["cancelled_by_you"], lines)
    verdicts = [found for found in signatures().values() if found.is_verdict_on(run)]
    if verdict := next((found for found in verdicts if found.rank == "cause"), None):
        return _with_evidence(verdict, lines)

    hits = _hits(lines)
    if run.state is not State.FAILED:  # Only the scheduler's own lines explain why it stepped in.
        hits = [hit for hit in hits if hit.signature.states and hit.signature.rank == "cause"]
    if best := _best(hits):
        return _diagnosis(_earlier_cause(best, lines) or best)
    return _with_evidence(verdicts[0], lines) if verdicts else None


def lines_of(text: str) -> list[str]:
    """As a terminal would leave them, without the blank ones."""
    shown = (line.rstrip("\r").rpartition("\r")[2] for line in text.split("\n"))
    return [plain for line in shown if (plain := _COLOURS.sub("", line[:LONGEST_LINE]).rstrip())]


def _hidden_failure(logs: Mapping[str, list[str]]) -> Diagnosis | None:
    for stream, lines in logs.items():
        error = tracebacks.final(lines, within=AT_THE_END)
        if error and (best := _best(list(_hits_in_error(stream, lines, error)))):
            found, flag = _diagnosis(best), signatures()["hidden_failure"]
            remedy = f"{found.title}. {found.remedy} {flag.remedy}"
            return found.model_copy(update={"title": flag.title, "remedy": remedy})
    return None


def _hits(logs: Mapping[str, list[str]]) -> list[_Hit]:
    """What a program printed before its last error, or beside it, it had survived."""
    errors = {stream: tracebacks.final(text, within=NEAR_THE_END) for stream, text in logs.items()}
    hits: list[_Hit] = []
    for stream, lines in logs.items():
        if error := errors[stream]:
            hits += _hits_in_error(stream, lines, error)
        else:
            last = _last_words(stream, lines)
            hits += [hit for hit in last if hit.signature.states or not any(errors.values())]
    return hits


def _hits_in_error(stream: str, lines: Sequence[str], error: tracebacks.Error) -> Iterator[_Hit]:
    # A launcher reports a process that died without a traceback, and may have said why before.
    start = max(error.start - NEAR_THE_END, 0) if error.is_echo else error.start
    yield from _hits_from(start, stream, lines)
    rank = "echo" if error.is_echo else "symptom"
    generic = signatures()["exception"].model_copy(update={"rank": rank})
    yield _Hit(generic, stream, lines, error.raised_at, {"name": error.name})


def _last_words(stream: str, lines: Sequence[str]) -> Iterator[_Hit]:
    """A symptom counts only in the last line before the scheduler's own."""
    own = [at for at, line in enumerate(lines) if not line.startswith("slurmstepd")]
    for hit in _hits_from(max(len(lines) - NEAR_THE_END, 0), stream, lines):
        reach = 1 if hit.signature.rank == "symptom" else LAST_WORDS
        is_last = hit.position >= min(own[-reach:], default=0)
        if is_last or hit.signature.wrapped or hit.signature.states:
            yield hit


def _hits_from(start: int, stream: str, lines: Sequence[str]) -> Iterator[_Hit]:
    """The latest first."""
    for position in reversed(range(start, len(lines))):
        for signature in signatures().values():
            yield from _hits_at(signature, stream, lines, position)


def _best(hits: Sequence[_Hit]) -> _Hit | None:
    ranks = ("cause", "symptom", "echo")
    return min(hits, key=lambda hit: ranks.index(hit.signature.rank), default=None)


def _earlier_cause(symptom: _Hit, logs: Mapping[str, list[str]]) -> _Hit | None:
    """A script that goes on after a failed `module load` dies of something else, much later."""
    causes = (found for found in signatures().values() if symptom.signature.name in found.explains)
    return next(filter(None, (_anywhere(cause, logs) for cause in causes)), None)


def _anywhere(signature: Signature, logs: Mapping[str, list[str]]) -> _Hit | None:
    for stream, lines in logs.items() if signature.log else ():
        for position in reversed(range(len(lines))):
            for hit in _hits_at(signature, stream, lines, position):
                return hit
    return None


def _hits_at(signature: Signature, stream: str, lines: Sequence[str], at: int) -> Iterator[_Hit]:
    line = text = lines[at]
    if signature.wrapped:
        text = " ".join([line, *(following.strip() for following in lines[at + 1 : at + 2])])
    if (match := signature.search(text)) and match.start() < len(line):
        details = {name: found for name, found in match.groupdict().items() if found}
        yield _Hit(signature, stream, lines, at + (match.end() > len(line)), details)


def _with_evidence(signature: Signature, logs: Mapping[str, list[str]]) -> Diagnosis:
    return _diagnosis(_anywhere(signature, logs) or _Hit(signature, "", [], -1, {}))


def _diagnosis(hit: _Hit) -> Diagnosis:
    title, remedy = hit.signature.words(hit.details)
    return Diagnosis(
        cause=hit.signature.name,
        title=title,
        remedy=remedy,
        evidence=list(hit.lines[max(hit.position + 1 - CONTEXT, 0) : hit.position + 1]),
        stream=hit.stream or None,
        details=hit.details,
    )
