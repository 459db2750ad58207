"""OrdinalRegression beside R's clm and clmm, each on one thread, standard errors included; and its memory.

    python bench/ordinal.py [--rounds 5] [fixed] [mixed] [memory]

It needs Rscript with the ordinal package (Debian: r-cran-ordinal, and libopenblas0 to give R a fast BLAS).
"""

import argparse
import os
import resource
import statistics
import subprocess
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np

from harness import hardware, measure, print_table


class Size(NamedTuple):
    rows: int
    columns: int
    groups: int = 0


class Answer(NamedTuple):
    seconds: float
    loglik: float
    estimates: np.ndarray
    errors: np.ndarray


def simulate(size: Size) -> tuple[np.ndarray, np.ndarray, np.ndarray | None]:
    rng = np.random.default_rng(1)
    X = rng.normal(size=(size.rows, size.columns))
    latent = X @ rng.normal(0, 0.3, size.columns) + rng.logistic(size=size.rows)
    groups = rng.permutation(size.rows) % size.groups if size.groups else None
    if groups is not None:
        latent += rng.normal(size=size.groups)[groups]
    return X, np.digitize(latent, [-0.5, 1.5]), groups


def ours(size: Size, nodes: int, rounds: int) -> Answer:
    from fleetrisk.models import OrdinalRegression

    X, y, groups = simulate(size)
    seconds = []
    for _ in range(rounds):
        started = time.perf_counter()
        fit = OrdinalRegression(nodes=nodes).fit(X, y, groups)
        errors = np.sqrt(np.diag(fit.cov_params()))
        seconds.append(time.perf_counter() - started)
    estimates = np.concatenate([fit.thresholds_, fit.coef_[0]])
    return Answer(statistics.median(seconds), fit.loglik_, estimates, errors[: len(estimates)])


def peer(file: Path, columns: int, rounds: int) -> Answer:
    command = ["Rscript", str(Path(__file__).with_suffix(".R")), str(file), str(columns), str(rounds)]
    printed = subprocess.check_output(command, env=os.environ | {"OPENBLAS_NUM_THREADS": "1"})
    seconds, loglik, *rest = map(float, printed.split())
    return Answer(seconds, loglik, *np.reshape(rest, (2, -1)))


def race(size: Size, rounds: int) -> None:
    X, y, groups = simulate(size)
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder) / "table.bin"
        np.column_stack([X, y, np.zeros(size.rows) if groups is None else groups]).tofile(file)
        theirs = measure(peer, file, size.columns, rounds)
    runs = {"R clmm, Laplace" if size.groups else "R clm": theirs}
    for nodes, name in {10: "ours, 10 nodes", 1: "ours, Laplace"}.items() if size.groups else [(1, "ours")]:
        runs[name] = measure(ours, size, nodes, rounds)
    print(f"\n{size.rows:,} x {size.columns}{f', in {size.groups:,} groups' if size.groups else ''}:\n")
    print_table(
        ["Fit", "Seconds", "Times faster", "Peak MB", "Log-likelihood", "Estimates differ by", "Errors differ by"],
        [
            [
                name,
                f"{run.result.seconds:.3f}",
                f"{theirs.result.seconds / run.result.seconds:.1f}",
                f"{run.peak_mb:.0f}",
                f"{run.result.loglik:.4f}",
                f"{np.abs(run.result.estimates - theirs.result.estimates).max():.0e}",
                f"{np.abs(run.result.errors - theirs.result.errors).max():.0e}",
            ]
            for name, run in runs.items()
        ],
    )


def high_water(size: Size) -> tuple[float, float]:
    """The seconds, and the kernel's own peak of the process in MB, which no short spike escapes."""
    return ours(size, 10, 1).seconds, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def memory() -> None:
    rows = []
    for size in (Size(5_000_000, 25), Size(5_000_000, 25, 5), Size(5_000_000, 25, 1_000_000)):
        seconds, peak = measure(high_water, size).result
        data = size.rows * size.columns * 8 / 2**20
        rows.append([f"{size.groups:,}", f"{seconds:.1f}", f"{data:.0f}", f"{peak:.0f}", f"{peak / data:.2f}"])
    print("\nSingle fits of 5,000,000 x 25:\n")
    print_table(["Groups", "Seconds", "X, MB", "Peak MB, with X and Python", "Ratio"], rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["fixed", "mixed", "memory"])
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()
    print(f"{hardware()}.")
    if "fixed" in options.parts:
        race(Size(200_000, 25), options.rounds)
    if "mixed" in options.parts:
        race(Size(20_000, 10, 10_000), options.rounds)
    if "memory" in options.parts:
        memory()
