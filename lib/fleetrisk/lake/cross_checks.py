"""Runs the checks between sources on a sample of the driving, before all of it is read."""

from collections.abc import Collection, Sequence

from pyspark.sql import DataFrame
from pyspark.sql import functions as sf

from fleetrisk.lake.workspace import Workspace
from fleetrisk.sources import SourceFile
from fleetrisk.telematics.cross_checks import first_batches, require_like_masses, require_positions_in_order
from fleetrisk.telematics.regions import Layer


def cross_check(
    work: Workspace, files: Sequence[SourceFile], layers: Sequence[Layer], vehicles: DataFrame | None
) -> None:
    batches = first_batches(files, work.config.timezone)
    require_positions_in_order(batches, layers)
    if vehicles is None:
        return

    def capacities_of(ids: Collection[str]) -> dict[str, float]:
        known = vehicles.where(sf.col("vehicle_id").isin(list(ids)) & (sf.col("capacity") > 0))
        return dict(sorted(known.select("vehicle_id", "capacity").collect()))  # the largest of a vehicle's periods

    require_like_masses(batches, work.config.sources.vehicles, capacities_of)
