"""The `vehicle_years` table."""

from collections.abc import Sequence
from datetime import date

from fleetrisk.lake.features import vehicle_years
from fleetrisk.lake.inputs import feature_inputs
from fleetrisk.lake.workspace import Workspace


def commit_vehicle_years(work: Workspace, years: Sequence[int] | None) -> None:
    """None stands for every year."""
    with work.step("Summing trips into vehicle years"):
        inputs = feature_inputs(work.spark, work.lake, work.run, with_vehicles=False)
        if not years:
            work.commit("vehicle_years", vehicle_years(inputs))
            return
        where = f"year IN ({', '.join(map(str, years))})"
        inputs = inputs.within(date(min(years) - 1, 12, 31), date(max(years) + 1, 1, 1))  # in any time zone
        work.commit("vehicle_years", vehicle_years(inputs).where(where), where)
