"""Road segments in regions of very unequal size, with planted effects."""

import numpy as np
import pandas as pd
from scipy.stats import norm

CONSTRUCTS = {
    "road": ["aadt", "width", "lanes"],
    "curve": ["sharp", "tangent"],
    "income": ["over_50k"],
    "age": ["median_age"],
    "severity": ["severe"],
}
PATHS = [(source, "severity") for source in ("road", "curve", "income", "age")]
MODERATION = [(source, moderator, "severity") for source in ("road", "curve") for moderator in ("income", "age")]


def segments(seed=0, rows=2000, regions=39, main=0.3, moderation=0.0, regional=1.0, rich_city=False, binary=False):
    """The largest of 39 regions has a quarter of the rows. `regional` scales each region's own level and slope."""
    rng = np.random.default_rng(seed)
    size = np.exp(1.4 * norm.ppf((np.arange(regions) + 0.5) / regions))
    region = np.repeat(np.arange(regions), np.maximum(size / size.sum() * rows, 3).astype(int))

    def by_row():
        return rng.normal(size=len(region))

    def by_region():
        return rng.normal(size=regions)[region]

    def standard(values):
        return (values - values.mean()) / values.std()

    road, curve, age = standard(by_row() + by_region() / 2), standard(by_row()), standard(by_region())
    income = standard(by_region() + rich_city * 1.5 * (size / size.std())[region])
    risk = main * (road + curve) + moderation * road * income + by_row()
    risk += regional * (0.3 * by_region() + 0.1 * by_region() * road)
    return pd.DataFrame(
        {
            "region": region,
            "aadt": 9000 + 2000 * (road + by_row() / 2),
            "width": 12 + road + by_row() / 2,
            "lanes": 3 + road + by_row(),
            "sharp": curve + by_row() / 2,
            "tangent": -curve + by_row() / 2,
            "over_50k": 0.5 + income / 10,
            "median_age": 40 + 4 * age,
            "severe": risk > 1.5 if binary else risk,
        }
    )
