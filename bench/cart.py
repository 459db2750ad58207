"""CARTClassifier beside R's rpart, in CPU time: a tree, its pruning sequence and 10-fold cross-validation.

    python bench/cart.py

It needs Rscript with rpart (Debian: r-cran-rpart). scikit-learn's trees have no subset splits, so they are no peer.
"""

import statistics
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

from harness import DATA, hardware, measure, print_table

ROUNDS = 3


def nass() -> pd.DataFrame:
    table = pd.read_csv(DATA / "reference/nass.csv")
    table = table.assign(y=(table["sev"] == 3).astype(int), psu="area " + table["psu"].astype(str))
    return table.drop(columns=["sev", "year", "crash", "weight"])


def simulated(rows: int = 200_000) -> pd.DataFrame:
    rng = np.random.default_rng(0)
    numbers, codes = rng.normal(size=(rows, 5)).round(4), rng.integers(12, size=(rows, 10))
    risk = numbers[:, 0] + numbers[:, 1] * (codes[:, 0] % 2) + rng.normal(size=12)[codes[:, 1]]
    table = pd.DataFrame(np.array(list("abcdefghijkl"))[codes]).add_prefix("code")
    return table.join(pd.DataFrame(numbers).add_prefix("x")).assign(y=(risk + rng.logistic(size=rows) > 0.5) * 1)


def ours(path: Path) -> np.ndarray:
    from sklearn.model_selection import PredefinedSplit

    from fleetrisk.models import CARTClassifier

    table = pd.read_csv(path)
    y, seconds = table.pop("y"), []
    table = table.astype(dict.fromkeys(table.select_dtypes("str"), "category"))
    tree = CARTClassifier(loss="misclassification", complexity=0.001, min_samples_split=60, min_samples_leaf=20)
    tree.set_params(smoothing=0, cv=PredefinedSplit(np.arange(len(y)) % 10))
    for _ in range(ROUNDS):
        started = time.process_time()
        tree.fit(table, y)
        seconds.append(time.process_time() - started)
    return np.r_[statistics.median(seconds), tree.predict_proba(table)[:, 1]]


def rpart(path: Path) -> np.ndarray:
    command = ["Rscript", str(Path(__file__).with_suffix(".R")), str(path), str(ROUNDS)]
    return np.array(subprocess.run(command, check=True, capture_output=True, text=True).stdout.split(), float)


def main() -> None:
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        for name, table in (("nass.csv", nass()), ("simulated", simulated())):
            table.to_csv(path := Path(folder) / "table.csv", index=False)
            own, peer = measure(ours, path), measure(rpart, path)
            rows.append(
                [
                    f"{name}, {len(table):,} x {table.shape[1] - 1}",
                    *(f"{each.result[0]:.2f} s, {each.peak_mb:.0f} MB" for each in (own, peer)),
                    f"{peer.result[0] / own.result[0]:.1f}x",
                    f"{np.isclose(own.result[1:], peer.result[1:], rtol=1e-9).mean():.1%}",
                ]
            )
    print(f"{hardware()}.\n")
    print_table(["Table", "fleetrisk", "rpart", "Ratio", "Rows with the same probability"], rows)


if __name__ == "__main__":
    main()
