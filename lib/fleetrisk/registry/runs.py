"""A study's finished runs. Several studies may share a lake."""

import json

from fleetrisk.store import Lake, Run


def runs_of_study(lake: Lake, job: str, study: str) -> list[Run]:
    """Newest first."""
    if lake.version("runs") is None:
        return []
    rows = lake.query(f"SELECT * FROM runs WHERE job = '{job}' ORDER BY finished_at DESC", {"runs": None}).to_pylist()
    runs = (Run(job, r["run_id"], r["started_at"], json.loads(r["versions"]), json.loads(r["facts"])) for r in rows)
    return [run for run in runs if run.facts.get("study") == study]
