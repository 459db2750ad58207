"""From a frame of vehicles' features to their statuses, scores and reasons. It knows no engine."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from threadpoolctl import ThreadpoolController

from fleetrisk.config.pricing import Scoring
from fleetrisk.models.frequency.model import LOG_KM
from fleetrisk.prepare.encoding import Encoding
from fleetrisk.prepare.history import KM_PER_DAY, STATUSES, Shrinkage, status_codes
from fleetrisk.registry.bundle import Bundle
from fleetrisk.registry.fleet import FleetParts, Pricing
from fleetrisk.registry.parts import chances_of, frequency_parts, severity_parts
from fleetrisk.registry.phrases import Phrases, topic_of
from fleetrisk.registry.profile import Distribution

REASONS = 3
_ROWS_AT_ONCE = 10_000


def for_a_fleet(bundle: Bundle, shrinkage: Shrinkage, pricing: Pricing | None, usual: pd.DataFrame) -> Bundle:
    """`usual` has the `vehicle_id`, history and features of the fleet in training."""
    features = dict.fromkeys([*bundle.severity.features, *(pricing.frequency.features if pricing else [])])
    profile = [Distribution.fit(usual[name]) for name in features]
    fleet = FleetParts(shrinkage, pricing, profile, usual["vehicle_id"].nunique(), {})
    parts = _Explainer(bundle, fleet).parts(usual)
    typical = {name: own[:, :-1].mean(axis=2).round(12).tolist() for name, own in parts.items()}
    return replace(bundle, fleet=replace(fleet, typical=typical))


class Scorer:
    def __init__(self, bundle: Bundle, rules: Scoring, max_missing_share: float) -> None:
        self._bundle, self._rules, self._max_missing_share = bundle, rules, max_missing_share
        self._explainer = _Explainer(bundle, bundle.fleet) if bundle.fleet else None
        self._threads = ThreadpoolController()
        refusals = {
            "no_driving": "No trip in the window",
            "outside_filter": "Outside the vehicle filter",
            "stale": f"No trip in the last {rules.stale_days} days",
            "too_little_driving": f"Fewer than {rules.least_trips} trips",
            "missing_features": "Too many features are missing",
        }
        self._refusals = pa.array(map(refusals.get, STATUSES))

    def __call__(self, frame: pd.DataFrame) -> pa.Table:
        """`frame` has the bundle's `fleet_features`, `trips`, `history_days`, `idle_days` and `in_filter`."""
        with self._threads.limit(limits=1):
            starts = range(0, len(frame), _ROWS_AT_ONCE)
            return pa.concat_tables(self._score(frame.iloc[at : at + _ROWS_AT_ONCE]) for at in starts)

    def _score(self, frame: pd.DataFrame) -> pa.Table:
        bundle, unknown = self._bundle, np.full(len(frame), np.nan)
        status = status_codes(frame, bundle.fleet_features, self._rules, self._max_missing_share)
        if self._explainer and bundle.fleet:
            chances, rates, reasons = self._explainer.explain(frame)
            shares = bundle.fleet.shrinkage.own_shares(frame).get("trips", np.ones(len(frame)))
        else:  # stored in the first format, which holds severity alone
            chances, rates, reasons, shares = bundle.predict_proba(frame), None, pa.nulls(len(frame), "string"), unknown
        pricing = bundle.fleet.pricing if bundle.fleet else None
        numbers = {f"p_{level}": chances[:, place] for place, level in enumerate(bundle.levels)} | {
            "claim_rate": unknown if rates is None else rates,
            # Not a matrix product, whose rounding depends on a row's place, and so would break ties.
            "expected_loss": rates * (chances * pricing.costs.means).sum(axis=1) if pricing else unknown,
            "credibility": shares,
        }
        columns = {name: pa.array(values, mask=(status > 0) | np.isnan(values)) for name, values in numbers.items()}
        columns["status"] = pa.array(STATUSES).take(status)
        columns["reasons"] = pc.if_else(status > 0, self._refusals.take(status), reasons)
        return pa.table(columns)


class _Explainer:
    """Parts have one more place than there are features, for what is no reason; it pads small topics too."""

    def __init__(self, bundle: Bundle, fleet: FleetParts) -> None:
        self._severity, self._fleet, self._phrases = bundle.severity, fleet, Phrases(fleet.profile)
        names = [feature.name for feature in fleet.profile]

        def places(encoding: Encoding) -> np.ndarray:
            own = [KM_PER_DAY if name == LOG_KM else name for name in encoding.features]
            return np.array([names.index(name) if name in names else len(names) for name in own], int)

        self._parts = {"severity": severity_parts(bundle.severity, places(bundle.severity.encoding), len(names) + 1)}
        # Without a price, the score is the chance of the worst level.
        self._costs = fleet.pricing.costs.means if fleet.pricing else np.eye(len(bundle.levels))[-1]
        if fleet.pricing:
            frequency = fleet.pricing.frequency
            self._parts["frequency"] = frequency_parts(frequency, places(frequency.encoding), len(names) + 1)
        topics: dict[str, list[int]] = {}
        for place, name in enumerate(names):
            topics.setdefault(topic_of(name), []).append(place)
        width = max(map(len, topics.values()))
        self._members = np.array([own + [len(names)] * (width - len(own)) for own in topics.values()]).T

    def parts(self, frame: pd.DataFrame) -> dict[str, np.ndarray]:
        inputs = {"severity": self._severity.encoding.transform(self._fleet.shrinkage.apply(frame))}
        if self._fleet.pricing:
            inputs["frequency"] = self._fleet.pricing.frequency.inputs(frame)
        return {name: parts(inputs[name]) for name, parts in self._parts.items()}

    def explain(self, frame: pd.DataFrame) -> tuple[np.ndarray, np.ndarray | None, pa.Array]:
        """The chances, the claim rates and the reasons."""
        parts = self.parts(frame)
        raw = {name: self._parts[name].base[:, None] + own.sum(axis=1) for name, own in parts.items()}
        for name, own in parts.items():
            own[:, :-1] -= np.array(self._fleet.typical[name])[:, :, None]
            own[:, -1] = 0
        chances = chances_of(self._severity, raw["severity"])

        # Topics are picked by their effect to first order, which is then worked out in full.
        effects = np.tensordot(self._cost_gradient(), parts["severity"], 1)
        if "frequency" in parts:
            effects += parts["frequency"][0]
        sizes, rows = np.abs(sum(effects[own] for own in self._members)).T.copy(), np.arange(len(frame))
        leaders, factors = [], []
        for _ in range(min(REASONS, sizes.shape[1])):
            topic = sizes.argmax(axis=1)
            sizes[rows, topic], members = -1, self._members[:, topic]
            taken = {name: own[:, members, rows].sum(axis=1) for name, own in parts.items()}
            without = chances_of(self._severity, raw["severity"] - taken["severity"])
            factor = chances @ self._costs / (without @ self._costs) * np.exp(taken.get("frequency", [0])[0])
            aligned = np.where(members < len(effects) - 1, effects[members, rows] * np.sign(factor - 1), -np.inf)
            leaders.append(members[aligned.argmax(axis=0), rows])
            factors.append(factor)
        order = np.argsort(-np.abs(np.log(factors)), axis=0, kind="stable")
        places, largest = (np.take_along_axis(np.array(each), order, axis=0) for each in (leaders, factors))
        rates = np.exp(raw["frequency"][0]) if "frequency" in raw else None
        return chances, rates, self._phrases(frame, places, largest)

    def _cost_gradient(self) -> np.ndarray:
        """Of a claim's log cost, by each raw score, at the fleet's average."""
        usual = self._parts["severity"].base + np.sum(self._fleet.typical["severity"], axis=1)
        nudged = usual[:, None] + 1e-4 * np.eye(len(usual), len(usual) + 1)
        costs = np.log(chances_of(self._severity, nudged) @ self._costs)
        return (costs[:-1] - costs[-1]) / 1e-4
