"""From lists of files to the globs that name them, and to what their names hold."""

import glob
import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from functools import cache
from itertools import takewhile
from pathlib import Path

from fleetrisk.config.places import locate
from fleetrisk.errors import InputError
from fleetrisk.sources.listing import listing

_LEAST_LOOKED_AT = 8


def spread[Item](items: Sequence[Item], most: int) -> list[Item]:
    """The first, the last and some between."""
    return list(items) if len(items) <= most else [items[at * (len(items) - 1) // (most - 1)] for at in range(most)]


def sort_out[Label: Hashable](
    names: Sequence[str], label_of: Callable[[str], Label | None]
) -> dict[Label | None, list[str]]:
    """Groups files by their label, without opening all of thousands: a short run with like ends is taken as alike.

    A file that gives no label takes its neighbour's.
    """
    label = cache(lambda at: label_of(names[at]))
    labels: dict[int, Label | None] = {}

    def look(first: int, last: int) -> None:
        labels.update({first: label(first), last: label(last)})
        differ = len({label(first), label(last)} - {None}) > 1
        if last - first > 1 and (differ or last - first > len(names) // _LEAST_LOOKED_AT):
            look(first, middle := (first + last) // 2)
            look(middle, last)

    look(0, len(names) - 1)
    groups = defaultdict(list)
    current = next((labels[at] for at in sorted(labels) if labels[at] is not None), None)
    for at, name in enumerate(names):
        current = current if labels.get(at) is None else labels[at]
        groups[current].append(name)
    return groups


def globs(folder: Path, names: Sequence[str]) -> dict[str, list[str]]:
    """Patterns that match exactly these files now, and as many of their successors as can be foreseen."""
    if len(names) == 1:
        return {names[0]: list(names)}
    if len({name.count("/") for name in names}) == 1:
        wanted = {locate(folder, name) for name in names}
        *folders, last = (list(_globs_of(set(step))) for step in zip(*(n.split("/") for n in names), strict=True))
        for pattern in ("/".join([*(step[at] for step in folders), end]) for at in (0, -1) for end in last):
            try:
                if {file.path for file in listing(folder, pattern)} == wanted:
                    return {pattern: list(names)}
            except InputError:  # it reaches into a Delta table
                continue
    branches, shared = defaultdict(list), len(_shared_start(names))
    for name in names:
        branches[re.split(r"(?<=.)[\W_]", name[shared:])[0]].append(name)
    return {pattern: matched for branch in branches.values() for pattern, matched in globs(folder, branch).items()}


def _globs_of(steps: set[str]) -> Iterator[str]:
    """For one step of the paths, from the widest to the narrowest."""
    if len(steps) == 1:
        yield glob.escape(*steps)
        return
    start, end = common_ends(list(steps))
    for cut in sorted({len(re.split(r"\d", start)[0]), *(mark.end() for mark in re.finditer(r"\d[\W_]", start))}):
        yield f"{glob.escape(start[:cut])}*{glob.escape(end)}"
    yield f"{glob.escape(''.join(_shared_start(steps)))}*{glob.escape(end)}"


def common_ends(names: list[str]) -> tuple[str, str]:
    """What the names start and end with, in whole words and numbers."""
    words = [re.findall(r"\d+|[^\W\d_]+|.", name, re.S) for name in names]
    start = _shared_start(words)
    end = _shared_start([name[len(start) :][::-1] for name in words])
    return "".join(start), "".join(end[::-1])


def _shared_start(names: Iterable[Sequence[str]]) -> list[str]:
    return [pieces[0] for pieces in takewhile(lambda pieces: len(set(pieces)) == 1, zip(*names, strict=False))]
