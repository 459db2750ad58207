"""From trained networks to each class's new rows, with tables of their quality and of how training went."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from fleetrisk.balance.wgan import quality
from fleetrisk.balance.wgan.parents import Parents
from fleetrisk.balance.wgan.recipe import HISTORY, Recipe, Trained

QUALITY = ("level", "real_rows", "synthetic_rows", "steps", "best_step", "wasserstein", *quality.MEASURES)


class Order(NamedTuple):
    parents: Parents
    trained: Trained | None
    rows: int


class Results(NamedTuple):
    rows: dict[int, np.ndarray]
    lenders: dict[int, np.ndarray]
    quality: pd.DataFrame
    history: pd.DataFrame


def fulfil(
    orders: Mapping[int, Order], real: Sequence[np.ndarray], recipe: Recipe, ordered: bool, seed: int
) -> Results:
    """`real` holds every class's rows, and `orders` is by place in it."""
    from fleetrisk.balance.wgan.training import draw

    rows, lenders, samples, facts, checks = {}, {}, {}, {}, []
    for level, (parents, trained, count) in orders.items():
        generator = partial(draw, trained, recipe, parents.scores) if trained else None
        # Quality is the generator's, so it is measured on as many rows however few are wanted.
        made, lent = parents.offspring(max(count, quality.ROWS), generator)
        rows[level], lenders[level], samples[level] = made[:count], lent[:count], made[: quality.ROWS]
        facts[level] = {
            "level": level,
            "real_rows": len(parents.values),
            "synthetic_rows": count,
            "steps": trained.steps if trained else 0,
            "best_step": int(trained.at_best("step")) if trained else 0,
            "wasserstein": trained.at_best("wasserstein") if trained else np.nan,
        }
        checks += [(level, *check) for check in trained.history] if trained else []
    measured = {}
    if orders:
        measured = quality.measure(real, samples, next(iter(orders.values())).parents.layout.numbers, ordered, seed)
    history = pd.DataFrame(checks, columns=["level", *HISTORY], dtype=float).astype({"level": int, "step": int})
    table = pd.DataFrame([facts[level] | measured[level] for level in orders], columns=list(QUALITY))
    return Results(rows, lenders, table, history.replace([np.inf, -np.inf], np.nan))
