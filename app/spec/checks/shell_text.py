"""Mistakes in what a job runs, whether that is a spec's command or a whole script."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from app.spec.findings import Finding, Fix, use, warning
from app.spec.job import JobSpec
from app.spec.site import Target

_SCRATCH = r"""["']?\$\{?(?:SLURM_)?TMPDIR}?["']?"""
_WRITES_TO_SCRATCH = (
    rf"(?:--?(?:o\b|out|save|ckpt|checkpoint|result|log)[\w-]*[= ]|> ?|\bcd ){_SCRATCH}"
)
_COPIES_BACK = rf"\b(?:cp|mv|rsync)(?: +-\S+)* +{_SCRATCH}"
_NEEDS_INTERNET = r"\b(pip3? install|conda (install|create)|wget|curl|git clone|wandb)\b|docker://"
_MINDS_FAILURES = r"\bset +(-\w*e|-o errexit)|\$\?|\|\| *(exit|\{)"
_NEEDS_GPU = r"(nvidia-smi|--nv|--device[= ]cuda)\b"


@dataclass(frozen=True)
class Line:
    field: str
    number: int
    text: str

    def replaced(self, label: str, text: str) -> Fix:
        return Fix(label=label, field=self.field, line=self.number, value=text)


class ShellText:
    def __init__(self, text: str, field: str) -> None:
        numbered = (Line(field, number, line) for number, line in enumerate(text.split("\n"), 1))
        self.lines = [line for line in numbered if line.text.strip()[:1] not in ("", "#")]

    def find(self, pattern: str) -> Line | None:
        search = re.compile(pattern).search
        return next((line for line in self.lines if search(line.text[:2000])), None)


def check(text: ShellText, spec: JobSpec, target: Target, *, composed: bool) -> Iterator[Finding]:
    """For a script, `spec` is what importing it gave. Fixes to its fields are not offered."""

    def on(line: Line, message: str, *fixes: Fix) -> Finding:
        usable = (fix for fix in fixes if composed or fix.line)
        return warning(message, line.field, *usable, line=line.number)

    if not spec.results:
        copy, write = text.find(_COPIES_BACK), text.find(_WRITES_TO_SCRATCH)
        if (line := copy or write) and not text.find(r"\btrap\b"):
            folder = re.search(rf"{_SCRATCH}/(\w[\w.-]*)", line.text)
            save = [use("results.folder", folder[1], f"Save {folder[1]}")] if folder else []
            why = "A time-out or cancel skips this copy" if copy else "Nothing copies this back"
            yield on(line, f"{why}, and $TMPDIR is erased when the job ends.", *save)

    hooked = (composed and spec.conda) or text.find(r"conda\.sh|shell\.\w+ hook|/activate\b|bashrc")
    if (line := text.find(r"^\s*conda activate\b")) and not hooked:
        root = target.inventory.conda_root
        hook = f". {root}/etc/profile.d/conda.sh" if root else 'eval "$(conda shell.bash hook)"'
        fix = line.replaced("Set conda up first", f"{hook}\n{line.text}")
        yield on(line, "In a job, `conda activate` fails unless conda has been set up.", fix)

    if (line := text.find(r"^\s*cd [^;|]*&&")) and composed and line is not text.lines[-1]:
        message = "Bash goes on to the next line when the left side of && fails. Use two lines."
        yield on(line, message)

    if line := text.find(r"^([^#]*[;&|] *|\s*(\w+=\S* +)*)(sbatch|bsub)\s"):
        yield on(line, "This submits a job from inside a job. To submit that one, import it alone.")

    if line := text.find("\N{NO-BREAK SPACE}"):
        fix = line.replaced("Use plain spaces", line.text.replace("\N{NO-BREAK SPACE}", " "))
        yield on(line, "This line has no-break spaces, which the shell takes for letters.", fix)

    if not spec.gpus and (line := text.find(_NEEDS_GPU)):
        fix = use("gpus.model", "any", "Add one")
        yield on(line, "This needs a GPU, and none is asked for.", fix)

    proxy = target.profile.proxy_module
    if not target.profile.internet and (line := text.find(_NEEDS_INTERNET)):
        if not proxy:
            yield on(line, "Jobs here have no internet. Download on a login node first.")
        elif proxy not in spec.modules and not text.find(re.escape(proxy)):
            fix = line.replaced(f"Load {proxy}", f"module load {proxy}\n{line.text}")
            yield on(line, f"Jobs here reach the internet only with the {proxy} module.", fix)


def check_script(text: ShellText, script: str) -> Iterator[Finding]:
    """What only a script can get wrong, since a composed one always stops at a failure."""
    shebang = script.partition("\n")[0]
    if not re.search(r"\b(ba|z)sh\b", shebang) or len(text.lines) < 2:
        return
    stops = re.search(r" -\w*e", shebang) or text.find(_MINDS_FAILURES)
    first, last = text.lines[0], text.lines[-1]
    if not stops and re.match(r"(echo|printf|date)\b", last.text):
        fix = first.replaced("Stop at the first failure", f"set -eo pipefail\n{first.text}")
        message = "Because this line comes last, the job counts as completed even after a crash."
        yield warning(message, "script", fix, line=last.number)
