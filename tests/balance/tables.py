"""Tables with a known distribution."""

import numpy as np
import pandas as pd

from fleetrisk.telematics.catalogue import FAMILIES, MEASURES, ratio_name

PARTITIONS = [
    [ratio_name(c, m) for c in family.conditions] for family in FAMILIES if family.partition for m in MEASURES
]
CENTRES = np.array([[-4, -4, 0, 3], [4, -4, 3, -3], [0, 4, -3, 0]], float)
WEIGHTS = np.array([0.5, 0.3, 0.2])
WITHIN = np.array([0.8, -0.8, 0.0])
"""Each mode's correlation of its first two columns."""


def mixture(rows, seed=0):
    """Three separate normal modes, and each row's mode."""
    rng = np.random.default_rng(seed)
    mode = rng.choice(3, rows, p=WEIGHTS)
    noise = rng.normal(size=(rows, 4))
    noise[:, 1] = WITHIN[mode] * noise[:, 0] + np.sqrt(1 - WITHIN[mode] ** 2) * noise[:, 1]
    return CENTRES[mode] + 0.7 * noise, mode


def fleet(rows, seed=0):
    """Our 54 condition ratios and six other columns, with three unequal levels that depend on them."""
    rng = np.random.default_rng(seed)
    habits, columns = rng.normal(size=(rows, 4)), {}
    loadings = np.random.default_rng(0)
    for family in FAMILIES:
        size = max(len(family.conditions), 2)
        leaning = habits @ loadings.normal(0, 0.5, (4, size)) + rng.normal(0, 0.5, (rows, size))
        for measure in MEASURES:
            amounts = np.exp(leaning + rng.normal(0, 0.15, (rows, size)))
            amounts[:, 0] *= leaning[:, 0] > -0.5
            shares = amounts / amounts.sum(axis=1, keepdims=True)
            columns |= {ratio_name(name, measure): shares[:, at] for at, name in enumerate(family.conditions)}
    frame = pd.DataFrame(columns).assign(
        km=np.exp(10 + 0.6 * habits[:, 0] + rng.normal(0, 0.4, rows)),
        age=rng.poisson(np.exp(1.5 + 0.3 * habits[:, 1])),
        tonnage=np.where(rng.random(rows) < 0.2, np.nan, 20 + 4 * habits[:, 2] + rng.normal(size=rows)),
        limit=rng.choice([60, 80, 100], rows),
        insured=rng.random(rows) < 0.7,
        state=np.where(habits[:, 0] > 0.5, "turning", rng.choice(["straight", "reversing"], rows)),
    )
    risk = habits[:, 0] + habits[:, 1] + rng.normal(size=rows)
    return frame, np.searchsorted(np.quantile(risk, [0.55, 0.85]), risk)
