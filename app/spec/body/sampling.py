"""Noting what a job's own GPUs do. Each line is: time, card, use in %, MiB used, MiB in all."""

from app.spec import shell
from app.spec.body.dialect import Dialect, Paragraph
from app.spec.site import Profile

HEADING = "# Sample this job's GPUs for Batchdeck's charts. Nothing waits for it or fails with it."
INTERVAL = 10


def paragraph(profile: Profile, dialect: Dialect) -> Paragraph:
    samples = f'{shell.path(f"{profile.folder}/gpu")}/"{dialect.run_id}.csv"'
    return [
        HEADING,
        "if [[ $CUDA_VISIBLE_DEVICES ]] && command -v nvidia-smi >/dev/null; then (",
        "    exec &>/dev/null",
        "    while kill -0 $$; do",
        '        nvidia-smi --id="$CUDA_VISIBLE_DEVICES" --format=csv,noheader,nounits \\',
        "            --query-gpu=index,utilization.gpu,memory.used,memory.total |",
        '            sed "s/^/$(date +%s), /" || true',
        f"        sleep {INTERVAL}",
        f"    done >>{samples} &",
        ") fi",
    ]
