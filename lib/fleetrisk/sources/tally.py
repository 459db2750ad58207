"""What became of a file's rows, and whether too many were refused to go on."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

import numpy as np

from fleetrisk.errors import InputError
from fleetrisk.sources.batch import Batch, Reason
from fleetrisk.sources.files import SourceFile

_UNREADABLE_SHARE = 0.05
_ROUTINE_SHARE = 0.25
_FEW_ROWS, _MANY_ROWS = 10, 50_000
_UNREADABLE = [reason for reason in Reason if not reason.routine]


@dataclass
class Tally:
    rows: int = 0
    refused: Counter[Reason] = field(default_factory=Counter)
    examples: dict[Reason, str] = field(default_factory=dict)
    columns: set[str] = field(default_factory=set)
    """Ours that the file has."""
    unread: set[str] = field(default_factory=set)
    days: Counter[int] = field(default_factory=Counter)
    """Accepted pings on each UTC day, counted from 1970."""
    strays: Counter[int] = field(default_factory=Counter)
    """Those of them that the lake keeps."""
    hours: Counter[int] = field(default_factory=Counter)
    """Those of them in each hour, where the file is of a day or so."""

    def count(self, batch: Batch) -> None:
        self.rows += int(np.count_nonzero(batch.kept))
        self.columns |= batch.columns.keys()
        self.unread.update(batch.unread)
        for refusal in batch.refusals:
            self.rows += len(refusal.rejects)
            self.refused[refusal.reason] += len(refusal.rejects)
            first = refusal.rejects.slice(0, 1).to_pylist()[0]
            where = f"{first['file']}, column {first['column']!r}" if first["column"] else first["file"]
            where += "".join(f", {unit} {first[unit]:,}" for unit in ("row", "byte") if first[unit] is not None)
            self.examples.setdefault(refusal.reason, f"{(first['value'] or '')[:80]!r} in {where}")

    def add_outcomes(self, other: Tally) -> None:
        self.rows += other.rows
        if other.refused:
            self.refused.update(other.refused)
            self.examples = other.examples | self.examples

    def __add__(self, other: Tally) -> Tally:
        both = Tally(columns=self.columns | other.columns, unread=self.unread | other.unread)
        for one in (self, other):
            both.add_outcomes(one)
            both.days.update(one.days)
            both.strays.update(one.strays)
            both.hours.update(one.hours)
        return both


def checked_tallies(
    files: Sequence[SourceFile], shares: Iterable[dict[str, Tally]], earlier: Iterable[tuple[SourceFile, Tally]] = ()
) -> list[tuple[SourceFile, Tally]]:
    """Adds up tallies by file id, and stops where refusals point to a wrong setting rather than to a few bad rows.

    Unreadable rows are judged by file, since one file may be spelt unlike the rest. Bad fixes are judged by part,
    since one receiver, or the hour of a clock change, may spoil a whole small file. The `earlier` files count
    towards their parts.
    """
    totals: dict[str, Tally] = {}
    for share in shares:
        for file_id, tally in share.items():
            totals[file_id] = totals[file_id] + tally if file_id in totals else tally
    tallies = [(file, totals.get(file.id) or Tally()) for file in files]
    parts: dict[tuple[str, int], tuple[SourceFile, Tally]] = {}
    for file, tally in tallies:
        if tally.refused:
            _check(file, tally, [Reason.CUT], 0)
            _check(file, tally, _UNREADABLE, _UNREADABLE_SHARE)
        if (file.source, file.part_index) not in parts:
            parts[file.source, file.part_index] = (file, Tally())
    for file, tally in (*tallies, *earlier):
        if (file.source, file.part_index) in parts:
            parts[file.source, file.part_index][1].add_outcomes(tally)
    for file, pooled in parts.values():
        _check(file, pooled, list(Reason), _ROUTINE_SHARE)
    return tallies


def stop_if_hopeless(file: SourceFile, so_far: Tally) -> None:
    """A wrong setting refuses every row, slowly, and the rest of a large file would change nothing."""
    unreadable = sum(so_far.refused[reason] for reason in _UNREADABLE)
    if unreadable > max(_MANY_ROWS, so_far.rows / 2, _UNREADABLE_SHARE * file.estimated_rows) and (
        file.part.max_refused_share is None
    ):
        _check(file, so_far, _UNREADABLE, _UNREADABLE_SHARE)


def _check(file: SourceFile, tally: Tally, reasons: Sequence[Reason], default_share: float) -> None:
    refused = sum(tally.refused[reason] for reason in reasons)
    if file.part.max_refused_share is not None:
        allowed = file.part.max_refused_share * tally.rows
    else:
        allowed = max(default_share * tally.rows, min(_FEW_ROWS, tally.rows / 2)) if default_share else 0
    if refused > allowed:
        reason = max(reasons, key=lambda reason: (reason in tally.examples, tally.refused[reason]))
        example = tally.examples.get(reason, "those in `rejects`")
        raise InputError(
            f"sources.{file.source}: {refused:,} of {tally.rows:,} rows are refused, most as {reason.text}, such as "
            f"{example}: {reason.remedy}. To go on without them, raise `max_refused_share`."
        )
