"""Reading and writing bsub's options."""

import re
from collections.abc import Iterable, Iterator, Sequence

from app.schedulers import headers
from app.schedulers.headers import MOST_PROBLEMS, Option, Word
from app.schedulers.lsf import requirements

Header = headers.Header[Option]

INTERACTIVE = ("-I", "-Ip", "-Is", "-IS", "-ISp", "-ISs", "-IX", "-XF", "-tty")
STDOUT, STDERR = ("-o", "-oo"), ("-e", "-eo")  # The second of each overwrites.

_FLAGS = {*INTERACTIVE, *"-ar -B -datachk -h -H -hl -K -N -Ne -r -rn -ti -ul -V -x -Zs".split()}  # noqa: SIM905
_WITH_VALUE = set(
    """
    -a -alloc_flags -app -b -c -C -clusters -cn_cu -cn_mem -core_isolation -csm -cwd -D -data
    -datagrp -e -E -env -eo -Ep -eptl -ext -f -F -freq -g -G -gpu -hostfile -i -is -J -Jd -jobaff
    -jsdl -jsm -json -k -L -ln_mem -ln_slots -Lp -m -M -mig -n -network -nnodes -notify -o -oo
    -outdir -p -P -pack -ptl -q -Q -R -rnc -s -S -sla -sp -stage -step_cgroup -t -T -u -U -v -w
    -W -wa -We -wt -yaml
    """.split()  # noqa: SIM905
)
_KNOWN = _FLAGS | _WITH_VALUE
_LONGEST_LINE = 20_000
_REPEATABLE = ("-f", "-data")

_WORD = re.compile(r"""(?:"[^"]*"|'[^']*'|[^\s"'])+|(["'])""")
_QUOTED = re.compile(r""""([^"]*)"|'([^']*)'""")


def directive_lines(script: str) -> Iterator[tuple[int, str]]:
    """Unlike sbatch, bsub reads on after the first command."""
    lines = enumerate(script.split("\n"), 1)
    return ((number, line) for number, line in lines if re.match(r"#BSUB(\s|$)", line))


def read_script(script: str, overrides: Sequence[str] = ()) -> Header:
    """`overrides` are further directives, which count last and have line 0."""
    return read_lines([*directive_lines(script), *((0, line) for line in overrides)])


def read_lines(lines: Iterable[tuple[int, str]]) -> Header:
    header = Header()
    for number, line in lines:
        try:
            words = [(number, word) for word in _split_words(line.removeprefix("#BSUB"))]
            options, strays = read_options(words)
            if strays:
                raise ValueError(f"“{strays[0][1]}” is not an option, so bsub refuses it.")
            header.options += options
        except ValueError as problem:
            header.problems.append((number, str(problem)))
        if len(header.problems) == MOST_PROBLEMS:
            break
    return header


def read_options(words: Sequence[Word]) -> tuple[list[Option], list[Word]]:
    """The options up to the first word that is none, and the words left."""
    options, rest = [], list(reversed(words))
    while rest and rest[-1][1].startswith("-"):
        line, word = rest.pop()
        name, value = _name_and_value(word)
        if name in _WITH_VALUE and value is None:
            if not rest:
                raise ValueError(f"{name} needs a value.")
            value = rest.pop()[1]
        options += [Option(part, text, line) for part, text in _parts(name, value)]
    return options, list(reversed(rest))


def _name_and_value(word: str) -> tuple[str, str | None]:
    if word in _KNOWN:
        return word, None
    if word[1:] in _KNOWN:  # What a mended typographic dash leaves of -gpu.
        return word[1:], None
    if word[:2] in _WITH_VALUE:
        return word[:2], word[2:]
    raise ValueError(f"bsub has no option {word.partition('=')[0]}.")


def _parts(name: str, value: str | None) -> Iterable[requirements.Part]:
    if name == "-R":
        return requirements.split_resources(value or "")
    if name == "-gpu":
        return requirements.split_gpu(value or "-")
    return [(f"{name}:{value}" if name in _REPEATABLE else name, value)]


def _split_words(text: str) -> Iterator[str]:
    if len(text) > _LONGEST_LINE:
        raise ValueError("This directive is too long.")
    for word in _WORD.finditer(text):
        if word[0].startswith("#"):
            return
        if word[1]:
            raise ValueError("A quotation mark on this line is never closed.")
        yield _QUOTED.sub(lambda quoted: quoted[1] or quoted[2] or "", word[0])


def as_arguments(options: Iterable[Option]) -> list[str]:
    return [word for pair in _joined(options) for word in pair if word is not None]


def as_directives(options: Iterable[Option]) -> list[str]:
    return [name if text is None else f"{name} {_quoted(text)}" for name, text in _joined(options)]


def _joined(options: Iterable[Option]) -> Iterator[requirements.Part]:
    return requirements.join((option.name, option.value) for option in options)


def _quoted(text: str) -> str:
    """A directive has no escapes, so each kind of quotation mark can only stand in the other."""
    if re.fullmatch(r"[\w%./:@+,-]+", text):
        return text
    if '"' in text and "'" not in text:
        return f"'{text}'"
    return '"' + text.replace('"', '"\'"\'"') + '"'


def split_name(text: str) -> tuple[str, str | None]:
    """The name and the tasks in the value of -J."""
    array = re.fullmatch(r"(?s)([^[]*)\[(.*)\](%[^][]*)?", text)
    return (array[1], array[2] + (array[3] or "")) if array else (text, None)
