"""Names what is wrong with a maximum-likelihood solution."""

from collections.abc import Sequence

import numpy as np

from fleetrisk.models.ordinal.fitting import Fitter, Solution
from fleetrisk.models.ordinal.inference import Errors
from fleetrisk.models.ordinal.labels import some
from fleetrisk.models.ordinal.newton import inverse_information
from fleetrisk.models.ordinal.problems import Problem
from fleetrisk.models.ordinal.sample import Sample

FEWEST_UNITS = 5


def undetermined(fitter: Fitter, solution: Solution, to_raw: np.ndarray) -> np.ndarray:
    """Which parameters, on the user's scale, run to infinity or are lost among those that do."""
    size, form = len(solution.params), solution.form
    if solution.peak.status != "unbounded":
        return np.zeros(size, dtype=bool)
    covariance = inverse_information(solution.peak.point.hessian)
    # Where the climb gave up, an unbounded parameter moves a cut by about 1 for a gain of about the tolerance.
    undetermined_error = 0.003 / np.sqrt(fitter.tolerance)
    loose = np.sqrt(np.diag(covariance)) * fitter.reach(form, size) > undetermined_error
    thresholds = np.flatnonzero(form.column_of < 0)
    # A threshold is judged where the loose columns are 0, as the user reads it, and the others at their mean.
    at_zero = to_raw[thresholds] * loose
    loose[thresholds] = np.einsum("ij,jk,ik->i", at_zero, covariance, at_zero) > undetermined_error**2
    return loose


def between_groups(sample: Sample, columns: Sequence[int]) -> list[int]:
    """Those of the design columns that never vary within a group."""
    assert sample.group is not None
    first_rows, constant = sample.starts[sample.group], []
    for feature, values in zip(sample.design.features, sample.columns, strict=True):
        # Most columns give themselves away in the first rows.
        if all(np.array_equal(values[:rows], values[first_rows[:rows]]) for rows in (1000, len(values))):
            constant += sample.design.spans[feature.name]
    return [column for column in constant if column in columns]


def thinly_supported(sample: Sample, errors: Errors) -> list[int]:
    """The design columns of categories seen in so few units that their scores, and so the sandwich, are near 0."""
    unit = np.arange(len(sample)) if errors.cluster is None else errors.cluster
    counts = sample.weights if errors.cluster is None and not errors.survey else None
    enough, thin = min(FEWEST_UNITS, unit.max() + 1), []
    for feature, values in zip(sample.design.features, sample.columns, strict=True):
        if feature.categories is None and not feature.binary:
            continue
        span, codes = sample.design.spans[feature.name], values.astype(np.int64)
        if errors.cluster is not None:
            codes = np.unique(unit * (len(span) + 1) + codes) % (len(span) + 1)
        reference, *others = np.bincount(codes, counts, minlength=len(span) + 1)
        thin += [column for column, units in zip(span, others, strict=True) if min(units, reference) < enough]
    return thin


def thin_problems(terms: list[str]) -> list[Problem]:
    message = (
        f"{some(terms)}: the category, or its reference, occurs in fewer than {FEWEST_UNITS} sampling units, which is "
        "too few for a sandwich error. They get none. Merge rare categories."
    )
    return [Problem("few_units", message)] if terms else []


def problems_of(fitter: Fitter, solution: Solution, loose_terms: list[str]) -> list[Problem]:
    found = []
    if loose_terms:
        message = (
            f"Separation: the data put no bound on {some(loose_terms)}, because some levels never occur on one side "
            "of a predictor. These have no finite estimate and no standard error. Merge rare categories or levels, "
            "or set alpha above 0 to predict."
        )
        found.append(Problem("separation", message))
    if solution.peak.status == "stopped":
        message = (
            f"The fit did not converge in {solution.peak.iterations} steps, so it gives no standard errors. "
            f"Raise max_iter (now {fitter.max_iter}), free fewer slopes, or set alpha above 0."
        )
        found.append(Problem("non_convergence", message))
    if solution.crossed_rows:
        message = (
            f"Free slopes would make the thresholds cross. They are held in order, and touch in "
            f"{solution.crossed_rows} rows, where a level gets probability 0. Errors and tests of the free slopes "
            "are approximate there. Free fewer slopes, or merge levels."
        )
        found.append(Problem("crossing", message))
    if not solution.nodes_suffice:
        message = (
            f"The group effect is too large (standard deviation {solution.params[-1]:.3g}) to integrate with "
            f"{solution.nodes} nodes: group and predictors together almost fix the level. The fit gives no "
            "standard errors. Use fewer predictors, or pass the groups as clusters instead."
        )
        found.append(Problem("quadrature", message))
    return found
