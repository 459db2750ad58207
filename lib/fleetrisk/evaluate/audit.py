"""The leak audit: columns that give the target away, and the score that balancing before splitting would claim."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
from sklearn.tree import DecisionTreeClassifier

from fleetrisk.evaluate.fitting import Candidate, Predictions
from fleetrisk.evaluate.folds import seed_for, stratified_parts
from fleetrisk.evaluate.journal import Entry
from fleetrisk.evaluate.loop import Dataset, Experiment, OutOfFold, PreparedFold
from fleetrisk.evaluate.metrics import Scorer
from fleetrisk.models.catalogue import GUESS, fit_learner
from fleetrisk.parallel import Map, serial_map
from fleetrisk.prepare.encoding import as_numbers

LEAK_SHARE = 0.7
"""Of a level's uncertainty. A flag that is right 95 times in 100 about an even chance removes this much."""
AUDITED_FOLDS = 3
"""The optimistic protocol splits as the study does, but tests this many of its folds."""
AUDITED_ROWS = 20_000
"""It balances a sample of a larger table."""
_FEWEST_OF_A_LEVEL = 50
AUDITED_SCORES = ("accuracy", "g_mean", "macro_f1", "auc")
_PARTS = 3
_MOST_ROWS = 50_000
"""Of each level's own rows, and of the others, from which a number's cuts are found."""


def leaking_features(data: Dataset, seed: int, spread: Map = serial_map) -> pd.DataFrame:
    """For each feature, the level that it tells most about by itself, and the `share` of its log loss that it removes.

    The share is out of fold, so that an identifier earns nothing. Being missing counts as a value.
    """
    part = stratified_parts(data.target, data.groups, _PARTS, seed_for(seed, "leaks"))
    shares = np.array(list(spread(_told_by, list(data.frame), data, part)))
    table = pd.DataFrame(
        {
            "feature": list(data.frame),
            "level": np.array(data.levels)[shares.argmax(axis=1)],
            "share": shares.max(axis=1),
        }
    )
    table["leaks"] = table["share"] >= LEAK_SHARE
    return table.sort_values("share", ascending=False, kind="stable", ignore_index=True)


def _told_by(feature: str, data: Dataset, part: np.ndarray) -> list[float]:
    column, shares = data.frame[feature], []
    numbers = as_numbers(column) if pd.api.types.is_numeric_dtype(column) else None
    codes = pd.factorize(column)[0] + 1
    for level in range(len(data.levels)):
        is_level, losses = data.target == level, np.zeros(2)
        for test in (part == k for k in np.unique(part)):
            bins = codes if numbers is None else _cut(numbers, is_level, ~test)
            hits, rows = (np.bincount(bins[~test], w, bins.max() + 1) for w in (is_level[~test], None))
            prior = (hits.sum() + 0.5) / (rows.sum() + 1)
            for place, chance in enumerate((((hits + prior) / (rows + 1))[bins[test]], prior)):
                losses[place] -= np.log(np.where(is_level[test], chance, 1 - chance)).sum()
        shares.append(max(0.0, 1 - losses[0] / losses[1]))
    return shares


def _cut(numbers: np.ndarray, is_level: np.ndarray, train: np.ndarray) -> np.ndarray:
    """A few ranges, cut where the level begins or ends, however rare it is. Range 0 is the missing."""
    known = ~np.isnan(numbers)
    sides = [np.flatnonzero(train & known & (is_level == side)) for side in (False, True)]
    rows = np.concatenate([side[:: len(side) // _MOST_ROWS + 1] for side in sides])
    if not len(rows):
        return known.astype(int)
    # Ranks, because the tree works in single precision.
    ranks = np.searchsorted(np.unique(numbers[rows]), numbers)[:, None]
    tree = DecisionTreeClassifier(criterion="entropy", max_leaf_nodes=5, min_impurity_decrease=1e-9, random_state=0)
    return np.where(known, tree.fit(ranks[rows], is_level[rows]).apply(ranks) + 1, 0)


def balance_first(experiment: Experiment, results: OutOfFold, folds: int, treatment: str = "smote") -> pd.DataFrame:
    """Each model's honest scores, beside those from balancing all rows and splitting afterwards.

    Both sides label by the model's own first choice, as the papers do. Nothing is ever selected by this.
    """
    honest: dict[str, tuple[Candidate, Predictions]] = {}
    for candidate, predictions in sorted(results.predictions, key=lambda pair: pair[0].treatment != treatment):
        if candidate.model != GUESS:
            honest.setdefault(candidate.model, (candidate, predictions))
    # Another sampler's rows are too dear to make twice, and the final fit needs those of the whole table.
    [mixed] = (_unsplit(experiment) if treatment == "smote" else experiment.on_all_rows).treated(treatment)
    settled = [replace(own, settings=results.choices_of(own)[0].settings) for own, _ in honest.values()]
    claimed = optimistic_scores(experiment, [(candidate, mixed) for candidate in settled], folds)

    rows = []
    for (candidate, predictions), optimistic in zip(honest.values(), claimed, strict=True):
        if optimistic:
            scores = side_by_side(results.scorer(predictions.by_first_choice()).overall(), optimistic, AUDITED_SCORES)
            rows.append({"model": candidate.model, "treatment": candidate.treatment} | scores)
    return pd.DataFrame(rows)


def side_by_side(honest: dict[str, float], optimistic: dict[str, float], names: Sequence[str]) -> dict[str, float]:
    sides = {"honest": honest, "optimistic": optimistic}
    return {f"{side}_{name}": scores[name] for name in names for side, scores in sides.items()}


def optimistic_scores(
    experiment: Experiment, trials: Sequence[tuple[Candidate, PreparedFold]], folds: int
) -> list[dict[str, float] | None]:
    """Each candidate's scores when its fold's rows, synthetic ones too, are split at random. None where it fails."""
    tested = range(min(folds, AUDITED_FOLDS))
    jobs = [((candidate, part, folds), mixed) for candidate, mixed in trials for part in tested]
    entries = iter(experiment.run("Auditing the balance-first protocol", _test_on_mixed_rows, jobs))
    by_trial = ([next(entries) for _ in tested] for _ in trials)
    return [None if any("failure" in entry for entry in own) else _scores(own) for own in by_trial]


def _unsplit(experiment: Experiment) -> Experiment:
    data = experiment.data
    if len(data.target) <= AUDITED_ROWS:
        return experiment.on_all_rows
    rng = np.random.default_rng(experiment.seed)
    quotas = np.maximum(data.counts * AUDITED_ROWS // len(data.target), _FEWEST_OF_A_LEVEL)
    drawn = [rng.permutation(np.flatnonzero(data.target == level))[:quota] for level, quota in enumerate(quotas)]
    fold = replace(data.everything, train=np.sort(np.concatenate(drawn)))
    return Experiment.prepare(data, [fold], experiment.seed, experiment.spread, experiment.preparation)


def _test_on_mixed_rows(job: tuple[Candidate, int, int], fold: PreparedFold, seed: int) -> Entry:
    (candidate, part, parts), rows = job, fold.whole.at_most(3 * AUDITED_ROWS, seed)
    # Balanced rows need no stratifying, and synthetic ones belong to no group.
    test = np.random.default_rng(seed).permutation(len(rows)) % parts == part
    learner = fit_learner(candidate.model, rows[~test], candidate.settings, seed_for(seed, "audit", part))
    weights = np.ones(test.sum()) if rows.weights is None else rows.weights[test]
    return {"probabilities": learner.predict_proba(rows.inputs[test]), "target": rows.target[test], "weights": weights}


def _scores(entries: Sequence[Entry]) -> dict[str, float]:
    probabilities, target, weights = (
        np.concatenate([entry[name] for entry in entries]) for name in ("probabilities", "target", "weights")
    )
    fold = np.repeat(np.arange(len(entries)), [len(entry["target"]) for entry in entries])
    return Scorer(Predictions(probabilities, probabilities.argmax(axis=1)), target, fold, weights).overall()
