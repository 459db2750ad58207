"""Names what is wrong with a maximum-likelihood solution."""

import numpy as np

from fleetrisk.models.ordinal.fitting import Fitter, Solution
from fleetrisk.models.ordinal.labels import some
from fleetrisk.models.ordinal.newton import inverse_information
from fleetrisk.models.ordinal.problems import Problem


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
