"""python -m benchmarks [PART...] prints a Markdown table."""

import os
import sys
import tempfile
from pathlib import Path

from benchmarks import (
    backfill,
    composing,
    files,
    listing,
    logs,
    pages,
    pipelines,
    starting,
    submitting,
    terminals,
    tracking,
    usage,
    watching,
)
from benchmarks.timing import COLUMNS, table_row
from tests.support.portal import PortalProcess
from tests.support.slurm import RealCluster

PARTS = {
    part.__name__.removeprefix("benchmarks."): part
    for part in (
        starting,
        pages,
        composing,
        watching,
        tracking,
        listing,
        logs,
        files,
        terminals,
        usage,
        backfill,
        # Last, since Slurm lists the 1,400 jobs that they leave behind for five more minutes.
        submitting,
        pipelines,
    )
}

slurm = RealCluster.find() or sys.exit("The benchmark needs the test cluster: sudo make cluster")
os.environ["BATCHDECK_HISTORY_DAYS"] = "0"  # The cluster's past differs from run to run.
print(table_row(COLUMNS), table_row(["---"] * len(COLUMNS)), sep="\n")
for name in sys.argv[1:] or PARTS:
    with tempfile.TemporaryDirectory() as folder, PortalProcess(Path(folder)) as portal:
        portal.add_cluster("hpc", slurm)
        member = portal.add_person("alice").connect_to_real("hpc", slurm, "alice")
        for figure in PARTS[name].measure(member, slurm):
            print(table_row(figure.cells()), flush=True)
