"""The claims with the ratios of their whole calendar year, as the loss-level paper takes them. For the leak audit."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from fleetrisk.config.study import LossLevel
from fleetrisk.studies import Sample, draw_sample
from fleetrisk.telematics.catalogue import RATIOS


def with_hindsight(
    sample: Sample, claims: pa.Table, years: pa.Table, study: LossLevel, built: Mapping[str, Any]
) -> Sample:
    if not (ratios := [name for name in sample.scoring.frame if name in RATIOS]):
        return sample
    dated = claims.drop_columns(ratios).append_column("year", pc.year(claims["date"]).cast(years["year"].type))
    joined = dated.join(years.select(["vehicle_id", "year", *ratios]), ["vehicle_id", "year"], join_type="left outer")
    return replace(sample, hindsight=draw_sample(joined.select(claims.column_names), study, built).scoring)
