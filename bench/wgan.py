"""Stacked WGAN-GP training against a plain torch loop for each network: same networks, steps and data.

    python bench/wgan.py                                # one core
    python bench/wgan.py --device cuda --networks 30

It needs only torch, NumPy, pandas and scikit-learn.
"""

import argparse
import multiprocessing
import resource
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace

import numpy as np
import torch

from fleetrisk.balance.wgan import quality
from fleetrisk.balance.wgan.recipe import Job, Recipe, Trained
from fleetrisk.balance.wgan.training import draw, find_device, train
from harness import hardware, print_table
from wgan_plain import train_plain

ROWS, COLUMNS = 2000, 60
PEERS = {"plain torch": Recipe().batch_size, "plain torch, with our smaller penalty batch": Recipe().penalty_rows}


def table(seed: int) -> np.ndarray:
    """Z-scores of three skewed and correlated modes: rows to learn from, and as many to test on."""
    rng = np.random.default_rng(seed)
    centres, loadings = rng.normal(size=(3, COLUMNS)), rng.normal(0, 0.4, (6, COLUMNS))
    values = centres[rng.choice(3, 2 * ROWS, p=[0.5, 0.3, 0.2])] + rng.normal(size=(2 * ROWS, 6)) @ loadings
    values = np.exp(0.25 * (values + rng.normal(0, 0.3, values.shape)))
    return ((values - values[:ROWS].mean(axis=0)) / values[:ROWS].std(axis=0)).astype(np.float32)


def errors(job: Job, weights: np.ndarray, recipe: Recipe) -> tuple[float, float, float]:
    """Of the network's raw output, before any matching of margins, against rows that it has not seen."""
    rng, real = np.random.default_rng(0), table(job.seed)[ROWS:]
    made = draw(Trained(weights, np.empty(0), 0), recipe, job.rows, ROWS, rng)
    directions = rng.normal(size=(COLUMNS, 256))
    directions /= np.linalg.norm(directions, axis=0)
    sliced = np.abs(np.sort(made @ directions, axis=0) - np.sort(real @ directions, axis=0)).mean()
    return sliced, quality.correlation_error(real, made), quality.detection_auc(real[:500], made, 0)


def contend(name: str, options: argparse.Namespace) -> tuple[float, float, np.ndarray]:
    torch.set_num_threads(options.threads)
    device = find_device(options.device)
    jobs = [Job(table(seed)[:ROWS], seed) for seed in range(options.networks)]
    recipe = Recipe(max_steps=options.steps, patience=options.steps, min_nearest_ratio=0)

    def run(recipe: Recipe) -> list[np.ndarray]:
        """Both end by copying the weights to the host, which waits for the device."""
        if name in PEERS:
            return [train_plain(job, recipe, device, PEERS[name]) for job in jobs]
        return [network.weights for network in train(jobs, recipe, device, options.threads)]

    run(replace(recipe, max_steps=3))  # loads the libraries and kernels
    clock = time.process_time if device.type == "cpu" and options.threads == 1 else time.perf_counter
    started = clock()
    weights = run(recipe)
    seconds = clock() - started
    if device.type == "cuda":
        peak = torch.cuda.max_memory_reserved(device)
    else:
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return seconds, peak / 2**20, np.array([errors(*pair, recipe) for pair in zip(jobs, weights, strict=True)])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--networks", type=int, default=4)
    parser.add_argument("--steps", type=int, default=600)
    parser.add_argument("--threads", type=int, default=1, help="a study's task has one")
    options = parser.parse_args()
    device = find_device(options.device)
    where = torch.cuda.get_device_name(device) if device.type == "cuda" else f"{options.threads} of {hardware()}"
    print(f"{options.networks} networks, {options.steps} steps, {where}, torch {torch.__version__}\n")
    runs = {}
    for name in ("fleetrisk", *PEERS):
        with ProcessPoolExecutor(1, mp_context=multiprocessing.get_context("spawn")) as pool:
            runs[name] = pool.submit(contend, name, options).result()
    print_table(
        ["Way", "Seconds", "Ratio", "Peak MB", "Sliced distance", "Correlation error", "Detection AUC"],
        [
            [
                name,
                *(f"{seconds:.2f}", f"{seconds / runs['fleetrisk'][0]:.2f}", f"{peak:.0f}"),
                *(f"{column.mean():.3f} ± {column.std():.3f}" for column in found.T),
            ]
            for name, (seconds, peak, found) in runs.items()
        ],
    )


if __name__ == "__main__":
    main()
