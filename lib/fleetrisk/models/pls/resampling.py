"""Refits both stages on resamples, in jobs whose contents do not depend on how many workers share them."""

from collections import Counter
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from sklearn.utils import check_random_state
from threadpoolctl import threadpool_limits

from fleetrisk.errors import InputError
from fleetrisk.models.pls import quantities
from fleetrisk.models.pls.algorithm import Estimate, Fault, Settings, estimate, loadings
from fleetrisk.models.pls.faults import reason
from fleetrisk.models.pls.moments import Sample
from fleetrisk.models.pls.structure import Structure
from fleetrisk.parallel import Map

_JOB = 250
_BATCH_NUMBERS = 2**21


class Fitted(NamedTuple):
    structure: Structure
    settings: Settings
    estimate: Estimate


@dataclass(frozen=True)
class Refits:
    values: dict[str, np.ndarray]
    """By table, with a row for each sample that could be fitted."""
    failures: dict[int, str]
    """Why each of the others could not."""

    @property
    def degenerate(self) -> dict[str, int]:
        return dict(Counter(self.failures.values()).most_common())


def seed_from(random_state: Any) -> int:
    try:
        return int(check_random_state(random_state).randint(2**31))
    except ValueError:
        raise InputError(
            f"random_state is {random_state!r}, but must be None, a RandomState or a whole number from 0 to 2**32 - 1."
        ) from None


def drawn(seed: int, resample: int, units: int) -> np.ndarray:
    """The rows or groups of one resample."""
    return np.random.default_rng([seed, resample]).integers(units, size=units)


def refit(fitted: Fitted, sample: Sample, count: int, seed: int | None, spread: Map) -> Refits:
    """Bootstrap resamples, or without a seed the samples that each leave out one group."""
    jobs = [range(start, min(start + _JOB, count)) for start in range(0, count, _JOB)]
    batches = [batch for job in spread(_run, jobs, fitted, sample, seed) for batch in job]
    return Refits(
        {name: np.concatenate([batch.values[name] for batch in batches]) for name in batches[0].values},
        {number: why for batch in batches for number, why in batch.failures.items()},
    )


def statistics(structure: Structure, fits: Estimate) -> dict[str, np.ndarray]:
    count = len(structure.indicators)
    return quantities.structural(structure, quantities.path_matrix(structure, fits)) | {
        "weights": fits.weights[:, :count],
        "loadings": loadings(structure, fits.correlation, fits.weights)[:, :count],
        "htmt": quantities.htmt(structure, fits.correlation)[:, *quantities.construct_pairs(structure)],
    }


def _run(job: range, fitted: Fitted, sample: Sample, seed: int | None) -> list[Refits]:
    size = max(1, _BATCH_NUMBERS // (sample.width + 8 * fitted.estimate.correlation.size))
    with threadpool_limits(1):  # threads would change the order of sums, and gain nothing at this size
        return [_batch(job[start : start + size], fitted, sample, seed) for start in range(0, len(job), size)]


def _batch(numbers: range, fitted: Fitted, sample: Sample, seed: int | None) -> Refits:
    structure, settings, whole = fitted
    if seed is None:
        counts = np.arange(sample.units) != np.array(numbers)[:, None]
    else:
        counts = np.array([np.bincount(drawn(seed, n, sample.units), minlength=sample.units) for n in numbers])
    fits, faults = estimate(structure, sample, counts, settings, like=whole)
    values = statistics(structure, fits)
    # Half-refitted answers show how much of a path comes from choosing weights on the same rows.
    halves = {"new_weights": (whole, fits.weights), "new_rows": (fits, whole.weights)}
    for half, (rows, weights) in halves.items():
        paths = quantities.path_matrix(structure, rows, weights)
        values |= {f"{name}/{half}": value for name, value in quantities.structural(structure, paths).items()}
    sound = faults.kind == Fault.NONE
    failures = {numbers[at]: reason(structure, faults.kind[at], faults.construct[at]) for at in np.flatnonzero(~sound)}
    return Refits({name: value[sound] for name, value in values.items()}, failures)
