"""What a candidate's predictions rest on: how much worse they get, on unseen rows, when a column is shuffled."""

import numpy as np
import pandas as pd

from fleetrisk.evaluate.fitting import Candidate, fit_candidate
from fleetrisk.evaluate.folds import seed_for
from fleetrisk.evaluate.journal import Entry
from fleetrisk.evaluate.loop import Experiment, OutOfFold, PreparedFold
from fleetrisk.models.learner import Rows
from fleetrisk.prepare.imputation import source_of

_MOST_ROWS = 3000
"""Of each fold's test rows."""


def permutation_importance(experiment: Experiment, results: OutOfFold, candidate: Candidate) -> pd.DataFrame:
    """`loss_rise` is in log loss, with its standard error over folds. A column that a fold left out rises by 0."""
    data = experiment.data
    weights = np.ones(len(data.target)) if data.weights is None else data.weights
    asked = [
        (choice.candidate, data.target[fold.test].tolist(), weights[fold.test].tolist())
        for choice, fold in zip(results.choices_of(candidate), experiment.folds, strict=True)
    ]
    jobs = list(zip(asked, experiment.treated(candidate.treatment), strict=True))
    entries = experiment.run("Measuring importance", _shuffle_columns, jobs)
    rises = pd.DataFrame([entry["rises"] for entry in entries if "failure" not in entry]).fillna(0)
    table = pd.DataFrame({"loss_rise": rises.mean(), "std_error": rises.sem(), "folds": len(rises)})
    table = table.rename_axis("feature").reset_index()
    return table.sort_values("loss_rise", ascending=False, kind="stable", ignore_index=True)


def _shuffle_columns(job: tuple[Candidate, list[int], list[float]], fold: PreparedFold, seed: int) -> Entry:
    predictor = fit_candidate(job[0], fold, seed)
    seed = seed_for(seed, fold.number, "permutation")
    test = Rows(fold.test, np.array(job[1]), fold.train.n_levels, np.array(job[2])).at_most(_MOST_ROWS, seed)
    intact, order = test.loss(predictor.probabilities(test.inputs)), np.random.default_rng(seed).permutation(len(test))
    sources = np.array([source_of(name) for name in fold.encoding.features])
    rises = {}
    for source in dict.fromkeys(sources.tolist()):
        values = np.where(sources == source, test.inputs.values[order], test.inputs.values)
        rises[source] = test.loss(predictor.probabilities(fold.encoding.expand(values))) - intact
    return {"rises": rises}
