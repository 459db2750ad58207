"""Some rows of a file, typed, with the reasons for which any are refused."""

import json
from dataclasses import dataclass
from enum import Enum

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from fleetrisk.sources.files import SourceFile

REJECTS = pa.schema(dict.fromkeys(("source", "file", "file_id", "reason", "column", "value", "record"), pa.string()))


class Reason(Enum):
    """Why a row is refused: what users read, the setting that may mend it, and whether healthy feeds have such rows."""

    MALFORMED = "wrong number of cells", "check `separator` and the file's quotes", False
    MISSING = "required value missing", "check `columns`", False
    NUMBER = "unreadable number", "set `decimal`, or list the value under `missing`", False
    TIME = "unreadable time", "set `time_format`, or list the value under `missing`", False
    FLAG = "unreadable yes or no", "write 1 or 0, or list the value under `missing`", False
    LOAD_STATE = "unknown load state", "list the value under `load_states` or `missing`", False
    CLOCK_CHANGE = (
        "time skipped or repeated by a clock change",
        "check `timezone`, or export times with an offset",
        True,
    )
    NO_FIX = "no position fix", "check `columns`", True
    OFF_THE_MAP = "position out of range", "check `units`, and that `lat` and `lon` are not swapped", True
    TOO_EARLY = "time too early or rolled over", "set `earliest`", True
    FUTURE_DATE = "date in the future", "check `day_first` and `time_format`", False
    STALE = "far older than the rest of its file", "raise `max_late_days`", False
    TOO_LATE = "time in the future", "set `latest`", True

    def __init__(self, text: str, remedy: str, routine: bool) -> None:
        self.text, self.remedy, self.routine = text, remedy, routine


@dataclass(frozen=True)
class Refusal:
    reason: Reason
    rejects: pa.Table


class Batch:
    def __init__(self, file: SourceFile, headers: dict[str, str], cells: dict[str, pa.Array]) -> None:
        """Both mappings are keyed by our column names."""
        self.file, self._headers, self._cells = file, headers, cells
        self.columns: dict[str, pa.Array] = {}
        self.unread: list[str] = []
        """The file's other columns."""
        self.kept: NDArray[np.bool_] = np.ones(len(next(iter(cells.values()), ())), bool)
        self.refusals: list[Refusal] = []

    def refuse(self, where: pa.Array | NDArray[np.bool_], reason: Reason, column: str) -> None:
        """A row is refused once, for the first reason found."""
        marked = where if isinstance(where, np.ndarray) else where.fill_null(False).to_numpy(False)
        if not marked.any() or not len(rows := np.flatnonzero(marked & self.kept)):
            return
        self.kept[rows] = False
        text = {name: cells.take(rows).cast(pa.string()).to_pylist() for name, cells in self._cells.items()}
        records = [
            json.dumps(dict(zip(self._headers.values(), row, strict=True)), ensure_ascii=False)
            for row in zip(*text.values(), strict=True)
        ]
        self._add(reason, self._headers[column], text[column], records)

    def refuse_lines(self, lines: list[str]) -> None:
        if lines:
            self._add(Reason.MALFORMED, None, lines, lines)

    def _add(self, reason: Reason, column: str | None, values: list[str], records: list[str]) -> None:
        same = (self.file.source, self.file.name, self.file.id, reason.text, column)
        columns = [*([value] * len(records) for value in same), values, records]
        self.refusals.append(Refusal(reason, pa.table(columns, schema=REJECTS)))
