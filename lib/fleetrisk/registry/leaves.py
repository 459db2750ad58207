"""The one loop of the reasons that NumPy cannot run fast."""

import numpy as np

from fleetrisk.compiled import compiled


@compiled()
def add_credits(
    leaves: np.ndarray,
    first_leaves: np.ndarray,
    starts: np.ndarray,
    places: np.ndarray,
    credits: np.ndarray,
    sums: np.ndarray,
) -> None:
    """To each row of `sums`, those of its leaves' rows in a CSR matrix."""
    for row in range(len(leaves)):
        own = sums[row]
        for tree in range(len(first_leaves)):
            leaf = first_leaves[tree] + leaves[row, tree]
            for entry in range(starts[leaf], starts[leaf + 1]):
                own[places[entry]] += credits[entry]
