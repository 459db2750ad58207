"""Tells a feed that has stopped from a fleet that is merely quiet, before any score is written."""

from collections.abc import Sequence
from datetime import UTC, date, datetime, timedelta

from fleetrisk.config.pricing import Scoring
from fleetrisk.errors import InputError
from fleetrisk.store import Lake, Run

_WEEKS_BACK = 4
_FEW_VEHICLES = 5
"""So many may well all be parked at once."""
_MOST_COUNTED = 100_000
"""An exact count holds every id. The estimate is within about 1%."""


class FeedStopped(InputError):
    def __init__(self, sign: str) -> None:
        super().__init__(
            f"the feed has stopped: {sign}. The last scores stay as they are. Restore the feed and build again; "
            "if this is expected, raise scoring.feed_days, or set scoring.least_feed_share to 0"
        )


def check_feed(lake: Lake, build: Run, as_of: date, newest: date, rules: Scoring) -> list[str]:
    """`newest` is the day after the last trip. An outage that has since ended gives only a caution."""

    def heard(before: date) -> int:
        days = f"day >= '{before - timedelta(rules.feed_days)}' AND day < '{before}'"
        sql = f"SELECT {{}} FROM vehicle_days WHERE {days} AND kept > 0"

        def count(how: str) -> int:
            return lake.query(sql.format(how), {"vehicle_days": build.versions["vehicle_days"]})[0][0].as_py()

        about = count("approx_distinct(vehicle_id)")
        return about if about > _MOST_COUNTED else count("count(DISTINCT vehicle_id)")

    if not rules.least_feed_share:
        return []
    # Whole weeks back, so that a weekend is held against weekends.
    now, *earlier = (heard(as_of - timedelta(weeks=weeks)) for weeks in range(_WEEKS_BACK + 1))
    usual = max(earlier)

    def is_low(vehicles: int) -> bool:
        return vehicles < rules.least_feed_share * usual and (not vehicles or usual - vehicles >= _FEW_VEHICLES)

    if not now and as_of > newest:
        raise FeedStopped(f"the last trip was on {newest - timedelta(1)}, and the date to score is {as_of}")
    if not is_low(now):
        return []
    sign = (
        f"{now:,} vehicles were heard in the {rules.feed_days} days before {as_of}, against {usual:,} in earlier weeks"
    )
    if as_of >= newest or is_low(heard(newest)):
        raise FeedStopped(sign)
    return [f"The feed was down: {sign}."]


def check_progress(earlier: Sequence[Run], newest: date, rules: Scoring) -> None:
    """A feed that stops altogether also stops the default date, so only the clock can tell.

    Pings that were already old when they were first scored are an extract, and no feed.
    """
    times = [run.started_at for run in earlier if run.facts.get("newest") == str(newest)]
    if not times or not rules.least_feed_share:
        return
    was_live = min(times).date() - newest <= timedelta(rules.stale_days)
    if was_live and datetime.now(UTC) - min(times) > timedelta(rules.feed_days):
        raise FeedStopped(f"no trip has arrived since {min(times):%Y-%m-%d} (`--as-of {newest}` scores that date anew)")
