"""BayesianOrderedProbit beside plain NumPyro: effective draws a second of the slowest parameter, warm-up included.

    python -m venv /tmp/numpyro && /tmp/numpyro/bin/pip install numpyro
    python bench/bayes.py --peer-python /tmp/numpyro/bin/python [--seed 0]

Both run 4 chains of 300 + 1,000 draws on one core, under the default priors, on 3,880 drivers in 2,134 crashes
with 25 dummies. Ours runs twice: first with an empty compilation cache, as after a fresh install.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np

from harness import hardware, measure, print_table

sys.path.append(str(Path(__file__).parents[1] / "tests"))


def ours(file: Path) -> tuple[float, np.ndarray]:
    import nutpie  # noqa: F401  (neither side is timed on its imports)

    from fleetrisk.models import BayesianOrderedProbit, FitWarning

    warnings.simplefilter("ignore", FitWarning)
    given = np.load(file)
    started = time.perf_counter()
    fit = BayesianOrderedProbit(random_state=0).fit(given["X"], given["y"], given["crash"])
    seconds = time.perf_counter() - started
    return seconds, np.dstack([each.to_numpy().reshape(*each.shape[:2], -1) for each in fit.idata_.posterior.values()])


def peer(python: str, file: Path) -> tuple[float, np.ndarray]:
    answer = file.with_name("answer.npz")
    subprocess.run([python, Path(__file__).with_name("bayes_numpyro.py"), file, answer], check=True)
    with np.load(answer) as stored:
        return float(stored["seconds"]), stored["draws"]


def main() -> None:
    import arviz

    from models.ordinal_data import paper_sized

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peer-python", default=sys.executable)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
    with tempfile.TemporaryDirectory() as folder:
        file, (X, y, crash) = Path(folder) / "drivers.npz", paper_sized(options.seed)
        np.savez(file, X=X, y=y, crash=crash)
        os.environ["NUMBA_CACHE_DIR"] = folder
        runs = {"NumPyro": measure(peer, options.peer_python, file)}
        runs |= {name: measure(ours, file) for name in ("ours, first use", "ours")}
    summaries = {
        name: arviz.summary(arviz.convert_to_dataset(run.result[1]), round_to="none") for name, run in runs.items()
    }
    rates = {name: summaries[name]["ess_bulk"].min() / run.result[0] for name, run in runs.items()}
    theirs, rows = summaries["NumPyro"], []
    for name, summary in summaries.items():
        apart = (summary["mean"] - theirs["mean"]) / np.hypot(summary["mcse_mean"], theirs["mcse_mean"])
        figures = [runs[name].result[0], summary["ess_bulk"].min(), rates[name], rates[name] / rates["NumPyro"]]
        checks = [f"{summary['r_hat'].max():.3f}", f"{summary['mean'].iloc[-2]:.3f}", f"{apart.abs().max():.1f}"]
        rows.append([name, *(f"{figure:.1f}" for figure in figures), f"{runs[name].peak_mb:.0f}", *checks])
    print(f"{hardware()}.\n")
    header = ["Sampler", "Seconds", "Least effective draws", "A second", "Times NumPyro", "Peak MB", "Largest R-hat"]
    print_table([*header, "Mean of sigma", "Means differ by, in MC errors"], rows)


if __name__ == "__main__":
    main()
