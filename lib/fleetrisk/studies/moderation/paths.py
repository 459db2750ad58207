"""The first stage: the path model on all rows, its tables, and its refit in each training fold."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from fleetrisk import progress
from fleetrisk.config.study.moderation import OUTCOME, Moderation
from fleetrisk.errors import InputError
from fleetrisk.evaluate.folds import Fold, seed_for
from fleetrisk.evaluate.latent import Latent
from fleetrisk.evaluate.loop import Dataset, Experiment, PreparedFold
from fleetrisk.evaluate.preparation import prepare_fold
from fleetrisk.models import PLSPathModel
from fleetrisk.models.ordinal.problems import quietly
from fleetrisk.parallel import Map
from fleetrisk.prepare.encoding import Encoding


@dataclass(frozen=True)
class FirstStage:
    latent: Latent
    scores: pd.DataFrame
    tables: dict[str, pd.DataFrame]
    problems: list[str]


def severity_of(data: Dataset) -> np.ndarray:
    """From 0 for the lowest level to 1 for the highest, in even steps."""
    return data.target / (len(data.levels) - 1)


def fit_latent(data: Dataset, study: Moderation) -> Latent:
    model = PLSPathModel(
        study.all_constructs | {OUTCOME: [study.target]},
        [*study.paths, *((name, OUTCOME) for name in study.all_constructs)],
        [(source, moderator, OUTCOME) for source, moderator in study.pairs],
        study.mode_b,
        missing="mean",
    )
    with quietly():
        return Latent(Encoding.fit(data.frame), model.fit(data.frame, severity_of(data)))


def first_stage(data: Dataset, regions: np.ndarray | None, study: Moderation, spread: Map) -> FirstStage:
    latent = fit_latent(data, study)
    model, seed = latent.paths, seed_for(study.seed, "paths")
    with progress.step("Resampling the path model"), quietly():
        resampled = model.bootstrap(
            data.frame, severity_of(data), groups=regions, resamples=study.resamples, random_state=seed, spread=spread
        )
    names = [*study.all_constructs, OUTCOME]
    indicators = model.indicators_[model.indicators_["construct"].isin(study.all_constructs)]
    loadings = indicators.groupby("construct")[["indicator", "loading"]].apply(lambda own: own.to_numpy().tolist())
    paths = resampled.paths.merge(model.paths_.drop(columns="coefficient"), on=["source", "target"])
    paths["loadings"] = paths["source"].map(loadings)
    tables = {
        "indicator_summary": _describe(data.frame, study),
        "paths": paths,
        "explained_variance": model.r2_,
        "validity": model.checks_,
        "loadings": indicators,
        "reliability": model.reliability_.query("indicators > 1"),
        "fornell_larcker": model.fornell_larcker_.loc[names, names].rename_axis(" ").reset_index(),
        "simple_slopes": resampled.slopes,
        "indirect_effects": resampled.effects if study.paths else pd.DataFrame(),
    }
    return FirstStage(latent, latent.transform(data.frame), tables, [each.message for each in resampled.problems])


def _describe(frame: pd.DataFrame, study: Moderation) -> pd.DataFrame:
    owners = [(construct, name) for construct, names in study.all_constructs.items() for name in names]
    summary = frame.agg(["mean", "std", "min", "max"]).T.set_axis(["mean", "sd", "minimum", "maximum"], axis=1)
    summary["missing"] = frame.isna().mean()
    return pd.DataFrame(owners, columns=["construct", "indicator"]).join(summary, on="indicator")


def on_latent_scores(raw: Experiment, first: FirstStage, study: Moderation) -> tuple[Experiment, Sequence[Latent]]:
    """The same folds, each with the scores of a path model that saw only its training rows."""
    with progress.step("Fitting the path model in each fold"):
        latents, prepared = zip(*raw.spread(_prepare, raw.folds, raw.data, study), strict=True)
    return replace(raw, data=replace(raw.data, frame=first.scores), prepared=prepared), latents


def _prepare(fold: Fold, data: Dataset, study: Moderation) -> tuple[Latent, PreparedFold]:
    try:
        latent = fit_latent(data.rows(fold.train), study)
    except InputError as error:
        raise InputError(f"without the rows of fold {fold.number + 1}, the path model fails: {error}") from None
    return latent, prepare_fold(fold, replace(data, frame=latent.transform(data.frame)), study.seed)
