"""Some rows of a file, typed, with the reasons for which any are refused."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from fleetrisk.sources.files import SourceFile
from fleetrisk.sources.formats import Chunk
from fleetrisk.sources.formats.cells import Rows

REJECTS = pa.schema(
    dict.fromkeys(("source", "file", "file_id", "reason", "column", "value", "record"), pa.string())
    | {"row": pa.int64(), "byte": pa.int64()}
)
"""`row` is as an editor or a spreadsheet numbers it. In the later pieces of a huge text file, `byte` stands for it."""


class Reason(Enum):
    """Why a row is refused: what users read, the setting that may mend it, and whether healthy feeds have such rows."""

    MALFORMED = "wrong number of cells", "check `separator` and the file's quotes", False
    CUT = "cut short by the end of the file", "copy the file again, or end it with a line break if it is whole", False
    TOTAL = "row of totals", "delete it", True
    MISSING = "required value missing", "check `columns`", False
    NUMBER = "unreadable number", "set `decimal`, or list the value under `missing`", False
    TIME = (
        "unreadable time",
        "set `time_format`, list the value under `missing`, or give [date, clock] under `columns`",
        False,
    )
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
    BACKWARDS = "ends before it starts", "check `columns` and `day_first`", False
    NEGATIVE = "negative distance or time", "list the value under `missing`", False
    TOO_FAST = "faster than any truck", "check `units`, or set `times: booking`", False
    OVER_THE_WHOLE = "a part is longer than its trip", "check `units`", False
    UNDER_THE_LINE = "shorter than the straight line between its ends", "check `units`", False

    def __init__(self, text: str, remedy: str, routine: bool) -> None:
        self.text, self.remedy, self.routine = text, remedy, routine


@dataclass(frozen=True)
class Refusal:
    reason: Reason
    rejects: pa.Table


class Batch:
    def __init__(
        self,
        file: SourceFile,
        headers: dict[str, str],
        cells: dict[str, pa.Array],
        chunk: Chunk | None = None,
        within: str | None = None,
        chunk_rows: Rows | None = None,
    ) -> None:
        """Both mappings are keyed by our column names. `chunk_rows` are those of the chunk that are not empty."""
        self.file, self.headers, self.cells = file, headers, cells
        self._chunk, self._chunk_rows = chunk or Chunk({}), chunk_rows
        self._name = f"{file.name}/{within}" if within else file.name
        self.columns: dict[str, pa.Array] = {}
        self.unread: list[str] = []
        """The file's other columns."""
        self.last_column: str | None = None
        """Ours that ends each line, if one does."""
        self.kept: NDArray[np.bool_] = np.ones(len(next(iter(cells.values()), ())), bool)
        self.refusals: list[Refusal] = []
        for reason in (Reason.MALFORMED, Reason.CUT) if self._chunk.malformed else ():
            lines = [
                line for line in self._chunk.malformed if (line[0] == self._chunk.unended) == (reason is Reason.CUT)
            ]
            if lines:
                places, texts = zip(*lines, strict=True)
                self._add(reason, None, texts, texts, places)
        if total := self._chunk.total:
            self._add(Reason.TOTAL, None, [total[1]], [total[1]], [total[0]])

    def refuse(self, where: pa.Array | NDArray[np.bool_], reason: Reason, column: str) -> None:
        """A row is refused once, for the first reason found."""
        marked = where if isinstance(where, np.ndarray) else where.fill_null(False).to_numpy(False)
        if not marked.any() or not len(rows := np.flatnonzero(marked & self.kept)):
            return
        self.kept[rows] = False
        text = {name: cells.take(rows).cast(pa.string()).to_pylist() for name, cells in self.cells.items()}
        encode, headers = json.JSONEncoder(ensure_ascii=False).encode, [self.headers[name] for name in text]
        records = [encode(dict(zip(headers, row, strict=True))) for row in zip(*text.values(), strict=True)]
        places = self.places(rows).tolist()
        if places[-1] == self._chunk.unended and reason in (Reason.TIME, Reason.NUMBER) and column == self.last_column:
            self._add(Reason.CUT, self.headers[column], [text[column].pop()], [records.pop()], [places.pop()])
        if places:
            self._add(reason, self.headers[column], text[column], records, places)

    def places(self, rows: Rows) -> Rows:
        return self._chunk.places(rows if self._chunk_rows is None else self._chunk_rows[rows])

    def _add(
        self, reason: Reason, column: str | None, values: Sequence[str], records: Sequence[str], places: Sequence[int]
    ) -> None:
        same = (self.file.source, self._name, self.file.id, reason.text, column)
        columns = [pa.repeat(pa.scalar(value, pa.string()), len(records)) for value in same]
        where = [places if unit == self._chunk.unit else pa.nulls(len(records), pa.int64()) for unit in ("row", "byte")]
        self.refusals.append(Refusal(reason, pa.table([*columns, values, records, *where], schema=REJECTS)))
