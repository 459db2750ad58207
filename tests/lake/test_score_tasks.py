"""Scoring and ranking as Spark's workers do them, against pandas."""

from datetime import date

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from fleetrisk.config.pricing import Scoring
from fleetrisk.lake import score_tasks
from fleetrisk.lake.score_tasks import SCORES, Issued, ScoreJob
from fleetrisk.lake.staging import Staging
from fleetrisk.store import Lake
from studies.insured import arrow, insured, trained

DAY = date(2024, 1, 1)


@pytest.fixture(scope="module")
def bundle():
    return trained("ordered_logit", "glm").to_bytes()


def fleet_on(seed):
    """With ties, vehicles that get no score, and some that another day lacks."""
    fleet = insured(300, 1, seed)["vehicle_months"].assign(as_of=DAY, run_id=str(seed))
    twins = fleet.head(40).assign(vehicle_id=lambda rows: "twin of " + rows["vehicle_id"])
    fleet = pd.concat([fleet, twins]).sample(300, random_state=seed, ignore_index=True)
    return fleet.assign(trips=fleet["trips"].mask(fleet.index % 9 == 0, 0))


def scored(folder, bundle, fleet, tasks, previous=None):
    job, rows = ScoreJob(Staging(folder), bundle, 1, Scoring(), 0.3), arrow(fleet)
    for task in range(tasks):
        job.score(str(task), rows.take(np.arange(task, len(rows), tasks)).to_batches(50), rows.schema)
    return job.finish(previous, ["scores"]), job.staging.read("scores", SCORES)


@pytest.mark.parametrize("seed", range(2))
def test_ranks_changes_and_drift_do_not_depend_on_the_tasks(tmp_path, bundle, seed, monkeypatch):
    monkeypatch.setattr(score_tasks, "_DRIFT_ROWS", 100)
    lake, (_, before) = Lake(tmp_path), scored(tmp_path / "before", bundle, fleet_on(9), 1)
    _, other = scored(tmp_path / "other", bundle, fleet_on(8), 1)
    previous = Issued(lake, lake.write("issued_scores", pa.concat_tables([other, before]), "append"), DAY, "9")
    (found, whole), (again, split) = (scored(tmp_path / str(n), bundle, fleet_on(seed), n, previous) for n in (1, 11))
    assert (found, whole.sort_by("vehicle_id")) == (again, split.sort_by("vehicle_id"))
    now = split.to_pandas().set_index("vehicle_id")
    then = before.to_pandas().set_index("vehicle_id").reindex(now.index)
    assert found["statuses"] == now["status"].value_counts().to_dict()
    assert found["drift"] and now["rank"].dropna().duplicated().any()
    np.testing.assert_array_equal(now["rank"], now["expected_loss"].rank(method="min", ascending=False))
    np.testing.assert_array_equal(now["rank_change"], then["rank"] - now["rank"])
    np.testing.assert_array_equal(now["expected_loss_change"], now["expected_loss"] - then["expected_loss"])
    assert now["previous_as_of"].isna().tolist() == then["status"].isna().tolist()


def test_a_date_before_any_vehicle_has_no_rows(tmp_path, bundle):
    found, rows = scored(tmp_path, bundle, fleet_on(0).head(0), 1)
    assert (found, len(rows)) == ({"statuses": {}, "drift": []}, 0)
