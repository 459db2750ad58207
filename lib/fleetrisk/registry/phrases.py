"""Reasons in words. Few of a fleet's phrases differ, so each is worded once."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from fleetrisk.prepare.encoding import as_categories, as_numbers
from fleetrisk.prepare.history import KM_PER_DAY
from fleetrisk.registry.profile import Distribution
from fleetrisk.telematics.catalogue import CONDITIONS, MEASURES, ratio_name

NOTHING_STANDS_OUT = "Close to the fleet's average"
_RATIOS = {ratio_name(condition, measure): (condition, measure) for condition in CONDITIONS for measure in MEASURES}
_WHOLES = {"mileage": "kilometres", "duration": "driving time", "count": "trips"}
_SUBJECTS = {
    "empty": "Running empty",
    "loaded": "Running part loaded",
    "full_load": "Running fully loaded",
    "short_distance": "Short trips",
    "medium_distance": "Medium trips",
    "long_distance": "Long trips",
    "inter_province": "Trips between provinces",
    "inter_city": "Trips between cities",
    "inter_county": "Trips between counties",
    "intra_county": "Trips within a county",
    "late_night": "Late-night driving",
    "morning": "Morning driving",
    "daytime": "Daytime driving",
    "dusk": "Driving at dusk",
    "early_night": "Evening driving",
    "fatigue": "Driving without rest",
    "overload": "Overloading",
    "ncd": "No-claims factor",
    KM_PER_DAY: "Kilometres a day",
}


def topic_of(feature: str) -> str:
    """A condition's three ratios tell one story."""
    return _RATIOS.get(feature, (feature,))[0]


def _figure(value: float, is_share: bool) -> str:
    if is_share:
        return f"{value:.0%}" if value >= 0.0995 or value == 0 else f"{value:.1%}"
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


class Phrases:
    def __init__(self, profile: Sequence[Distribution]) -> None:
        self._profile = profile
        self._digits = np.array([2 if f.name in _RATIOS else 3 if f.categories is None else 7 for f in profile])
        self._categories = pd.Index([], dtype=object)
        """Those met so far, of any feature."""
        self._phrase = lru_cache(100_000)(self._word)

    def _word(self, place: int, value: float | None) -> str:
        feature = self._profile[place]
        topic, measure = _RATIOS.get(feature.name, (feature.name, None))
        subject = _SUBJECTS.get(topic, topic.replace("_", " ").capitalize())
        if value is None:
            return f"{subject} unknown"
        if feature.categories is not None:
            return f"{subject} {self._categories[int(value)]}"
        own = _figure(value, bool(measure)) + (f" of {_WHOLES[measure]}" if measure else "")
        usual = "" if feature.mean is None else f" against the fleet's {_figure(feature.mean, bool(measure))}"
        return f"{subject}, {own}{usual}"

    def _values(self, feature: Distribution, column: pd.Series) -> np.ndarray:
        if feature.categories is None:
            return as_numbers(column)
        own = as_categories(column)
        self._categories = self._categories.append(own.categories.difference(self._categories))
        return np.append(self._categories.get_indexer(own.categories), np.nan)[own.codes]

    def __call__(self, frame: pd.DataFrame, places: np.ndarray, factors: np.ndarray) -> pa.Array:
        """By reason, the largest first, and row: the feature's place, and what it multiplies the score by."""
        columns = np.array([self._values(feature, frame[feature.name]) for feature in self._profile])
        values = columns[places, np.arange(len(frame))]
        with np.errstate(divide="ignore", invalid="ignore"):
            step = 10.0 ** (np.floor(np.log10(np.abs(values))) + 1 - self._digits[places])
            rounded = np.where(values == 0, 0, np.round(values / step) * step).astype(np.float32)
        codes, distinct = pd.factorize((places.astype(np.int64) << 32 | rounded.view(np.uint32)).ravel())
        pairs = zip((distinct >> 32).tolist(), distinct.astype(np.uint32).view(np.float32).tolist(), strict=True)
        phrases = [self._phrase(place, value if value == value else None) for place, value in pairs]
        percents = np.round(100 * (factors - 1)).astype(np.int64)
        sizes, amounts = pd.factorize(percents.ravel())
        # The empty phrase stands for a reason that is too small to give.
        subjects = pa.array([*phrases, ""]).take(np.where(percents.ravel(), codes, len(phrases)))
        effects = pa.array([f": {amount:+,}%; " if amount else "" for amount in amounts.tolist()]).take(sizes)
        rows = places.shape[1]
        pieces = [column.slice(slot * rows, rows) for slot in range(len(places)) for column in (subjects, effects)]
        text = pc.ascii_rtrim(pc.binary_join_element_wise(*pieces, ""), "; ")
        return pc.if_else(percents.any(axis=0), text, NOTHING_STANDS_OUT)
