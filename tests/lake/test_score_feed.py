from datetime import UTC, date, datetime, timedelta

import pyarrow as pa
import pytest

from fleetrisk.config.pricing import Scoring
from fleetrisk.lake.score_feed import FeedStopped, check_feed, check_progress
from fleetrisk.store import Lake, Run

MONDAY = date(2024, 1, 1)


def checked(folder, heard_by_day, as_of=None, **rules):
    rows = [
        {"vehicle_id": str(vehicle), "day": MONDAY + timedelta(day), "kept": 1}
        for day, heard in enumerate(heard_by_day)
        for vehicle in range(heard)
    ]
    lake, newest = Lake(folder), MONDAY + timedelta(len(heard_by_day))
    build = Run("build", versions={"vehicle_days": lake.write("vehicle_days", pa.Table.from_pylist(rows), "overwrite")})
    return check_feed(lake, build, newest if as_of is None else MONDAY + timedelta(as_of), newest, Scoring(**rules))


def test_weekends_young_feeds_small_fleets_and_early_dates_pass(tmp_path):
    assert checked(tmp_path, ([100] * 5 + [5, 2]) * 3, feed_days=2) == []
    assert checked(tmp_path, [100]) == checked(tmp_path, [4] * 10 + [1] * 3) == checked(tmp_path, [9] * 9, -30) == []
    assert checked(tmp_path, [100] * 14, 16) == []


@pytest.mark.parametrize(
    ("heard", "as_of", "sign"),
    [
        ([100] * 14 + [49] * 3, None, "49 vehicles were heard in the 3 days before 2024-01-18, against 100"),
        ([100] * 14 + [1] * 20, None, "1 vehicles were heard"),
        ([100] * 14 + [1] * 20, 20, "1 vehicles were heard"),
        ([100] * 14, 17, "the last trip was on 2024-01-14"),
        ([100] * 14, 400, "the last trip was on 2024-01-14"),
    ],
)
def test_a_stopped_feed_fails_unless_the_check_is_off(tmp_path, heard, as_of, sign):
    with pytest.raises(FeedStopped, match=sign):
        checked(tmp_path, heard, as_of)
    assert checked(tmp_path, heard, as_of, least_feed_share=0) == []


def test_a_date_in_an_outage_that_has_ended_can_be_rescored(tmp_path):
    [caution] = checked(tmp_path, [100] * 14 + [0] * 5 + [100] * 5, 18)
    assert caution.startswith("The feed was down: 0 vehicles")


def test_a_live_feed_must_move_on_and_an_old_extract_need_not():
    def progress(newest_days_ago, first_scored_days_ago):
        now = datetime.now(UTC)
        newest = now.date() - timedelta(newest_days_ago)
        runs = [
            Run("score", started_at=now - timedelta(ago), facts={"newest": str(newest)})
            for ago in (0, first_scored_days_ago)
        ]
        check_progress(runs, newest, Scoring())

    progress(3, 2)
    progress(400, 10)
    with pytest.raises(FeedStopped, match="no trip has arrived since"):
        progress(4, 4)
