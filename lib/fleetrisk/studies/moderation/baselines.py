"""What the latent scores are worth, against the raw columns, exposure alone and the guess."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.stats import t as student

from fleetrisk.config.study.moderation import Moderation
from fleetrisk.evaluate.comparison import Comparison
from fleetrisk.evaluate.loop import Candidate, Experiment, OutOfFold, Predictions
from fleetrisk.models.catalogue import GUESS

LATENT, RAW, EXPOSURE, SHARES = "latent scores", "raw columns", "exposure alone", "class shares"
_AVERAGED = ("macro_precision", "macro_recall", "macro_f1", "weighted_precision", "weighted_recall", "weighted_f1")


class Best(NamedTuple):
    candidate: Candidate
    predictions: Predictions


def best_by_inputs(raw: Experiment, results: OutOfFold, selected: Candidate, study: Moderation) -> dict[str, Best]:
    """The baselines get the same folds, models and search, and a plain logit besides, which is hard to beat."""
    by_model = {own.model: own for own, _ in results.predictions if own.treatment == selected.treatment}
    by_model.setdefault("logit", Candidate("logit", labels=study.labels))
    candidates = [own for model, own in by_model.items() if model != GUESS]
    tried = {RAW: raw.cross_validate(candidates, study.search)}
    if study.exposure:
        data = replace(raw.data, frame=raw.data.frame[study.exposure])
        exposed = Experiment.prepare(data, raw.folds, study.seed, raw.spread)
        tried[EXPOSURE] = exposed.cross_validate(candidates, study.search)
    own = {
        name: next(Best(*pair) for pair in results.predictions if pair[0] == candidate)
        for name, candidate in ((LATENT, selected), (SHARES, Candidate(GUESS)))
    }
    baselines = {
        name: Best(*min(found.predictions, key=lambda pair: results.scorer(pair[1]).losses.mean()))
        for name, found in tried.items()
    }
    return {LATENT: own[LATENT]} | baselines | {SHARES: own[SHARES]}


def inputs_table(best: dict[str, Best], results: OutOfFold, comparison: Comparison) -> pd.DataFrame:
    """`lead` is how much lower the latent scores' log loss is, row by row, with an interval by group."""
    group = np.unique(results.groups, return_inverse=True)[1]
    sizes, latent = np.bincount(group), results.scorer(best[LATENT].predictions).losses
    rows = []
    for name, (candidate, predictions) in best.items():
        scorer = results.scorer(predictions)
        row: dict[str, object] = {"inputs": name, "model": candidate.model, "treatment": candidate.treatment}
        row |= {key: value for key, value in scorer.overall().items() if key in ("log_loss", "auc", "macro_f1")}
        if name == SHARES:
            row |= {f"lead{end}": comparison.selection[f"gain{end}"] for end in ("", "_low", "_high")}
        elif name != LATENT and len(sizes) > 1:
            sums = np.bincount(group, scorer.losses - latent)
            lead = sums.sum() / len(group)
            without_each = (sums.sum() - sums) / (len(group) - sizes)
            margin = student.ppf(0.975, len(sizes) - 1) * np.linalg.norm(without_each - lead)
            row |= {"lead": lead, "lead_low": lead - margin, "lead_high": lead + margin}
        rows.append(row)
    return pd.DataFrame(rows)


def averages_table(results: OutOfFold, levels: list[str]) -> pd.DataFrame:
    """Precision, recall and F1 by each model's own first choice, as the paper has them, and by the labels used."""
    rows = []
    for candidate, used in results.predictions:
        assert used.raw_labels is not None
        for kind, labels in {"own": used.raw_labels, "used": used.labels}.items():
            scores = results.scorer(Predictions(used.probabilities, labels)).overall()
            scores["weighted_recall"] = scores["accuracy"]
            only = levels[labels[0]] if (labels == labels[0]).all() else None
            named = {"model": candidate.model, "treatment": candidate.treatment, "labels": kind, "only_predicts": only}
            rows.append(named | {name: scores[name] for name in _AVERAGED})
    return pd.DataFrame(rows)
