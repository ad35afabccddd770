"""Fits the constants of the auto rule, or judges the installed corescan on labelled sets.

    python scripts/auto_rule fit DATA
    python scripts/auto_rule judge DATA

DATA holds labelled.npz and shapes/. The fit sees generated sets and half 0 of labelled.npz, never half 1.
"""

import argparse
from pathlib import Path

from fit import fit
from judge import judge

parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
parser.add_argument("job", choices=["fit", "judge"])
parser.add_argument("data", type=Path)
arguments = parser.parse_args()
(fit if arguments.job == "fit" else judge)(arguments.data)
