"""How far the effects depend on chance choices: which rows were drawn, and which of two near-copies was kept."""

from dataclasses import replace

import numpy as np
import pandas as pd

from fleetrisk import progress
from fleetrisk.evaluate.folds import seed_for
from fleetrisk.parallel import Map
from fleetrisk.prepare.encoding import Number, Term
from fleetrisk.studies.logit import WALD, Logit, widened_p_values
from fleetrisk.studies.loss_level.forms import Specification, term_p_values
from fleetrisk.studies.terms import COLLINEAR

_RESAMPLES_PER_TASK = 10


def selection_frequencies(specification: Specification, resamples: int, seed: int, spread: Map) -> pd.Series:
    """The share of resamples of the groups in which each term is significant."""
    main = specification.main
    seeds = [seed_for(seed, "selection", number) for number in range(resamples)]
    batches = [seeds[start : start + _RESAMPLES_PER_TASK] for start in range(0, resamples, _RESAMPLES_PER_TASK)]
    with progress.step("Resampling the choice of terms"):
        drawn = pd.concat(spread(_resampled, batches, replace(main), main.slopes[["term", "cut", "widening"]]), axis=1)
    return (drawn < specification.significance).mean(axis=1)


def _resampled(seeds: list[int], logit: Logit, widening: pd.DataFrame) -> pd.DataFrame:
    """Each resample's errors are widened as the real sample's were, which spares it a second, clustered fit."""
    data, columns = logit.data, []
    order, sizes = np.argsort(data.groups, kind="stable"), np.bincount(data.groups)
    for seed in seeds:
        groups = np.random.default_rng(seed).integers(len(sizes), size=len(sizes))
        copy = np.repeat(np.arange(len(groups)), sizes[groups])
        rows = order[np.arange(len(copy)) + (sizes.cumsum()[groups] - sizes[groups].cumsum())[copy]]
        if len(np.unique(data.target[rows])) < len(data.levels):
            continue
        drawn = replace(logit, data=replace(data.rows(rows), groups=copy))
        slopes = widening.merge(drawn.parameters(drawn.fit), on=["term", "cut"], how="left")
        slopes["p_value"] = widened_p_values(slopes["p_value"], slopes["widening"].fillna(1))
        columns.append(term_p_values(slopes))
    return pd.concat(columns, axis=1) if columns else pd.DataFrame(index=widening["term"].unique())


def swapped_in(specification: Specification, spread: Map) -> pd.DataFrame:
    """The omitted terms. Each number that went for its VIF has the effect that it takes in its closest term's place."""
    main, omitted = specification.main, specification.elimination.omitted
    numbers = {column.name for column in main.terms.encoding.columns if isinstance(column, Number)}
    swaps = omitted[(omitted["reason"] == COLLINEAR) & omitted["term"].isin(numbers) & omitted["closest_term"].notna()]
    with progress.step("Estimating the terms left out"):
        rows = list(spread(_swap, list(zip(swaps["term"], swaps["closest_term"], strict=True)), replace(main)))
    return omitted.join(pd.DataFrame(rows, index=swaps.index, columns=WALD, dtype=float))


def _swap(pair: tuple[str, str], logit: Logit) -> list[float]:
    name, closest = pair
    others = logit.terms.where(lambda term: term.name != closest)
    slopes = replace(logit, terms=replace(others, chosen=[*others.chosen, Term(name)])).slopes
    return slopes.set_index("term").loc[name, WALD].tolist()
