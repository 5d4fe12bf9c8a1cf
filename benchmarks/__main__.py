"""python -m benchmarks [PART...] prints a Markdown table."""

import sys
import tempfile
from pathlib import Path

from benchmarks import composing, logs, submitting, watching
from benchmarks.timing import HEADING, table_row
from tests.support.portal import PortalProcess
from tests.support.slurm import RealCluster

PARTS = {"composing": composing, "submitting": submitting, "watching": watching, "logs": logs}

slurm = RealCluster.find() or sys.exit("The benchmark needs the test cluster: sudo make cluster")
print(HEADING)
for name in sys.argv[1:] or PARTS:
    with tempfile.TemporaryDirectory() as folder, PortalProcess(Path(folder)) as portal:
        portal.add_cluster("hpc", slurm)
        member = portal.add_person("alice").connect_to_real("hpc", slurm, "alice")
        for figure in PARTS[name].measure(member, slurm):
            print(table_row(figure), flush=True)
