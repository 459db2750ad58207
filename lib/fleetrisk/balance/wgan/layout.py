"""Which columns of a table are generated, and the rules that their values keep."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from fleetrisk.balance.wgan.families import find_families, sums_to_one


@dataclass(frozen=True)
class Layout:
    numbers: np.ndarray
    """The places of the generated columns. A real row lends the rest: categories, flags and constants."""
    whole: np.ndarray
    """Marks those of `numbers` that hold only whole numbers."""
    families: list[tuple[np.ndarray, bool]]
    """Places among `numbers`, and whether they sum to 1. If not, members were left out, and they sum to at most 1."""

    @classmethod
    def of(
        cls,
        values: np.ndarray,
        categorical: Sequence[int],
        names: Sequence[object],
        families: Sequence[Sequence[int]] | None = None,
    ) -> Self:
        """`values` are in original units, NaN where unknown. By default the families are found."""
        candidates = np.setdiff1d(np.arange(values.shape[1]), categorical)
        generated = {int(place) for place in candidates if _has_three_values(values[:, place])}
        if families is None:
            families = find_families(values, names, candidates)
        families = [members for members in families if generated.intersection(members)]
        numbers = np.array(sorted(generated.union(*families)), np.intp)
        return cls(
            numbers,
            np.array([not (values[:, place] % 1 > 0).any() for place in numbers], bool),
            [(np.searchsorted(numbers, members), sums_to_one(values[:, members])) for members in families],
        )


def _has_three_values(column: np.ndarray) -> bool:
    return bool(((column > np.fmin.reduce(column)) & (column < np.fmax.reduce(column))).any())
