"""How often the moderation study reports a planted moderation, and one that is not there."""

import argparse
import sys
from pathlib import Path

import pandas as pd

from fleetrisk.config.study import Moderation
from harness import print_table

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from studies.neighbourhoods import MODERATIONS, STUDY, segments
from studies.test_moderation import both_stages


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=20)
    runs, study, rows = parser.parse_args().runs, Moderation(**STUDY, resamples=100), []
    for planted in MODERATIONS:
        pairs = pd.concat({seed: both_stages(segments(planted, seed), study)[2] for seed in range(runs)})
        real = (pairs["construct"] == "curve") & (pairs["moderator"] == "income") & (planted != "none")
        marks = (
            real & pairs["linear"],
            real & pairs["non_linear"],
            ~real & (pairs["linear"] | pairs["non_linear"]),
            ~real & (pairs["p_adjusted"] < study.alpha),
        )
        rows.append([planted.replace("_", "-"), runs, *(mark.groupby(level=0).any().sum() for mark in marks)])
    header = ["Planted", "Runs", "Found linear", "Found non-linear", "A false pair", "A false pair by path p alone"]
    print_table(header, rows)


if __name__ == "__main__":
    main()
