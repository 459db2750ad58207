"""The whole `loss_level` study under its defaults, on Ray, on planted claims with 60 columns.

python bench/loss_level.py [CLAIMS ...]    # 156 by default; 200000 takes about ten minutes
"""

import sys
import time
from pathlib import Path

from fleetrisk.cluster import ray_map
from fleetrisk.config.study import LossLevel
from fleetrisk.studies import RECIPES
from harness import hardware, measure, print_table

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from studies.planted import EFFECTS, claims, sample_of

TREATMENTS = LossLevel().treatments


def run(rows: int) -> tuple[float, list[str], list[str]]:
    sample, started = sample_of(claims(rows)), time.perf_counter()
    with ray_map() as spread:
        outcome = RECIPES["loss_level"](sample, LossLevel(), spread)
    seconds, effects = time.perf_counter() - started, outcome.tables["effects"]
    losses = outcome.tables["leaderboard"].groupby("treatment")["log_loss"].min()
    found = effects["term"][effects["significant"]].drop_duplicates().isin(list(EFFECTS)).sum()
    cells = [f"{found} of {len(EFFECTS)}", *(f"{losses[name]:.4f}" for name in TREATMENTS)]
    return seconds, cells, [finding.text for finding in outcome.findings]


if __name__ == "__main__":
    table = []
    for rows in map(int, sys.argv[1:] or [156]):
        measured = measure(run, rows)
        seconds, cells, findings = measured.result
        print(*findings, "", sep="\n", flush=True)
        table.append([f"{rows:,}", f"{seconds:.0f}", f"{measured.peak_mb:,.0f}", *cells])
    print(hardware())
    print_table(["Claims", "Seconds", "Peak MB", "Planted effects found", *TREATMENTS], table)
