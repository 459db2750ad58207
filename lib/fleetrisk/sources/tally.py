"""What became of a file's rows, and whether too many were refused to go on."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Self

from fleetrisk.errors import InputError
from fleetrisk.sources.batch import Batch, Reason
from fleetrisk.sources.files import SourceFile

_UNREADABLE_SHARE = 0.05
_ROUTINE_SHARE = 0.25
_FEW_ROWS = 10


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

    def count(self, batch: Batch) -> None:
        self.rows += int(batch.kept.sum())
        self.columns |= batch.columns.keys()
        self.unread.update(batch.unread)
        for refusal in batch.refusals:
            self.rows += len(refusal.rejects)
            self.refused[refusal.reason] += len(refusal.rejects)
            first = refusal.rejects.slice(0, 1).to_pylist()[0]
            where = f"{first['file']}, column {first['column']!r}" if first["column"] else first["file"]
            self.examples.setdefault(refusal.reason, f"{(first['value'] or '')[:80]!r} in {where}")

    def __iadd__(self, other: Self) -> Self:
        self.rows += other.rows
        self.refused.update(other.refused)
        self.examples = other.examples | self.examples
        self.columns |= other.columns
        self.unread |= other.unread
        self.days.update(other.days)
        self.strays.update(other.strays)
        return self


def checked_tallies(
    files: Sequence[SourceFile], shares: Iterable[dict[str, Tally]], earlier: Iterable[tuple[SourceFile, Tally]] = ()
) -> list[tuple[SourceFile, Tally]]:
    """Adds up tallies by file id, and stops where refusals point to a wrong setting rather than to a few bad rows.

    Unreadable rows are judged by file, since one file may be spelt unlike the rest. Bad fixes are judged by part,
    since one receiver, or the hour of a clock change, may spoil a whole small file. The `earlier` files count
    towards their parts.
    """
    totals: dict[str, Tally] = defaultdict(Tally)
    for share in shares:
        for file_id, tally in share.items():
            totals[file_id] += tally
    tallies = [(file, totals[file.id]) for file in files]
    parts: dict[tuple[str, int], tuple[SourceFile, Tally]] = {}
    for file, tally in tallies:
        _check(file, tally, [reason for reason in Reason if not reason.routine], _UNREADABLE_SHARE)
        _, pooled = parts.setdefault((file.source, file.part_index), (file, Tally()))
        pooled += tally
    for file, tally in earlier:
        _, pooled = parts.get((file.source, file.part_index), (file, Tally()))
        pooled += tally
    for file, pooled in parts.values():
        _check(file, pooled, list(Reason), _ROUTINE_SHARE)
    return tallies


def _check(file: SourceFile, tally: Tally, reasons: Sequence[Reason], default_share: float) -> None:
    refused = sum(tally.refused[reason] for reason in reasons)
    if file.part.max_refused_share is not None:
        allowed = file.part.max_refused_share * tally.rows
    else:
        allowed = max(default_share * tally.rows, min(_FEW_ROWS, tally.rows / 2))
    if refused > allowed:
        reason = max(reasons, key=lambda reason: (reason in tally.examples, tally.refused[reason]))
        example = tally.examples.get(reason, "those in `rejects`")
        raise InputError(
            f"sources.{file.source}: {refused:,} of {tally.rows:,} rows are refused, most as {reason.text}, such as "
            f"{example}: {reason.remedy}. To go on without them, raise `max_refused_share`."
        )
