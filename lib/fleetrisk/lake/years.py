"""The `vehicle_years` table."""

from collections.abc import Sequence
from dataclasses import replace

from fleetrisk.lake import quality
from fleetrisk.lake.features import vehicle_years
from fleetrisk.lake.inputs import feature_inputs
from fleetrisk.lake.workspace import Workspace


def commit_vehicle_years(work: Workspace, years: Sequence[int] | None) -> None:
    """None stands for every year."""
    with work.step("Summing trips into vehicle years"):
        inputs, where = feature_inputs(work.spark, work.lake, work.run, with_vehicles=False), None
        if years:
            where = f"year IN ({', '.join(map(str, years))})"
            days = inputs.vehicle_days.where(quality.days_of(years))
            inputs = replace(inputs, trips=inputs.trips.where(where), vehicle_days=days)
        work.commit("vehicle_years", vehicle_years(inputs), where)
