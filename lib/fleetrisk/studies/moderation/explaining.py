"""The second stage: SHAP on the selected model, each row explained by the fold that did not learn from it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import logit

from fleetrisk import progress
from fleetrisk.config.study.moderation import Moderation
from fleetrisk.evaluate.explanation import shap_interaction, shap_values, typical_rows
from fleetrisk.evaluate.fitting import fit_candidate
from fleetrisk.evaluate.folds import Fold, seed_for
from fleetrisk.evaluate.latent import Latent
from fleetrisk.evaluate.loop import Candidate, Experiment, OutOfFold, PreparedFold

EXPLAINED_ROWS = 400
"""Get a SHAP value for each column. Every tested row gets one for each interaction."""
_BACKGROUND_ROWS = 16
_SUREST = 1e-4


@dataclass(frozen=True)
class Explanation:
    values: pd.DataFrame
    """In log odds, for some rows, under their places in the data."""
    interactions: pd.DataFrame
    """Likewise, for every tested row."""


class _Job(NamedTuple):
    candidate: Candidate
    fold: Fold
    prepared: PreparedFold
    latent: Latent
    rows: int


def explain(
    experiment: Experiment,
    latents: Sequence[Latent],
    indicators: pd.DataFrame,
    results: OutOfFold,
    selected: Candidate,
    study: Moderation,
) -> Explanation:
    folds = zip(
        results.choices_of(selected), experiment.folds, experiment.treated(selected.treatment), latents, strict=True
    )
    jobs = [
        _Job(choice.candidate, fold, prepared, latent, -(-EXPLAINED_ROWS * len(fold.test) // len(results.target)))
        for choice, fold, prepared, latent in folds
    ]
    with progress.step("Explaining the selected model"):
        values, interactions = zip(*experiment.spread(_explain_fold, jobs, indicators, study), strict=True)
    return Explanation(pd.concat(values).fillna(0), pd.concat(interactions))


def _log_odds(probabilities: np.ndarray) -> np.ndarray:
    """Of the expected severity, which with two levels is the chance of the higher."""
    return logit((probabilities @ np.linspace(0, 1, probabilities.shape[1])).clip(_SUREST, 1 - _SUREST))


def _explain_fold(job: _Job, indicators: pd.DataFrame, study: Moderation) -> tuple[pd.DataFrame, pd.DataFrame]:
    candidate, fold, prepared, latent, count = job
    rng = np.random.default_rng(seed_for(study.seed, fold.number, "shap"))
    predictor = replace(fit_candidate(candidate, prepared, study.seed), latent=latent)

    def of_scores(values: np.ndarray) -> np.ndarray:
        return _log_odds(predictor.probabilities(prepared.encoding.expand(values)))

    def of_indicators(values: np.ndarray) -> np.ndarray:
        return _log_odds(predictor.predict_proba(pd.DataFrame(values, columns=indicators.columns)))

    chosen = np.sort(rng.permutation(len(fold.test))[:count])
    background = typical_rows(prepared.train.inputs.values, _BACKGROUND_ROWS, rng)
    values = shap_values(of_scores, prepared.test.values[chosen], background, rng)

    # Indicators are varied, not scores, so that the interaction columns follow their constructs.
    training = indicators.iloc[fold.train]
    known, scores = training.fillna(training.mean()).to_numpy(), latent.transform(indicators)
    background = typical_rows(known, _BACKGROUND_ROWS, rng)
    interactions = {}
    for source, moderator in study.pairs:
        one, other = (indicators.columns.get_indexer(study.constructs[name]).tolist() for name in (source, moderator))
        pair = scores[[source, moderator]].to_numpy()
        interactions[f"{source}*{moderator}"] = shap_interaction(
            of_indicators, known, background, (one, other), pair[fold.train], pair[fold.test]
        )
    return pd.DataFrame(values, fold.test[chosen], prepared.encoding.features), pd.DataFrame(interactions, fold.test)
