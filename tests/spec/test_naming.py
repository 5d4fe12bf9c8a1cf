import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from app.spec import naming


@pytest.mark.parametrize(
    ("body", "name"),
    [
        ("module load gcc\nsource env.sh\ncd ~/run && python -u src/train.py --lr 1", "train"),
        ('set -e\nOUT=$(date +%F)\necho "Start; at $OUT"\nsrun -n 4 ./solver in.dat', "solver"),
        ('# python old.py\npython \\\n  "$HOME/fit.py"  # not other.py', "fit"),
        ("for i in 1 2; do\n  TOKEN=abc gmx mdrun\ndone", "gmx"),
        ("tidy() {\n  rm -r out\n}\nblastn -db nt", "blastn"),
        ("cat <<END\nprivate.py\nEND", "cat"),
        ("echo hello", "job"),
        ('"$BIN" private\n$(which tool) private', "job"),
        ("KEYS=(\n  hf_abc123\n)\nDATA=(mnist cifar10)\n./sim", "sim"),
        ('PASS=abc\\ def\nTOKEN="$(cat "my key")"\nN=`cat token.txt`\n./sim', "sim"),
        ('echo "a \\" ; hunter2 b"\n./sim', "sim"),
        ("mpirun -np $SLURM_NTASKS vasp_std", "vasp_std"),
        ('srun -n "$SLURM_NTASKS" vasp_std input', "vasp_std"),
        ("srun -p long --gres gpu:1 ./sim", "sim"),
    ],
)
def test_a_script_is_named_after_its_work(body, name):
    assert naming.after_script(f"#!/bin/bash\n#SBATCH --time=5\n{body}\n") == name


def test_a_script_in_another_language_is_named_after_that():
    assert naming.after_script("#!/usr/bin/env python3\nimport os\n") == "python3"
    assert naming.after_script("#!/usr/bin/env -S bash -l\npython train.py\n") == "train"


@given(st.text("ab.py/-#!$()'\"\\<;&=% \n"))
def test_any_script_gets_a_name_that_needs_no_quoting(script):
    assert re.fullmatch(r"\w[\w.-]{0,39}", naming.after_script(script))
