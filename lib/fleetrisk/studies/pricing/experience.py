"""Vehicle-months with their exposure and claims, over the days for which the claims are complete."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from typing import Self

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from fleetrisk.config.columns import LOSS_LEVELS
from fleetrisk.config.pricing import Scoring
from fleetrisk.errors import InputError
from fleetrisk.evaluate.folds import Fold
from fleetrisk.prepare.encoding import as_categories
from fleetrisk.prepare.history import status_codes

DAYS_A_YEAR = 365.25
LEAST_CLAIMS = 30
"""To learn from, and again to test on."""
VEHICLE_PARTS = 3
TOO_EARLY, UNCOVERED = "before the first month with exposure", "no exposure within a month of them"


class NoPricing(InputError):
    """The fleet lacks what a model of frequency needs. Severity can still be trained and scored."""


def typed(table: pa.Table, categorical: Sequence[str]) -> pd.DataFrame:
    frame = table.to_pandas(date_as_object=False)
    codes = [field.name for field in table.schema if field.type == pa.string() or field.name in categorical]
    return frame.assign(**{name: as_categories(frame[name]) for name in codes})


@dataclass(frozen=True)
class Experience:
    frame: pd.DataFrame
    """A row for each vehicle-month, in order of month and vehicle."""
    exposure: np.ndarray
    scorable: np.ndarray
    """Where scoring would have given a number. The other rows count as having no history."""
    claims: pd.DataFrame
    """Every paid and mature claim: its `vehicle_id`, `date`, `incurred`, `level`, and `row` in the frame, or -1."""
    steps: dict[str, int]

    @classmethod
    def of(
        cls,
        months: pd.DataFrame,
        claims: pa.Table,
        last_mature: date,
        features: Sequence[str],
        rules: Scoring,
        max_missing_share: float,
    ) -> Self:
        first = np.datetime64(rules.claims_from or pc.min(claims["date"]).as_py())
        days = _days_between(months, first, np.datetime64(last_mature))
        order = np.lexsort((months["vehicle_id"].cat.codes, months["month"]))
        order = order[(days > 0)[order] & months["in_filter"].to_numpy()[order]]
        if not len(order):
            raise NoPricing(
                f"no cover falls both in the months of the pings and between {first} and {last_mature}, the last day "
                "whose claims are mature (see `immature_days` and `valued_on` in sources.claims)"
            )
        frame = months.iloc[order].reset_index(drop=True)
        known = [name for name in features if frame[name].nunique() > 1]
        scorable = status_codes(frame, known, rules, max_missing_share) == 0
        frame.loc[~scorable, ["trips", "history_days"]] = 0

        table = claims.select(["claim_id", "vehicle_id", "date", "incurred", "loss_level", "exclusion"])
        listed = table.sort_by("claim_id").to_pandas(date_as_object=False)
        listed["row"] = np.where(listed["date"] < first, -1, _rows_of(listed, frame))
        steps = {"in claim_features": len(listed)}
        for step, gone in {
            "other peril": listed["exclusion"] == "other peril",
            "immature": listed["date"] > np.datetime64(last_mature),
            "no compensable loss": listed["loss_level"].isna(),
            "outside the vehicle filter": _outside_filter(listed, months) & (listed["row"] < 0),
        }.items():
            steps[f"left out: {step}"] = int(gone[listed.index].sum())
            listed = listed[~gone[listed.index]]
        paid = listed[["vehicle_id", "date", "incurred", "row"]].assign(
            level=pd.Index(LOSS_LEVELS).get_indexer(listed["loss_level"])
        )
        early = paid["date"] < max(first, frame["month"].to_numpy()[0])
        for months_away in -1, 1:  # a claim that was paid just outside cover was a risk of that cover
            if (beside := ~early & (paid["row"] < 0)).any():
                paid.loc[beside, "row"] = _rows_of(paid[beside], frame, months_away)
        placed = int((paid["row"] >= 0).sum())
        steps |= {"count toward cost": len(paid), TOO_EARLY: int(early.sum())}
        steps[UNCOVERED] = len(paid) - placed - steps[TOO_EARLY]
        steps = {step: count for step, count in steps.items() if count} | {"count toward frequency": placed}
        return cls(frame, days[order] / DAYS_A_YEAR, scorable, paid, steps)

    @property
    def placed(self) -> pd.DataFrame:
        return self.claims[self.claims["row"] >= 0]

    @property
    def vehicles(self) -> np.ndarray:
        return self.frame["vehicle_id"].cat.codes.to_numpy()

    @property
    def counts(self) -> np.ndarray:
        return self.per_row(np.ones(len(self.placed)))

    def per_row(self, amounts: np.ndarray) -> np.ndarray:
        """Sums of an amount for each `placed` claim."""
        return np.bincount(self.placed["row"], amounts, len(self.frame))

    def may_teach(self, fold: Fold, vehicles: pd.Series, dates: np.ndarray) -> np.ndarray:
        """Which of these claims the fold may learn from: earlier ones, of vehicles that it does not test."""
        tested = vehicles.isin(self.frame["vehicle_id"].iloc[fold.test].unique()).to_numpy()
        return ~tested & (dates < self.frame["month"].to_numpy()[fold.test[0]])

    def claims_before(self, fold: Fold) -> pd.DataFrame:
        return self.claims[self.may_teach(fold, self.claims["vehicle_id"], self.claims["date"].to_numpy())]

    def forward_folds(self, at_most: int, seed: int = 0) -> list[Fold]:
        """The later half of the months in periods, and the vehicles in parts, with a fold for each pair.

        It learns from the earlier months of other vehicles, or a model could score by recognising those that claimed.
        """
        month = np.unique(self.frame["month"], return_inverse=True)[1]
        claims = np.bincount(month, self.counts * self.scorable)
        scored, before = np.unique(month[self.scorable]), claims.cumsum() - claims
        possible = scored[(before[scored] >= LEAST_CLAIMS) & (claims.sum() - before[scored] >= LEAST_CLAIMS)]
        if not len(possible):
            raise NoPricing(
                f"it takes {LEAST_CLAIMS} mature claims to learn from and {LEAST_CLAIMS} in later months to test on, "
                f"each in a calendar month that the vehicle began with driving on record. There are "
                f"{claims.sum():,.0f} in {len(scored)} such month{'s' * (len(scored) != 1)}: supply a longer history"
            )
        first = np.clip(scored[len(scored) // 2], possible[0], possible[-1])
        tested = scored[scored >= first]
        vehicles, counts, folds = self.vehicles, self.counts, list[Fold]()
        part = (np.random.default_rng(seed).permutation(vehicles.max() + 1) % VEHICLE_PARTS)[vehicles]
        for period in np.array_split(tested, min(at_most, len(tested))):
            due = np.isin(month, period) & self.scorable
            for own in np.unique(part[due]):
                test = due & (part == own)
                train = (month < period[0]) & ~np.isin(vehicles, vehicles[test])
                folds.append(Fold(len(folds), np.flatnonzero(train), np.flatnonzero(test)))
        if not all(counts[fold.train].any() for fold in folds):
            raise NoPricing("too few vehicles have claims to learn from some and test on others: supply a larger fleet")
        return folds


def _rows_of(claims: pd.DataFrame, months: pd.DataFrame, months_away: int = 0) -> np.ndarray:
    """Each claim's vehicle-month, or -1."""
    places = pd.MultiIndex.from_arrays([months["vehicle_id"].astype(object), _months(months["month"])])
    return places.get_indexer(pd.MultiIndex.from_arrays([claims["vehicle_id"], _months(claims["date"]) + months_away]))


def _outside_filter(claims: pd.DataFrame, months: pd.DataFrame) -> pd.Series:
    """`exclusion` holds only the first reason, so where an earlier one hides the filter's, the months tell."""
    outside, inside = claims["exclusion"] == "outside the vehicle filter", months["in_filter"]
    if inside.all():
        return outside
    never_inside = ~claims["vehicle_id"].isin(months["vehicle_id"][inside].unique())
    hidden = claims["exclusion"].isin(["suspicious", "outside cover"])
    return outside | (hidden & (never_inside | (_rows_of(claims, months[~inside]) >= 0)))


def _months(days: pd.Series) -> np.ndarray:
    return days.to_numpy().astype("datetime64[M]").astype(int)


def _days_between(months: pd.DataFrame, first: np.datetime64, last: np.datetime64) -> np.ndarray:
    """Of each row's covered days. `cover_mask` has a bit for each day of the month, from the lowest."""
    start = months["month"].to_numpy().astype("datetime64[D]")
    since, until = ((day - start).astype(int).clip(0, 31) for day in (first, last + np.timedelta64(1, "D")))
    return np.bitwise_count(months["cover_mask"].to_numpy() & ((1 << until) - 1) & -(1 << since))
