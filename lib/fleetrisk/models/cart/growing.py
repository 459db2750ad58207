"""Grows a tree. Values are ranked once for all folds, so no node sorts rows."""

from typing import NamedTuple, Self

import numpy as np

from fleetrisk.compiled import compiled, inner
from fleetrisk.models.cart.splits import TIE, best_in_order, best_subset, best_threshold
from fleetrisk.models.cart.tree import ABOVE, BELOW, LEAF, MISSING, Tree

_COUNTED_UP_TO = 256
"""A feature with more values keeps its rows in order, as a histogram of it would be mostly empty."""


class Limits(NamedTuple):
    min_split: int
    min_leaf: int
    max_depth: int


class Ranked(NamedTuple):
    ranks: np.ndarray
    """By feature and row: the place of the value among the feature's, with missing ones last."""
    values: np.ndarray
    """Each feature's distinct values in order, and then NaN."""
    starts: np.ndarray
    """Of each feature in `values`."""
    categorical: np.ndarray
    orders: np.ndarray
    """The rows as they came, then in order of each feature with many values."""
    order_of: np.ndarray
    """Each feature's line of `orders`; 0 for those that are counted instead."""
    bins: np.ndarray
    """By row and counted feature: the place of the value in one histogram of them all."""
    first_bins: np.ndarray
    """Of each feature in that histogram, and then its length."""

    @classmethod
    def of(cls, matrix: np.ndarray, categorical: np.ndarray) -> Self:
        # Unsigned, so that numba need not check for indices that count from the end.
        ranks, values = np.empty(matrix.shape[::-1], np.uint32), []
        orders, order_of = [np.arange(len(matrix), dtype=np.uint32)], np.zeros(len(ranks), np.intp)
        for feature, column in enumerate(matrix.T):
            distinct = np.unique(np.append(column, np.nan))
            values.append(distinct)
            if len(distinct) <= _COUNTED_UP_TO:
                ranks[feature] = distinct.searchsorted(column)
            else:
                order_of[feature], order = len(orders), column.argsort().astype(np.uint32)
                ranks[feature, order] = distinct.searchsorted(column[order])
                orders.append(order)
        starts = np.cumsum([0, *map(len, values)])
        first_bins = np.r_[0, (np.diff(starts) * (order_of == 0)).cumsum()]
        bins = np.ascontiguousarray((ranks[order_of == 0] + first_bins[:-1][order_of == 0, None].astype(np.uint32)).T)
        distinct = np.concatenate([[], *values])
        return cls(ranks, distinct, starts, categorical, np.array(orders), order_of, bins, first_bins)


def grow(
    data: Ranked, target: np.ndarray, weights: np.ndarray, n_classes: int, limits: Limits, brier: bool, price: float
) -> Tree:
    """Rows without weight are left out. A node whose loss is at most the `price` of a split is not worth splitting."""
    orders = data.orders[(weights > 0)[data.orders]].reshape(len(data.orders), -1)
    nodes, totals, cuts, keys, sides = _grow(
        data._replace(orders=orders),
        target.astype(np.min_scalar_type(n_classes)),
        weights,
        n_classes,
        *limits,
        brier,
        price,
    )
    parent, feature, left, n_keys = np.array(nodes).reshape(-1, 4).T.copy()
    tallies = np.array(totals).reshape(len(parent), -1)
    starts = np.r_[0, n_keys.cumsum()]
    arrays = np.array(cuts), starts, np.array(keys, np.intp), np.array(sides, np.intp)
    return Tree(parent, feature, left, tallies[:, -1].astype(np.intp), tallies[:, :-1], *arrays)


@inner()
def _count(bins: np.ndarray, rows: np.ndarray, target: np.ndarray, weights: np.ndarray, histogram: np.ndarray) -> None:
    """Every feature with few values, in one pass over the rows."""
    histogram.fill(0)
    for row in rows:
        own, weight = histogram[target[row]], weights[row]
        for column in range(bins.shape[1]):
            own[bins[row, column], 0] += weight
            own[bins[row, column], 1] += 1


@inner()
def _tally_counted(histogram: np.ndarray, first: int, n_values: int, table: np.ndarray, present: np.ndarray) -> int:
    """Fills a line of `table` for each rank that occurs, names it in `present`, and returns how many there are."""
    lines, classes = 0, len(histogram)
    for rank in range(n_values):
        rows = 0.0
        for k in range(classes):
            table[lines, k] = histogram[k, first + rank, 0]
            rows += histogram[k, first + rank, 1]
        table[lines, classes], present[lines] = rows, rank
        lines += rows > 0
    return lines


@inner()
def _tally_ordered(
    ranks: np.ndarray, rows: np.ndarray, target: np.ndarray, weights: np.ndarray, table: np.ndarray, present: np.ndarray
) -> int:
    """The same, from rows in order of rank."""
    line, previous, classes = np.uint64(0), ranks[rows[0]], np.uint64(table.shape[1] - 1)
    table[: len(rows)].fill(0)
    for row in rows:
        line += np.uint64(ranks[row] != previous)
        previous = present[line] = ranks[row]
        table[line, target[row]] += weights[row]
        table[line, classes] += 1
    return int(np.intp(line)) + 1


@inner()
def _partition(rows: np.ndarray, side_of_row: np.ndarray, spare: np.ndarray) -> int:
    """Moves the rows of side 0 to the front, keeping both sides in order."""
    left = right = np.uint64(0)
    for place in range(len(rows)):
        row = rows[place]
        rows[left] = spare[right] = row
        right += np.uint64(side_of_row[row])
        left += np.uint64(1 - side_of_row[row])
    for moved in range(right):
        rows[left + moved] = spare[moved]
    return int(np.intp(left))


@inner()
def _first_is_higher(table: np.ndarray, lines: int, sides: np.ndarray) -> bool:
    weight, class_sum = np.zeros(2), np.zeros(2)
    for line in range(lines):
        for k in range(table.shape[1] - 1):
            weight[sides[line]] += table[line, k]
            class_sum[sides[line]] += k * table[line, k]
    return class_sum[0] * weight[1] > class_sum[1] * weight[0]


@compiled()
def _grow(
    data: Ranked,
    target: np.ndarray,
    weights: np.ndarray,
    n_classes: int,
    min_split: int,
    min_leaf: int,
    max_depth: int,
    brier: bool,
    price: float,
) -> tuple[list[int], list[float], list[float], list[int], list[int]]:
    """Breadth first. Gives flat lists: parent, feature, left child and number of keys by node, and so on."""
    most = 1
    for feature in range(len(data.ranks)):
        most = max(most, data.starts[feature + 1] - data.starts[feature])
    table, total, part = np.empty((most, n_classes + 1)), np.empty(n_classes + 1), np.empty(n_classes + 1)
    present, line_sides, side_of_rank = np.empty(most, np.int32), np.empty(most, np.int8), np.empty(most, np.int8)
    side_of_row, spare = np.empty(len(target), np.int8), np.empty(len(target), np.uint32)
    histogram = np.empty((n_classes, data.first_bins[-1], 2))

    def search(feature: int, start: int, end: int, tabled: bool) -> tuple[float, int]:
        n_values = data.starts[feature + 1] - data.starts[feature]
        if data.order_of[feature]:
            rows = data.orders[data.order_of[feature]][start:end]
            known = data.ranks[feature, rows[-1]] < n_values - 1
            if n_classes == 2 and known and not (tabled or data.categorical[feature]):
                return best_in_order(data.ranks[feature], rows, target, weights, total, min_leaf), 0
            lines = _tally_ordered(data.ranks[feature], rows, target, weights, table, present)
        else:
            lines = _tally_counted(histogram, data.first_bins[feature], n_values, table, present)
        if data.categorical[feature] and lines > 2:
            return best_subset(table, lines, total, min_leaf, part, line_sides), lines
        gap = present[lines - 1] == n_values - 1
        return best_threshold(table, lines, gap, total, min_leaf, part, line_sides), lines

    queue = [(0, data.orders.shape[1], 0, -1)]
    nodes, totals, cuts, keys, sides = [0][:0], [0.0][:0], [0.0][:0], [0][:0], [0][:0]
    while len(cuts) < len(queue):
        node = len(cuts)
        start, end, depth, parent = queue[node]
        total.fill(0)
        for row in data.orders[0][start:end]:
            total[target[row]] += weights[row]
        total[n_classes] = end - start
        weight = squares = commonest = 0.0
        for k in range(n_classes):
            weight, squares, commonest = weight + total[k], squares + total[k] ** 2, max(commonest, total[k])
        best, chosen, cut, first_key = squares / weight, LEAF, np.nan, len(keys)
        if end - start >= min_split and depth < max_depth and weight - (best if brier else commonest) > price:
            _count(data.bins, data.orders[0][start:end], target, weights, histogram)
            for feature in range(len(data.ranks)):
                purity, _ = search(feature, start, end, False)
                if purity > best * (1 + TIE):
                    best, chosen = purity, feature

        if chosen != LEAF:
            _, lines = search(chosen, start, end, True)
            values, flip = data.values[data.starts[chosen] :], _first_is_higher(table, lines, line_sides)
            for line in range(lines):
                side = side_of_rank[present[line]] = line_sides[line] ^ flip
                value, key = values[present[line]], MISSING
                if data.categorical[chosen] and not np.isnan(value):
                    key = int(value)
                elif not np.isnan(value):
                    if line and line_sides[line] == line_sides[line - 1]:
                        continue
                    key = ABOVE if line else BELOW
                    if line:
                        below = values[present[line - 1]]
                        # Between neighbouring floats the middle may round down.
                        cut = below / 2 + value / 2 if below / 2 + value / 2 > below else value
                keys.append(key)
                sides.append(side)
            for row in data.orders[0][start:end]:
                side_of_row[row] = side_of_rank[data.ranks[chosen, row]]
            middle = start
            for order in range(len(data.orders)):
                middle = start + _partition(data.orders[order][start:end], side_of_row, spare)
            queue.append((start, middle, depth + 1, node))
            queue.append((middle, end, depth + 1, node))
        for entry in (parent, chosen, LEAF if chosen == LEAF else len(queue) - 2, len(keys) - first_key):
            nodes.append(entry)
        for k in range(n_classes + 1):
            totals.append(total[k])
        cuts.append(cut)
    return nodes, totals, cuts, keys, sides
