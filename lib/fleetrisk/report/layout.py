"""What a report is made of. A block whose table is absent or empty is skipped, and so is a section left without any."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import pandas as pd
from matplotlib.figure import Figure

from fleetrisk.registry.results import Records
from fleetrisk.report.words import heading, show

Tables = dict[str, Records]
Panel = tuple[str, Figure]
"""A figure under its title. Panels are narrow enough to read on a phone, and sit side by side on a wider screen."""


class Cell(NamedTuple):
    text: str
    numeric: bool
    interval: str


@dataclass(frozen=True)
class Table:
    source: str
    title: str
    forms: Mapping[str, str | Callable[[Any], str]] = field(default_factory=dict)
    """The columns to show, each with its format. By default, all. `x_low` and `x_high` appear under `x`."""
    note: str = ""
    folded: bool = False
    narrow: bool = False
    """May share its line with others."""
    arrange: Callable[[Records], Records] = list
    """Turns the stored records into those shown. A cell may be a pair of texts: a figure and its interval."""
    beneath: str | None = None
    """A column of phrases, parted by semicolons, that are listed under their row, where a phone can show them."""

    def columns(self, records: Records) -> list[str]:
        return [name for name in self.forms or records[0] if name in records[0]]

    def headings(self, records: Records) -> list[Cell]:
        return [Cell(heading(name), self._numeric(records, name), "") for name in self.columns(records)]

    def rows(self, records: Records) -> list[list[Cell]]:
        numeric = {name: self._numeric(records, name) for name in self.columns(records)}
        return [[self._cell(record, name, numeric[name]) for name in numeric] for record in records]

    @staticmethod
    def _numeric(records: Records, name: str) -> bool:
        return any(type(record[name]) in (int, float, tuple) for record in records)

    def _cell(self, record: dict[str, Any], name: str, numeric: bool) -> Cell:
        form = self.forms.get(name, "")
        if isinstance(record[name], tuple):
            return Cell(record[name][0], numeric, record[name][1])
        if callable(form):
            return Cell(show(None) if record[name] is None else form(record[name]), numeric, "")
        low, high = record.get(f"{name}_low"), record.get(f"{name}_high")
        interval = "" if low is None or low == high else f"{show(low, form)} to {show(high, form)}"
        return Cell(show(record[name], form), numeric, interval)


@dataclass(frozen=True)
class Chart:
    source: str
    draw: Callable[[pd.DataFrame], Iterable[Panel]]
    note: str = ""


@dataclass(frozen=True)
class Section:
    title: str
    lead: str | Callable[[Tables], str]
    blocks: Sequence[Table | Chart]
    kind: str | None = None
    """The one kind of study that it is for. Two kinds may give one name to different tables."""


def of_kind(kind: str, *sections: Section) -> tuple[Section, ...]:
    return tuple(replace(section, kind=kind) for section in sections)
