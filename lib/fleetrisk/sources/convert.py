"""From cells to typed columns in our units."""

from collections.abc import Callable, Collection, Iterable
from dataclasses import replace
from datetime import date, timedelta

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fleetrisk.config.columns import Column, Kind
from fleetrisk.config.sources import Part, TripPart
from fleetrisk.errors import InputError
from fleetrisk.sources.batch import Batch, Reason
from fleetrisk.sources.durations import with_durations
from fleetrisk.sources.faults import Undecided
from fleetrisk.sources.formats import MISSING, Cells
from fleetrisk.sources.labels import zone_of
from fleetrisk.sources.numbers import CURRENCY, Numbers
from fleetrisk.sources.swapped_dates import require_unswapped_dates
from fleetrisk.sources.text import is_text, plain, to_flags, to_keys, to_words, trimmed
from fleetrisk.sources.times import Clock
from fleetrisk.sources.zones import INSTANT

ARROW_TYPES: dict[Kind, pa.DataType] = {
    "id": pa.string(),
    "text": pa.string(),
    "number": pa.float64(),
    "integer": pa.int64(),
    "time": INSTANT,
    "date": pa.date32(),
    "flag": pa.bool_(),
}
NUMBERS, TIMES, WORDS = ("number", "integer"), ("time", "date"), ("id", "text")
_UNREADABLE = {"time": Reason.TIME, "date": Reason.TIME, "flag": Reason.FLAG}
_ZONE_SLACK = timedelta(days=1)

Raw = dict[Column, pa.Array]


class Converter:
    """Keeps what a file has shown of its spelling from one batch to the next.

    `further` gives cells from elsewhere in the file. With no `timezone`, the fleet spans several.
    """

    def __init__(
        self,
        part: Part,
        cells: Cells,
        columns: Collection[Column],
        timezone: str | None,
        further: Callable[[], Iterable[Raw]],
    ) -> None:
        self.missing = (*MISSING, *part.missing)
        self._part, self._timezone, self._further = part, timezone, further
        self._from_text, self._from_sheet = cells.separator is not None, cells.sheet is not None
        points_may_group = cells.separator == ";" or any(column.quantity == "money" for column in columns)
        self.numbers = Numbers(part.decimal, points_may_group, part.missing)
        self.clock = Clock(part.day_first, part.time_format)
        self._currencies: set[str] = set()
        self._shares_a_date, self._starts = _shares_a_date(part), pa.nulls(0)
        self.zones: dict[str, str] = {}
        """In which each column's times without an offset were taken, if it had any."""

    def fill(self, batch: Batch, raw: Raw) -> None:
        try:
            self.numbers.settle(
                _of(raw, NUMBERS), lambda: (_of(more, NUMBERS) for more in self._further()), self._from_text
            )
        except Undecided as doubt:
            numbers = {column.name: plain(cells) for column, cells in raw.items() if column.kind in NUMBERS}
            marked = (
                name
                for name, cells in numbers.items()
                if is_text(cells) and pc.match_substring(cells, doubt.example).true_count
            )
            raise _in_column(doubt, batch.headers[next(marked, next(iter(numbers)))]) from None
        for column, cells in raw.items():
            try:
                values = batch.columns[column.name] = self._convert(batch, column, raw)
            except (InputError, pa.ArrowNotImplementedError) as error:
                raise _in_column(error, batch.headers[column.name]) from None
            if values.null_count > cells.null_count and column.kind not in WORDS:
                batch.refuse(
                    self._unreadable(column, cells, values), _UNREADABLE.get(column.kind, Reason.NUMBER), column.name
                )
            if values.null_count and column.required:
                # A receiver with no fix leaves its position empty, which is no fault of the config.
                reason = Reason.NO_FIX if column.quantity == "angle" else Reason.MISSING
                batch.refuse(values.is_null(), reason, column.name)
            if column.in_the_past:
                batch.refuse(pc.greater(values, date.today() + _ZONE_SLACK), Reason.FUTURE_DATE, column.name)

    def _unreadable(self, column: Column, cells: pa.Array, values: pa.Array) -> np.ndarray:
        """Where a cell gave no value, and is no code for none."""
        marked: np.ndarray = pc.and_(values.is_null(), cells.is_valid()).to_numpy(False)
        odd = plain(cells.filter(marked)).dictionary_encode()
        is_written = trimmed(odd.dictionary, self.missing).is_valid()
        if column.kind in NUMBERS:
            is_written = pc.and_(is_written, pc.is_inf(self.numbers.parse(odd.dictionary)).fill_null(True))
        marked[np.flatnonzero(marked)] = is_written.take(odd.indices).fill_null(False).to_numpy(False)
        return marked

    def _require_one_currency(self, cells: pa.Array) -> None:
        if is_text(cells):
            signs = pc.extract_regex(pc.utf8_normalize(cells, "NFKC"), f"(?P<sign>{CURRENCY})")
            self._currencies.update(pc.struct_field(signs, "sign").unique().drop_null().to_pylist())
        if len(self._currencies) > 1:
            raise InputError(f"amounts are in {' and '.join(sorted(self._currencies))}: bring them to one currency")

    def _convert(self, batch: Batch, column: Column, raw: Raw) -> pa.Array:
        cells = raw[column]
        if column.kind == "id" and column.required:
            return to_keys(cells, MISSING)  # a code for no value, such as 99, may well be a vehicle's number
        if column.kind in WORDS:
            return to_words(cells, self.missing, lower=column.kind == "text")
        if column.kind == "flag":
            return to_flags(cells, self.missing)
        if column.kind in NUMBERS:
            if column.quantity == "money":
                self._require_one_currency(plain(cells))
            scale = self._part.scale(column)

            def scaled(cells: pa.Array) -> pa.Array:
                return self.numbers.convert(cells) if scale == 1 else pc.multiply(self.numbers.convert(cells), scale)

            numbers = with_durations(plain(cells), scaled) if column.quantity == "duration" else scaled(cells)
            return numbers if column.kind == "number" else numbers.cast(pa.int64())
        if self._from_sheet:
            require_unswapped_dates(plain(cells))
        if self._part.missing and is_text(plain(cells)):
            cells = trimmed(cells, self.missing)
        times = self.clock.convert(cells, _of(raw, TIMES), lambda: (_of(more, TIMES) for more in self._further()))
        if column.name == "start_time":
            self._starts = times.wall
        elif column.name == "end_time" and self._shares_a_date:
            next_day = pc.add(times.wall, pa.scalar(timedelta(days=1), pa.duration("ms")))
            is_overnight = pc.less(times.wall, self._starts).fill_null(False)
            times = replace(times, wall=pc.if_else(is_overnight, next_day, times.wall))
        if column.kind == "date":
            if column.keeps_instant and not times.are_plain_dates:
                batch.columns[f"{column.name}_instant"] = times.instant
            return times.dates(self._timezone or "UTC")
        if not times.has_wall_times:
            return times.instant
        zone = self.zones[column.name] = self._part.timezone or zone_of(batch.headers[column.name], self._timezone)
        instants, unclear = times.instants(zone)
        if unclear is not None:
            batch.refuse(unclear, Reason.CLOCK_CHANGE, column.name)
        return instants


def _shares_a_date(part: Part) -> bool:
    """Whether a trip has one date for both of its clocks, so that an earlier end is on the next day."""
    start, end = (part.columns.get(name) for name in ("start_time", "end_time"))
    if not (isinstance(part, TripPart) and isinstance(start, list) and isinstance(end, list)):
        return False
    pieces = 1 if len(start) == 2 else 3
    return start[:pieces] == end[:pieces]


def _of(raw: Raw, kinds: Collection[str]) -> list[pa.Array]:
    return [cells for column, cells in raw.items() if column.kind in kinds]


def _in_column(error: Exception, header: str) -> Undecided:
    setting, choices = (error.setting, error.choices) if isinstance(error, Undecided) else ("", ())
    return Undecided(f"column {header!r}: {error}", setting, choices, header)
