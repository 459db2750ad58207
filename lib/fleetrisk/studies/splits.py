"""The folds that a study's config asks for."""

import numpy as np

from fleetrisk.config.study import Validated
from fleetrisk.errors import InputError
from fleetrisk.evaluate.folds import Fold, forward_folds, holdout_split, stratified_folds
from fleetrisk.evaluate.loop import Dataset

FIRST_SHARE = 0.5
"""Of the rows, which folds that run forward in time only learn from."""


def folds_of(data: Dataset, study: Validated) -> list[Fold]:
    folds = _folds(data, study)
    if data.times is not None:
        tested = np.concatenate([fold.test for fold in folds])
        for period, rows in (("earliest period, which is learnt from", folds[0].train), ("periods tested", tested)):
            for level in np.flatnonzero(np.bincount(data.target[rows], minlength=len(data.levels)) == 0):
                raise InputError(f"level {data.levels[level]} never occurs in the {period}: do not split by time")
    return folds


def _folds(data: Dataset, study: Validated) -> list[Fold]:
    if data.times is not None and study.split == "holdout":
        return forward_folds(data.times, data.groups, 1, 1 - study.test_share)
    if data.times is not None:
        return forward_folds(data.times, data.groups, study.folds, FIRST_SHARE)
    if study.split == "holdout":
        return holdout_split(data.target, data.groups, study.test_share, study.seed, data.weights)
    return stratified_folds(data.target, data.groups, study.folds, study.seed, data.weights)
