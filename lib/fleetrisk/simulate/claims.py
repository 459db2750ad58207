"""The insurer's claims file: amounts for each loss level, and the rows that a study must leave out."""

import numpy as np
import pandas as pd

from fleetrisk.config.columns import DAMAGES
from fleetrisk.simulate.clock import Calendar
from fleetrisk.simulate.fleet import Fleet
from fleetrisk.simulate.risk import draw_states

MINOR_BELOW = 1000
MAJOR_ABOVE = 10_000
FILE_COLUMNS = ["claim_id", "vehicle_id", "date", *DAMAGES, "pre_collision_state", "suspicious", "report_date"]
_FLAW_SHARE = 0.01
_MAJOR_TAIL_INDEX = 1.8


def claim_records(
    rng: np.random.Generator, claims: pd.DataFrame, cover: pd.DataFrame, fleet: Fleet, calendar: Calendar
) -> pd.DataFrame:
    """The file's rows beside the truth about them. `flaw` is missing for the claims of the planted models."""
    each = int(np.ceil(_FLAW_SHARE * len(claims)))
    inside = cover[cover.first_day < calendar.days]
    occasions = {
        "suspicious": (inside.vehicle, inside.first_day, np.minimum(inside.last_day + 1, calendar.days)),
        "outside_cover": _uncovered(cover, calendar.days),
    }
    occasions["zero_loss"] = occasions["suspicious"]
    parts = [claims.assign(flaw=None)]
    for flaw, spans in occasions.items():
        vehicle, since, until = np.array(spans)
        if each and len(vehicle):
            at = rng.integers(len(vehicle), size=each)
            part = {"vehicle": vehicle[at], "day": rng.integers(since[at], until[at]), "flaw": flaw}
            parts.append(pd.DataFrame(part | {"pre_collision_state": draw_states(rng, each)}))
    records = pd.concat(parts).sort_values(["day", "vehicle"], kind="stable", ignore_index=True)

    day = records.pop("day").to_numpy()
    damages = _damages(rng, records.loss_level.fillna("general").to_numpy())
    records[list(DAMAGES)] = damages * (records.flaw != "zero_loss").to_numpy()[:, None]
    records["claim_id"] = np.array([f"CL{number + 1:07}" for number in records.index], str)
    records["vehicle_id"] = fleet.ids[records.pop("vehicle")]
    records["date"] = calendar.dates(day)
    records["report_date"] = calendar.dates(np.minimum(day + rng.geometric(0.4, len(day)) - 1, calendar.days - 1))
    records["suspicious"] = records.flaw == "suspicious"
    repeats = records[records.flaw.isna()].sample(each, random_state=rng).assign(flaw="duplicate")
    records = pd.concat([records, repeats]).sort_index(kind="stable", ignore_index=True)
    return records[[*FILE_COLUMNS, *(name for name in records if name not in FILE_COLUMNS)]]


def _uncovered(cover: pd.DataFrame, days: int) -> tuple[pd.Series, pd.Series, pd.Series]:
    """Vehicles that join late or lapse, each with its first day without cover and the day after its last."""
    spans = cover.groupby("vehicle", as_index=False).agg(joins=("first_day", "min"), lapses=("last_day", "max"))
    gaps = spans[(spans.joins > 0) | (spans.lapses < days - 1)]
    late = gaps.joins > 0
    return gaps.vehicle, (gaps.lapses + 1).mask(late, 0), gaps.joins.where(late, days)


def _damages(rng: np.random.Generator, level: np.ndarray) -> np.ndarray:
    count = len(level)
    minor, major = level == "minor", level == "major"
    involved = rng.random((count, len(DAMAGES))) < np.where(major[:, None], [1, 0.7, 0.5], [1, 0.4, 0.1])
    weights = involved * rng.gamma([4, 2, 2], size=involved.shape)
    shares = weights / weights.sum(axis=1, keepdims=True)
    # A general claim needs one damage that is not minor. The margins survive rounding to whole amounts.
    least_general, most_general = (MINOR_BELOW + 5) / shares.max(axis=1), MAJOR_ABOVE - 5
    total = np.select(
        [minor, major],
        [
            rng.uniform(100, (MINOR_BELOW - 5) / shares.max(axis=1)),
            (MAJOR_ABOVE + 5) * (1 + rng.pareto(_MAJOR_TAIL_INDEX, count)),
        ],
        least_general * (most_general / least_general) ** rng.random(count),
    )
    return np.rint(total[:, None] * shares).astype(np.int64)
