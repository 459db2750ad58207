"""A path model's constructs, paths and interactions: checked, then held as positions."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from graphlib import CycleError, TopologicalSorter
from typing import Any

import numpy as np
from pandas.api.types import is_hashable, is_list_like

from fleetrisk.errors import InputError
from fleetrisk.models.ordinal.labels import some


@dataclass(frozen=True)
class Structure:
    """Interactions come after the constructs in `names`, and each is the single item of its own block."""

    names: list[str]
    indicators: list[Any]
    blocks: list[slice]
    mode_b: list[int]
    paths: list[tuple[int, int]]
    factors: list[tuple[int, int]]
    """The source and the moderator of each interaction."""

    @property
    def constructs(self) -> int:
        return len(self.names) - len(self.factors)

    @cached_property
    def sizes(self) -> np.ndarray:
        return np.array([block.stop - block.start for block in self.blocks])

    @cached_property
    def owner(self) -> np.ndarray:
        """Each item's construct."""
        return np.repeat(np.arange(len(self.names)), self.sizes)

    @cached_property
    def membership(self) -> np.ndarray:
        return np.eye(len(self.names))[self.owner]

    @cached_property
    def arrows(self) -> np.ndarray:
        """True at [source, target]."""
        arrows = np.zeros((len(self.names),) * 2, bool)
        arrows[self.ends] = True
        return arrows

    @cached_property
    def ends(self) -> tuple[np.ndarray, np.ndarray]:
        sources, targets = np.array(self.paths).T
        return sources, targets

    @cached_property
    def predictors(self) -> dict[int, np.ndarray]:
        return {target: np.flatnonzero(column) for target, column in enumerate(self.arrows.T) if column.any()}

    @cached_property
    def reaches(self) -> np.ndarray:
        """True at [source, target] where a chain of paths leads from one to the other."""
        reached = self.arrows
        for _ in self.predictors:
            reached = reached | reached @ self.arrows
        return reached

    @cached_property
    def outcomes(self) -> list[int]:
        """The constructs from which no path leads on."""
        return np.flatnonzero(~self.arrows.any(axis=1)).tolist()

    @cached_property
    def moderations(self) -> list[tuple[int, int, int, int]]:
        """Source, moderator, target and interaction."""
        first = self.constructs
        return [(*self.factors[term - first], target, term) for term, target in self.paths if term >= first]

    @cached_property
    def first_stage(self) -> Structure:
        kept = self.constructs
        paths = [path for path in self.paths if path[0] < kept]
        return Structure(self.names[:kept], self.indicators, self.blocks[:kept], self.mode_b, paths, [])

    def indicators_of(self, constructs: Sequence[int]) -> list[Any]:
        return [name for construct in constructs for name in self.indicators[self.blocks[construct]]]

    def named(self, constructs: Any) -> list[str]:
        return [self.names[construct] for construct in constructs]

    def describe(self, indicator: Any) -> str:
        return f"{indicator!r} of construct {self.names[self.owner[self.indicators.index(indicator)]]!r}"


def read_structure(constructs: Any, paths: Any, moderation: Any, mode_b: Any) -> Structure:
    blocks = _read_blocks(constructs)
    names = list(blocks)
    arrows = _read_tuples(paths, "paths", ("source", "target"), names)
    moderations = _read_tuples(moderation, "moderation", ("source", "moderator", "target"), names)
    formative = _listed(mode_b, "mode_b", ordered=False)
    _require_known(formative, "mode_b", names)
    _check_moderations(moderations, arrows, names)
    _check_graph(arrows, names)

    factors = list(dict.fromkeys((source, moderator) for source, moderator, _ in moderations))
    names += ["*".join(pair) for pair in factors]
    arrows += [(f"{source}*{moderator}", target) for source, moderator, target in moderations]
    stops = np.cumsum([*map(len, blocks.values()), *[1] * len(factors)]).tolist()
    return Structure(
        names,
        [indicator for block in blocks.values() for indicator in block],
        [slice(start, stop) for start, stop in zip([0, *stops], stops, strict=False)],
        sorted({names.index(name) for name in formative}),
        [(names.index(source), names.index(target)) for source, target in arrows],
        [(names.index(source), names.index(moderator)) for source, moderator in factors],
    )


def _listed(values: Any, option: str, ordered: bool = True) -> list[Any]:
    """An iterator would be empty at the second fit, and a set's order would choose signs and directions."""
    if isinstance(values, Iterator) or (ordered and isinstance(values, set | frozenset)):
        kind = "an iterator, which a fit uses up" if isinstance(values, Iterator) else "a set, which has no order"
        raise InputError(f"{option} holds {kind}. Give a list.")
    return list(values) if is_list_like(values) else [] if values is None else [values]


def _read_blocks(constructs: Any) -> dict[str, list[Any]]:
    if not isinstance(constructs, Mapping) or not constructs or not all(isinstance(name, str) for name in constructs):
        raise InputError("constructs must map each construct's name to its indicators, as in {'road': ['aadt']}.")
    blocks = {name: _listed(indicators, f"Construct {name!r}") for name, indicators in constructs.items()}
    owners: dict[Any, str] = {}
    for name, indicators in blocks.items():
        if not indicators:
            raise InputError(f"Construct {name!r} has no indicators. Give it a column, or remove it from constructs.")
        for indicator in indicators:
            if not is_hashable(indicator):
                raise InputError(f"Construct {name!r} lists {indicator!r}, which is no column's name. Flatten it.")
            if indicator in owners:
                raise InputError(
                    f"Indicator {indicator!r} is listed under construct {owners[indicator]!r} and again under "
                    f"{name!r}. List it once in constructs."
                )
            owners[indicator] = name
    return blocks


def _read_tuples(given: Any, option: str, parts: tuple[str, ...], names: list[str]) -> list[tuple[str, ...]]:
    entries = []
    for entry in _listed(given, option):
        if len(listed := _listed(entry, option)) != len(parts):
            raise InputError(f"{option} is a list of ({', '.join(parts)}), but holds {entry!r}.")
        _require_known(listed, option, names)
        entries.append(tuple(listed))
    if repeated := [entry for entry, count in Counter(entries).items() if count > 1]:
        raise InputError(f"{option} lists {some(repeated)} more than once.")
    return entries


def _require_known(given: list[Any], option: str, names: list[str]) -> None:
    if unknown := [name for name in given if name not in names]:
        raise InputError(f"{option} names {some(unknown)}, which is not among the constructs: {some(names, 20)}.")


def _check_graph(arrows: list[tuple[str, ...]], names: list[str]) -> None:
    try:
        TopologicalSorter({name: [source for source, to in arrows if to == name] for name in names}).prepare()
    except CycleError as error:
        cycle = " -> ".join(map(repr, error.args[1]))
        raise InputError(f"The paths form a cycle: {cycle}. Remove one of them from paths.") from None
    if alone := [name for name in names if not any(name in arrow for arrow in arrows)]:
        raise InputError(
            f"No path leads to or from construct {some(alone)}. Add one to paths, or remove the construct."
        )


def _check_moderations(moderations: list[tuple[str, ...]], arrows: list[tuple[str, ...]], names: list[str]) -> None:
    for source, moderator, target in moderations:
        term = f"{source}*{moderator}"
        if len({source, moderator, target}) < 3:
            raise InputError(f"moderation {(source, moderator, target)} needs three different constructs.")
        if (moderator, source, target) in moderations:
            raise InputError(f"moderation lists {term!r} on {target!r} in both orders, which is one product. Keep one.")
        if term in names:
            raise InputError(f"Construct {term!r} has the name of an interaction. Rename it in constructs.")
        for role, name in (("source", source), ("moderator", moderator)):
            if (name, target) not in arrows:
                raise InputError(
                    f"Construct {name!r} is the {role} in {term!r} but has no path to {target!r}, so the product "
                    f"would absorb its own effect. Add {(name, target)} to paths."
                )
