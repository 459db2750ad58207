"""The best split of one feature at one node, from a table with a line per value.

A line holds the weight of each class, then the number of rows. Each search writes the side of every line to `sides`,
and returns the sum over both sides of sum(weight^2) / sum(weight), which is largest where Gini impurity is least.
"""

import numpy as np

from fleetrisk.compiled import inner

EXHAUSTIVE_UP_TO = 12
"""Categories whose subsets are all tried when there are over two classes."""
NO_SPLIT = -1.0
TIE = 1e-12
"""A later split must beat an earlier one by this share, so that rounding decides nothing."""


@inner(inline="always", error_model="numpy")
def _purity(part: np.ndarray, total: np.ndarray, min_leaf: int) -> float:
    classes = len(total) - 1
    if part[classes] < min_leaf or total[classes] - part[classes] < min_leaf:
        return NO_SPLIT
    inside = outside = inside_squares = outside_squares = 0.0
    for k in range(classes):
        rest = total[k] - part[k]
        inside += part[k]
        outside += rest
        inside_squares += part[k] * part[k]
        outside_squares += rest * rest
    return inside_squares / inside + outside_squares / outside if inside > 0 and outside > 0 else NO_SPLIT


@inner()
def _scan(table: np.ndarray, lines: int, total: np.ndarray, min_leaf: int, part: np.ndarray) -> tuple[float, int]:
    """Adds lines to `part` in turn, and gives the best line to stop at."""
    best, cut = NO_SPLIT, 0
    for line in range(lines):
        for k in range(len(total)):
            part[k] += table[line, k]
        purity = _purity(part, total, min_leaf)
        if purity > 0 and purity > best * (1 + TIE):
            best, cut = purity, line
    return best, cut


@inner(error_model="numpy")
def _scan_two_classes(
    table: np.ndarray, lines: int, total: np.ndarray, min_leaf: int, part: np.ndarray
) -> tuple[float, int]:
    """The same with its sums in registers."""
    best, cut, first, second, rows = NO_SPLIT, 0, part[0], part[1], part[2]
    for line in range(lines):
        first, second, rows = first + table[line, 0], second + table[line, 1], rows + table[line, 2]
        other_first, other_second = total[0] - first, total[1] - second
        outside = other_first + other_second
        purity = (first**2 + second**2) / (first + second) + (other_first**2 + other_second**2) / outside
        if purity > best * (1 + TIE) and outside > 0 and min_leaf <= rows <= total[2] - min_leaf:
            best, cut = purity, line
    return best, cut


@inner(error_model="numpy")
def best_in_order(
    ranks: np.ndarray, rows: np.ndarray, target: np.ndarray, weights: np.ndarray, total: np.ndarray, min_leaf: int
) -> float:
    """What `best_threshold` returns for two classes and no gap, straight from rows in order of rank.

    A tree on measurements spends most of its time here, and needs a table only for the feature that wins.
    """
    best, inside, second, weight = NO_SPLIT, 0.0, 0.0, total[0] + total[1]
    for place in range(len(rows) - min_leaf):
        row = rows[place]
        inside, second = inside + weights[row], second + weights[row] * target[row]
        outside, other_second = weight - inside, total[1] - second
        purity = ((inside - second) ** 2 + second**2) / inside
        purity += ((outside - other_second) ** 2 + other_second**2) / outside
        if purity > best and outside > 0 and place + 1 >= min_leaf and ranks[row] != ranks[rows[place + 1]]:
            best = purity
    return best


@inner()
def best_threshold(
    table: np.ndarray, lines: int, gap: bool, total: np.ndarray, min_leaf: int, part: np.ndarray, sides: np.ndarray
) -> float:
    """With `gap`, the last line holds the missing values, which are tried above, by themselves and below."""
    best, cut, gap_below = NO_SPLIT, 0, 0
    for below in range(1 + gap):
        for k in range(len(total)):
            part[k] = table[lines - 1, k] * below
        if len(total) == 3:
            purity, line = _scan_two_classes(table, lines - 1 - below, total, min_leaf, part)
        else:
            purity, line = _scan(table, lines - 1 - below, total, min_leaf, part)
        if purity > 0 and purity > best * (1 + TIE):
            best, cut, gap_below = purity, line, below
    for line in range(lines):
        sides[line] = line > cut
    if gap_below:
        sides[lines - 1] = 0
    return best


@inner()
def best_subset(
    table: np.ndarray, lines: int, total: np.ndarray, min_leaf: int, part: np.ndarray, sides: np.ndarray
) -> float:
    """With two classes, Breiman showed that the best subset is a run of the categories in order of their share."""
    classes = len(total) - 1
    if classes > 2 and lines <= EXHAUSTIVE_UP_TO:
        return _every_subset(table, lines, total, min_leaf, part, sides)
    best, shares = NO_SPLIT, np.empty(lines)
    for leading in range(1 if classes == 2 else classes):
        for line in range(lines):
            weight = 0.0
            for k in range(classes):
                weight += table[line, k]
            shares[line] = table[line, leading] / weight
        order, cut = np.argsort(shares, kind="mergesort"), -1
        part.fill(0)
        for place in range(lines - 1):
            for k in range(len(total)):
                part[k] += table[order[place], k]
            purity = _purity(part, total, min_leaf)
            if purity > 0 and purity > best * (1 + TIE):
                best, cut = purity, place
        if cut >= 0:
            for place in range(lines):
                sides[order[place]] = place > cut
    return best


@inner()
def _every_subset(
    table: np.ndarray, lines: int, total: np.ndarray, min_leaf: int, part: np.ndarray, sides: np.ndarray
) -> float:
    """In Gray code order, where each subset differs from the last by one category."""
    best, chosen, members = NO_SPLIT, 0, 0
    part.fill(0)
    for step in range(1, 1 << (lines - 1)):
        line = 0
        while not step >> line & 1:
            line += 1
        members ^= 1 << line
        sign = 1.0 if members >> line & 1 else -1.0
        for k in range(len(total)):
            part[k] += sign * table[line, k]
        purity = _purity(part, total, min_leaf)
        if purity > 0 and purity > best * (1 + TIE):
            best, chosen = purity, members
    for line in range(lines):
        sides[line] = chosen >> line & 1
    return best
