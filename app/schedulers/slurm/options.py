"""Reading #SBATCH lines exactly as sbatch does."""

import re
from collections.abc import Iterable, Iterator, Sequence

from app.schedulers import headers
from app.schedulers.headers import MOST_PROBLEMS

# An option followed by = needs a value; one followed by ? may have one, joined by =.
_LONG = {
    word.rstrip("=?"): word[-1] if word[-1] in "=?" else ""
    for word in """
    account= acctg-freq= array= batch= bb= bbf= begin= chdir= cluster-constraint= clusters=
    comment= constraint= container= container-id= contiguous core-spec= cores-per-socket=
    cpu-freq= cpus-per-gpu= cpus-per-task= deadline= delay-boot= dependency= distribution=
    error= exclude= exclusive? export= export-file= extra= extra-node-info= get-user-env? gid=
    gpu-bind= gpu-freq= gpus= gpus-per-node= gpus-per-socket= gpus-per-task= gres= gres-flags=
    help hint= hold ignore-pbs input= job-name= kill-on-invalid-dep= licenses= mail-type=
    mail-user= mcs-label= mem= mem-bind= mem-per-cpu= mem-per-gpu= mincpus= network= nice?
    no-kill? no-requeue nodefile= nodelist= nodes= ntasks= ntasks-per-core= ntasks-per-gpu=
    ntasks-per-node= ntasks-per-socket= open-mode= output= overcommit oversubscribe parsable
    partition= power= prefer= priority= profile= propagate? qos= quiet reboot requeue
    reservation= signal= sockets-per-node= spread-job switches= tasks-per-node= test-only
    thread-spec= threads-per-core= time= time-min= tmp= tres-per-task= uid= usage use-min-nodes
    verbose version wait wait-all-nodes= wckey= wrap=
    """.split()  # noqa: SIM905
}
_SHORT = dict(
    pair.split(":")
    for pair in """
    a:array A:account b:begin B:extra-node-info c:cpus-per-task C:constraint d:dependency D:chdir
    e:error F:nodefile G:gpus h:help H:hold i:input J:job-name k:no-kill L:licenses
    m:distribution M:clusters n:ntasks N:nodes o:output O:overcommit p:partition q:qos Q:quiet
    s:oversubscribe S:core-spec t:time v:verbose V:version w:nodelist W:wait x:exclude
    """.split()  # noqa: SIM905
)
_OPPOSITES = {"exclusive": "oversubscribe", "oversubscribe": "exclusive"}  # The later one counts.
_SYNONYMS = {"tasks-per-node": "ntasks-per-node"}

_START_OF_WORD = re.compile(r"\s*([^\s#])", re.ASCII)
_WORD = re.compile(r"""(?:\\.|"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|[^\s#"'\\])+""", re.ASCII)
_QUOTING = re.compile(r"""\\(.)|"((?:\\.|[^"\\])*)"|'((?:\\.|[^'\\])*)'""")


class Option(headers.Option):
    """Its name is the full long one, or as written if Slurm itself has no such option."""

    @property
    def known(self) -> bool:
        return self.name in _LONG

    @property
    def word(self) -> str:
        return f"--{self.name}" if self.value is None else f"--{self.name}={self.value}"

    @property
    def written(self) -> str:
        """As a directive: sbatch ends a value at a space or `#`, and expands nothing."""
        if self.value and re.search(r"""[\s#'"\\]""", self.value):
            escaped = re.sub(r'["\\]', r"\\\g<0>", self.value)
            return f'--{self.name}="{escaped}"'
        return self.word


Header = headers.Header[Option]


def read_script(script: str, overrides: Sequence[str] = ()) -> Header:
    """`overrides` are further directives, which count last and have line 0."""
    return read_lines([*directive_lines(script), *((0, line) for line in overrides)])


def read_lines(lines: Iterable[tuple[int, str]]) -> Header:
    header = Header()
    words: list[tuple[int, str]] = []
    for number, line in lines:
        try:
            words += [(number, word) for word in split_words(line.removeprefix("#SBATCH"))]
        except ValueError as error:
            header.problems.append((number, str(error)))
    while len(header.problems) < MOST_PROBLEMS and (words := read_options(words, header)):
        (number, stray), *words = words
        if stray.lower() in ("hetjob", "packjob"):
            header.problems.append((number, "Batchdeck cannot follow heterogeneous jobs."))
            header.problems += [
                (n, "This is for another component.") for n in dict(words) if n > number
            ]
            break
        header.problems.append((number, f"“{stray}” is not an option, so sbatch refuses it."))
    return header


def directive_lines(script: str) -> Iterator[tuple[int, str]]:
    """The numbered #SBATCH lines that count: unindented, and before the first command."""
    for number, line in enumerate(script.split("\n"), 1):
        if line.startswith("#SBATCH"):
            yield number, line
        elif line.strip() and not line.lstrip().startswith("#"):
            return


def split_words(text: str) -> list[str]:
    words, position = [], 0
    while match := _START_OF_WORD.match(text, position):
        if not (word := _WORD.match(text, match.start(1))):
            if text[match.start(1) :] == "\\":
                break
            raise ValueError("A quotation mark on this line is never closed.")
        words.append(_QUOTING.sub(_unquote, word[0]))
        position = word.end()
    return words


def _unquote(match: re.Match[str]) -> str:
    return match[1] or re.sub(r"\\(.)", r"\1", match[2] or match[3] or "")


def read_options(words: Sequence[tuple[int, str]], header: Header) -> list[tuple[int, str]]:
    """Add options to `header` up to the first word that is none, and return the words left."""
    rest = list(reversed(words))
    while rest and rest[-1][1].startswith("-") and rest[-1][1] != "-":
        line, word = rest.pop()
        if word == "--":
            break
        try:
            for name, value in _long(word) if word.startswith("--") else _short(word):
                if value is None and _LONG.get(name) == "=":
                    if not rest:
                        raise ValueError(f"--{name} needs a value.")
                    value = rest.pop()[1]
                header.options.append(Option(_SYNONYMS.get(name, name), value, line))
        except ValueError as error:
            header.problems.append((line, str(error)))
    if last := header.last(*_OPPOSITES):
        header.options = [one for one in header.options if one.name != _OPPOSITES[last.name]]
    return list(reversed(rest))


def _long(word: str) -> Iterator[tuple[str, str | None]]:
    written, equals, value = word[2:].partition("=")
    names = [written] if written in _LONG else [name for name in _LONG if name.startswith(written)]
    if len(names) > 1:
        raise ValueError(f"--{written} could mean --{names[0]} or --{names[1]}. Spell it out.")
    name = names[0] if names else written
    if equals and _LONG.get(name) == "":
        raise ValueError(f"--{name} takes no value.")
    yield name, value if equals else None


def _short(word: str) -> Iterator[tuple[str, str | None]]:
    for position, letter in enumerate(word[1:], 2):
        if not (name := _SHORT.get(letter)):
            raise ValueError(f"sbatch has no option -{letter}.")
        if _LONG[name]:
            yield name, word[position:] or None
            return
        yield name, None
