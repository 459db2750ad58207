"""The terms of the Poisson GLM whose effect is clear, and how often a resample of vehicles agrees."""

import numpy as np
import pandas as pd

from fleetrisk.models.frequency import RateModel
from fleetrisk.models.frequency.glm import PoissonGLM
from fleetrisk.models.frequency.model import NO_HISTORY, thinned
from fleetrisk.models.frequency.observations import Observations
from fleetrisk.prepare.encoding import Number
from fleetrisk.studies.pricing.experience import Experience

_TWINS = 0.8
_COLUMNS = ["term", "rate_ratio", "standard_deviation", "estimate", "selection_share", "also_stands_for"]


def frequency_effects(model: RateModel, data: Experience, seed: int) -> pd.DataFrame:
    """Terms were picked by their significance, so they get a selection share in place of a p-value."""
    fit, terms = model.learner, model.encoding.terms
    assert isinstance(fit, PoissonGLM)
    clear = [place for place in fit.clear if terms[place].feature != NO_HISTORY]
    if not clear:
        return pd.DataFrame(columns=_COLUMNS)
    kept, exposure = thinned(data.counts, data.exposure, seed)
    inputs, vehicles = model.inputs(data.frame.iloc[kept]), pd.factorize(data.vehicles[kept])[0]
    chosen = fit.selections(Observations(inputs, data.counts[kept], exposure, vehicles), seed)
    design = inputs.design[data.scorable[kept]].astype(float)
    with np.errstate(divide="ignore", invalid="ignore"):
        correlations = np.atleast_2d(np.corrcoef(design.T))
    rows = []
    for place in clear:
        column = model.encoding.columns[model.encoding.owners[place]]
        twins = [int(twin) for twin in np.flatnonzero(np.abs(correlations[place]) >= _TWINS) if twin != place]
        step, deviation = 1.0, None
        if isinstance(column, Number) and not terms[place].gap:
            step = design[:, place].std()
            deviation = step * column.scale
        estimate, share = fit.slopes[place] * step, chosen[:, [place, *twins]].any(axis=1).mean()
        stands_for = ", ".join(terms[twin].name for twin in twins) or None
        rows.append((terms[place].name, np.exp(estimate), deviation, estimate, share, stands_for))
    return pd.DataFrame(sorted(rows, key=lambda row: -abs(row[3])), columns=_COLUMNS)
