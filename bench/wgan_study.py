"""The time that a study's generators take under the default settings: five folds, three levels, 60 columns.

python bench/wgan_study.py 156 200000
"""

import sys
import time
from pathlib import Path

import numpy as np

from fleetrisk.cluster import ray_map
from fleetrisk.config.wgan import Wgan
from fleetrisk.evaluate.folds import stratified_folds
from fleetrisk.evaluate.generators import generate
from fleetrisk.evaluate.loop import Dataset, Experiment
from harness import hardware, measure, print_table

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from balance.tables import fleet

MEASURES = {
    "steps": "Steps",
    "lrel": "Lrel",
    "correlation_error": "Correlation error",
    "detection_auc": "Detection AUC",
    "nearest_ratio": "Nearest-row ratio",
}


def run(rows: int) -> tuple[float, int, list[float]]:
    """Every level is filled to one and a half times the commonest, so all 15 networks train."""
    frame, target = fleet(rows)
    data = Dataset(frame, target, ["minor", "general", "major"], np.arange(rows))
    with ray_map() as spread:
        experiment = Experiment.prepare(data, stratified_folds(target, data.groups, 5, seed=0), 0, spread)
        wanted = [fold.inner.counts.max() * 3 // 2 - fold.inner.counts for fold in experiment.prepared]
        started = time.perf_counter()
        quality = generate(experiment, Wgan(), wanted).quality
        return time.perf_counter() - started, quality["synthetic_rows"].sum(), quality[[*MEASURES]].mean().tolist()


if __name__ == "__main__":
    table = []
    for rows in map(int, sys.argv[1:] or [156, 200_000]):
        measured = measure(run, rows)
        seconds, made, means = measured.result
        table.append(
            [
                *(f"{count:,.0f}" for count in (rows, made, seconds, measured.peak_mb)),
                *(f"{mean:.3g}" for mean in means),
            ]
        )
    print(f"{hardware()}.\n")
    print_table(["Rows", "Rows made", "Seconds", "Peak MB", *MEASURES.values()], table)
