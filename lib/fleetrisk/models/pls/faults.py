"""Words for what the algorithm found wrong, naming the construct."""

import numpy as np

from fleetrisk.models.ordinal.labels import some
from fleetrisk.models.pls.algorithm import NEGLIGIBLE, Estimate, Fault, Settings, score_correlation
from fleetrisk.models.pls.structure import Structure

_REASONS = {
    Fault.CONSTANT: "an indicator of {!r} is constant",
    Fault.COLLINEAR_INDICATORS: "the mode B indicators of {!r} are collinear",
    Fault.UNRELATED: "the indicators of {!r} are uncorrelated with its neighbours",
    Fault.COLLINEAR_PREDICTORS: "the predictors of {!r} are collinear",
    Fault.NOT_CONVERGED: "the weights of {!r} did not converge",
}


def reason(structure: Structure, kind: int, construct: int) -> str:
    return _REASONS[Fault(kind)].format(structure.names[construct])


def explain(structure: Structure, fit: Estimate, settings: Settings, kind: int, construct: int) -> str:
    """The reason and its remedy, for a fit to the whole table."""
    if kind == Fault.COLLINEAR_INDICATORS:
        block = structure.blocks[construct]
        tied = [structure.indicators[block][place] for place in _dependent(fit.correlation[0, block, block])]
        remedy = f"{some(tied)} determine each other. Remove one, or take the construct out of mode_b."
    elif kind == Fault.COLLINEAR_PREDICTORS:
        sources = structure.predictors[construct]
        scores = score_correlation(structure, fit.correlation, fit.weights)[0]
        tied = structure.named(sources[_dependent(scores[np.ix_(sources, sources)])])
        remedy = f"{some(tied)} determine each other. Remove one of these constructs, or its path or moderation."
    elif kind == Fault.NOT_CONVERGED:
        remedy = (
            f"they still moved after max_iter={settings.max_iter} steps. Split the construct, remove one of its "
            "paths, or allow PLSPathModel more steps."
        )
    elif kind == Fault.UNRELATED:
        remedy = "nothing decides their weights. Add a path, or keep one indicator."
    else:
        remedy = "the product of its two scores does not vary. Remove it from moderation."
    text = reason(structure, kind, construct)
    return f"{text[0].upper()}{text[1:]}: {remedy}"


def _dependent(correlation: np.ndarray) -> np.ndarray:
    """The members of the first combination that has no variance. Later ones often only follow from it."""
    for size in range(2, len(correlation) + 1):
        variances, combinations = np.linalg.eigh(correlation[:size, :size])
        if variances[0] < NEGLIGIBLE:
            break
    combination = np.abs(combinations[:, 0])
    return np.flatnonzero(combination > 1e-3 * combination.max())
