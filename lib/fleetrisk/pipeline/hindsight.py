"""The claims with the ratios of their whole calendar year, as the loss-level paper takes them. For the leak audit."""

from dataclasses import replace

import pyarrow as pa
import pyarrow.compute as pc

from fleetrisk.config.study import LossLevel, Study
from fleetrisk.store import Lake, Run
from fleetrisk.studies import Sample, draw_sample
from fleetrisk.telematics.catalogue import RATIOS


def with_hindsight(sample: Sample, claims: pa.Table, study: Study, lake: Lake, build: Run) -> Sample:
    ratios = [name for name in sample.scoring.frame if name in RATIOS]
    if not isinstance(study, LossLevel) or study.query or not ratios or "vehicle_years" not in build.versions:
        return sample
    years = lake.query(
        f"SELECT vehicle_id, CAST(year AS BIGINT) AS year, {', '.join(ratios)} FROM vehicle_years",
        {"vehicle_years": build.versions["vehicle_years"]},
    )
    dated = claims.drop_columns(ratios).append_column("year", pc.year(claims["date"]))
    joined = dated.join(years, ["vehicle_id", "year"], join_type="left outer").select(claims.column_names)
    return replace(sample, hindsight=draw_sample(joined, study, build.facts.get("features", {})).scoring)
