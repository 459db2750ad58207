"""What a candidate's predictions rest on: how much worse they get, on unseen rows, when a column is shuffled."""

import numpy as np
import pandas as pd
from scipy.stats import false_discovery_control
from scipy.stats import t as student

from fleetrisk.evaluate.calibration import log_of
from fleetrisk.evaluate.fitting import Candidate, fit_candidate
from fleetrisk.evaluate.folds import seed_for
from fleetrisk.evaluate.journal import Entry
from fleetrisk.evaluate.loop import Experiment, OutOfFold, PreparedFold
from fleetrisk.models.learner import Rows
from fleetrisk.prepare.imputation import source_of

FALSE_DISCOVERY_RATE = 0.05
_MOST_ROWS = 3000
"""Of each fold's test rows."""


def permutation_importance(experiment: Experiment, results: OutOfFold, candidate: Candidate) -> pd.DataFrame:
    """`loss_rise` is in log loss, with its standard error over folds, or over the rows of a single fold.

    A column that a fold left out rises by 0. One `stands_out` if its rise passes a test that allows for the others.
    """
    data = experiment.data
    weights = np.ones(len(data.target)) if data.weights is None else data.weights
    asked = [
        (choice.candidate, data.target[fold.test].tolist(), weights[fold.test].tolist())
        for choice, fold in zip(results.choices_of(candidate), experiment.folds, strict=True)
    ]
    jobs = list(zip(asked, experiment.treated(candidate.treatment), strict=True))
    entries = experiment.run("Measuring importance", _shuffle_columns, jobs)
    entries = [entry for entry in entries if "failure" not in entry]
    rises = pd.DataFrame([entry["rises"] for entry in entries]).fillna(0)
    errors, degrees = (pd.Series(entries[0]["errors"]), np.inf) if len(entries) == 1 else (rises.sem(), len(rises) - 1)
    table = pd.DataFrame({"loss_rise": rises.mean(), "std_error": errors, "folds": len(rises)})
    p_values = student.sf((table["loss_rise"] / errors).fillna(0).to_numpy(float), degrees)
    table["stands_out"] = false_discovery_control(p_values) < FALSE_DISCOVERY_RATE
    table = table.rename_axis("feature").reset_index()
    return table.sort_values("loss_rise", ascending=False, kind="stable", ignore_index=True)


def _shuffle_columns(job: tuple[Candidate, list[int], list[float]], fold: PreparedFold, seed: int) -> Entry:
    predictor = fit_candidate(job[0], fold, seed)
    seed = seed_for(seed, fold.number, "permutation")
    test = Rows(fold.test, np.array(job[1]), fold.train.n_levels, np.array(job[2])).at_most(_MOST_ROWS, seed)
    assert test.weights is not None
    share, rng = test.weights / test.weights.sum(), np.random.default_rng(seed)
    order = rng.permutation(len(test)) if np.ptp(share) == 0 else rng.choice(len(test), len(test), p=share)

    def losses(values: np.ndarray) -> np.ndarray:
        return -log_of(predictor.probabilities(fold.encoding.expand(values))[np.arange(len(test)), test.target])

    intact = losses(test.inputs.values)
    sources = np.array([source_of(name) for name in fold.encoding.features])
    rises, errors = {}, {}
    for source in dict.fromkeys(sources.tolist()):
        rise = losses(np.where(sources == source, test.inputs.values[order], test.inputs.values)) - intact
        rises[source] = float(share @ rise)
        errors[source] = float(np.linalg.norm(share * (rise - rises[source])))
    return {"rises": rises, "errors": errors}
