"""How many WGAN rows help. One generator for each fold and level serves every size, and LightGBM judges them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from fleetrisk.config.study import LossLevel
from fleetrisk.errors import FleetriskError
from fleetrisk.evaluate.audit import AUDITED_ROWS, optimistic_scores
from fleetrisk.evaluate.fitting import Candidate, Predictions, run_test, run_trial
from fleetrisk.evaluate.generators import Generated, generate
from fleetrisk.evaluate.journal import Entry
from fleetrisk.evaluate.loop import Experiment, OutOfFold, PreparedFold
from fleetrisk.evaluate.treatments import Treatment, rows_wanted, treat

JUDGE = Candidate("lightgbm", "wgan")
SIZES = (0.75, 1.0, 1.25, 1.5, 2.0)
"""Rows at each level, in multiples of the commonest level's."""
_PAPER_ROUNDS = 100
"""LightGBM's own default. The optimistic protocol has no hold-out to stop on."""


def sizes_of(study: LossLevel, rows: int) -> list[float]:
    """A large table's commonest level has no need of synthetic rows."""
    return sorted(set(study.sweep or [size for size in SIZES if size <= 1 or rows <= AUDITED_ROWS]))


@dataclass(frozen=True)
class _Sweep:
    generated: Generated
    sizes: list[float]
    filled: list[list[PreparedFold]]
    """By size and fold, like `entries`, which are LightGBM's."""
    entries: list[list[Entry]]

    @property
    def best(self) -> np.ndarray:
        """For each fold, the place of the size that does best on its own hold-out."""
        return np.argmin([[entry["loss"] for entry in own] for own in self.entries], axis=0)

    @property
    def chosen(self) -> list[PreparedFold]:
        return [self.filled[size][fold] for fold, size in enumerate(self.best)]


def _sweep(experiment: Experiment, study: LossLevel) -> _Sweep:
    folds, sizes = experiment.prepared, sizes_of(study, len(experiment.data.target))
    generated = generate(experiment, study.wgan, [rows_wanted(fold, sizes[-1]) for fold in folds])
    running = [
        experiment.spread(treat, [(Treatment("wgan", fill=size), rows, None) for size in sizes], fold)
        for fold, rows in zip(folds, generated.rows, strict=True)
    ]
    filled = [[next(own) for own in running] for _ in sizes]
    entries = iter(_judged(experiment, JUDGE, [fold for own in filled for fold in own]))
    return _Sweep(generated, sizes, filled, [[next(entries) for _ in folds] for _ in sizes])


def _judged(experiment: Experiment, judge: Candidate, folds: Sequence[PreparedFold]) -> list[Entry]:
    """A fold without test rows needs its hold-out's loss alone."""
    tested = iter(experiment.run("Trying sample sizes", run_test, [(judge, fold) for fold in folds if len(fold.test)]))
    untested = [(judge, fold) for fold in folds if not len(fold.test)]
    tried = iter(experiment.run("Trying sample sizes on all rows", run_trial, untested) if untested else [])
    entries = [next(tested if len(fold.test) else tried) for fold in folds]
    for entry in entries:
        if "failure" in entry:
            raise FleetriskError(f"LightGBM could not judge the WGAN's sample sizes: {entry['failure']}")
    return entries


def adopt_wgan(experiment: Experiment, study: LossLevel) -> None:
    """Gives `experiment` the treatment `wgan`."""
    experiment.adopt("wgan", _sweep(experiment, study).chosen)


def adopt_and_describe(experiment: Experiment, study: LossLevel) -> dict[str, pd.DataFrame]:
    """Also for the fit on all rows, whose generators join the same stacks."""
    whole, count = experiment.on_all_rows, len(experiment.folds)
    together = replace(
        experiment, folds=[*experiment.folds, *whole.folds], prepared=[*experiment.prepared, *whole.prepared]
    )
    sweep = _sweep(together, study)
    experiment.adopt("wgan", sweep.chosen[:count])
    whole.adopt("wgan", sweep.chosen[count:])

    untreated = _judged(experiment, replace(JUDGE, treatment="none"), experiment.prepared)
    entries = [untreated, *(own[:count] for own in sweep.entries)]
    mixed = [whole.prepared[0], *(own[count] for own in sweep.filled)]
    curve = _curve(experiment, [0, *sweep.sizes], entries, mixed, study.folds)
    best, generated = [sweep.sizes[place] for place in sweep.best], sweep.generated
    curve["chosen_in_folds"], curve["chosen"] = curve["size"].map(best[:count].count), curve["size"] == best[count]

    def named(table: pd.DataFrame) -> pd.DataFrame:
        if table.empty:
            return table
        levels = {"level": np.array(experiment.data.levels)[table["level"]]} if "level" in table else {}
        # The fold of all rows, whose generators the final model would use, has no number.
        return table.assign(fold=(table["fold"] + 1).where(table["fold"] < count).astype("Int64"), **levels)

    budget = {"max_steps": study.wgan.max_steps, "trials": study.wgan.trials, "generators": len(generated.quality)}
    return {
        "sample_sizes": curve,
        "wgan_quality": named(generated.quality),
        "wgan_history": named(generated.history),
        "wgan_trials": named(generated.trials),
        "wgan_budget": pd.DataFrame([budget]),
    }


def _curve(
    experiment: Experiment,
    sizes: Sequence[float],
    entries: Sequence[Sequence[Entry]],
    mixed: Sequence[PreparedFold],
    folds: int,
) -> pd.DataFrame:
    """Accuracy by the model's own first choice, as in the paper: overall, where `level` is missing, and by level."""
    data, tested = experiment.data, OutOfFold.of(experiment.data, experiment.folds)
    rounds = [replace(JUDGE, settings={"num_iterations": _PAPER_ROUNDS})] * len(mixed)
    claimed = optimistic_scores(experiment, list(zip(rounds, mixed, strict=True)), folds)
    rows = []
    for size, own, fold, optimistic in zip(sizes, entries, mixed, claimed, strict=True):
        chances, labels = (np.concatenate([entry[name] for entry in own]) for name in ("probabilities", "raw_labels"))
        scorer = tested.scorer(Predictions(chances, labels))
        scores, confusion = scorer.overall(), scorer.confusion(scorer.weights)
        shared = {"size": size, "rows": len(fold.whole), "synthetic_rows": len(fold.whole) - len(fold.train)}
        overall = {name: scores[name] for name in ("accuracy", "g_mean", "log_loss")}
        rows.append(shared | {"level": None} | overall | {"optimistic_accuracy": (optimistic or {}).get("accuracy")})
        by_level = confusion.diagonal() / confusion.sum(axis=1)
        rows += [shared | {"level": level, "accuracy": hit} for level, hit in zip(data.levels, by_level, strict=True)]
    return pd.DataFrame(rows)
