"""Lake paths, the lock, and small tables."""

from fleetrisk.store.runs import FORMAT_VERSION, Run, last_build, last_run, record, restore, runs_of_study
from fleetrisk.store.tables import Lake

__all__ = ["FORMAT_VERSION", "Lake", "Run", "last_build", "last_run", "record", "restore", "runs_of_study"]
