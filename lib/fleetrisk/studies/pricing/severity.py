"""A severity recipe, fitted again on the claims that a fold may learn from."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
import pyarrow as pa

from fleetrisk.config.study import LossLevel
from fleetrisk.evaluate.fitting import fit_candidate
from fleetrisk.evaluate.folds import Fold
from fleetrisk.evaluate.loop import Candidate, Dataset, Experiment
from fleetrisk.evaluate.predictor import Predictor
from fleetrisk.parallel import Map
from fleetrisk.prepare.history import Shrinkage
from fleetrisk.studies import loss_level
from fleetrisk.studies.pricing.forecasts import Backtest
from fleetrisk.studies.sample import draw_sample

_PLACE = "place in the table"


@dataclass(frozen=True)
class SeverityRecipe:
    candidate: Candidate
    features: Sequence[str]
    shrinkage: Shrinkage
    study: LossLevel


@dataclass(frozen=True)
class DatedClaims:
    data: Dataset
    times: np.ndarray
    history: pd.DataFrame
    """With each claim's `vehicle_id`, where it has one."""

    @classmethod
    def of(
        cls, table: pa.Table, study: LossLevel, built: Mapping[str, Any], features: Sequence[str], time: str
    ) -> Self:
        """The study's own rows, with these features whether or not it would use them."""
        history = [name for name in ("trips", "history_days", "vehicle_id") if name in table.column_names]
        # A sample has an order of its own, so each row carries its place along.
        table = table.sort_by([(name, "ascending") for name in (time, *history, study.target)])
        numbered = table.append_column(_PLACE, pa.array(np.arange(len(table))))
        wanted = study.model_copy(update={"features": [*dict.fromkeys(features), _PLACE], "exclude": []})
        data = draw_sample(numbered, wanted, built).explaining
        rows = table.take(data.frame[_PLACE].to_numpy(int))
        return cls(data, rows[time].to_numpy(), pd.DataFrame({name: rows[name].to_numpy() for name in history}))

    def experiment(self, recipe: SeverityRecipe, folds: Sequence[Fold], seed: int, spread: Map) -> Experiment:
        frame = recipe.shrinkage.apply(self.data.frame.assign(**dict(self.history.items())))
        data = replace(self.data, frame=frame[[name for name in recipe.features if name in frame]])
        experiment = Experiment.prepare(data, folds, seed, spread)
        if recipe.candidate.treatment == "wgan":
            loss_level.adopt_wgan(experiment, recipe.study)
        return experiment

    def fits_before(self, recipe: SeverityRecipe, test: Backtest) -> list[Predictor]:
        taught = (test.data.may_teach(fold, self.history["vehicle_id"], self.times) for fold in test.folds)
        folds = [Fold(number, np.flatnonzero(rows), np.arange(0)) for number, rows in enumerate(taught)]
        spread = test.spread
        treated = self.experiment(recipe, folds, recipe.study.seed, spread).treated(recipe.candidate.treatment)
        running = [spread(fit_candidate, [recipe.candidate], fold, recipe.study.seed) for fold in treated]
        return [next(fit) for fit in running]
