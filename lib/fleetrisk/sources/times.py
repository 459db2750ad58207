"""Cells as instants and as calendar dates."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import date, datetime
from functools import lru_cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from dateutil import parser

from fleetrisk.errors import InputError
from fleetrisk.sources.faults import Undecided
from fleetrisk.sources.text import Further, holds_any, is_text, plain
from fleetrisk.sources.zones import DAY_MS, INSTANT, WALL, localised

_SPREADSHEET_EPOCH_DAYS = 25_569

_DATE_AND_CLOCK = (
    r"(?i)^\s*(?P<date>.+?)"
    r"(?:[T\s,:]+(?P<hour>\d\d?):(?P<minute>[0-5]\d)(?::(?P<second>[0-5]\d(?:[.,]\d+)?))?[\s\pZ]*(?P<half>[ap]m)?"
    r"\s*(?P<zone>(?:Z|UTC|GMT)?(?:(?P<sign>[-+])(?P<zone_hour>\d\d):?(?P<zone_minute>\d\d)?)?))?\s*$"
)
_WEEKDAY = r"(?i:mon|tue|wed|thu|fri|sat|sun)[a-zA-Z]*\.?"
_BEFORE_DATE = rf"(?:'|{_WEEKDAY},? *)"
_AFTER_DATE = rf"(?:\.?(?:,? \(?{_WEEKDAY}\)?)?)"
_YEAR_LAST = re.compile(rf"{_BEFORE_DATE}?(\d\d?)([-/. ]) ?(\d\d?)\2 ?(\d\d|\d{{4}}){_AFTER_DATE}")
_YEAR_FIRST = re.compile(
    rf"{_BEFORE_DATE}?(\d{{4}})(?:[-/._ 年] ?(\d\d?)[-/._ 月] ?(\d\d?)[日Z]?|(\d\d)(\d\d)){_AFTER_DATE}"
)
_STORED = r"^\d{4}-\d\d-\d\d( \d\d:\d\d:\d\d(\.\d+)?)?$"
"""How a spreadsheet's date cells reach us, whatever they look like on the screen."""
_LEADING_DATE, _DATE_WIDTH = r"^\s*(?P<date>\d\d?[-/. ] ?\d\d?[-/. ] ?(?:\d{4}|\d\d))(?:$|\D)", 16
_ISO = r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d(:\d\d(\.\d{1,6})?)?"
_NUMERIC_DATE = r"\d{1,4}[-/.]\d\d?[-/.]\d{1,4}"
_OTHER_DATE_AND_PLAIN_CLOCK = rf"(?!\d{{4}}-\d\d-\d\d){_NUMERIC_DATE} \d\d:\d\d(:\d\d(\.\d+)?)?Z?"
_CASTS = {
    r"\d{1,19}": pa.int64(),
    r"\d+(\.\d+)?": pa.float64(),
    _ISO + r"(Z|[-+]\d\d(:?\d\d)?)": pa.timestamp("us", "UTC"),
    _ISO: pa.timestamp("us"),
    r"\d{4}-\d\d-\d\d": pa.date32(),
}
"""The spellings that Arrow reads at full speed."""
_TELLING_ROWS, _USUAL_ROWS = 64, 1 << 18
_ORDER = "day_first", ("true", "false")
_UNIX_SECONDS = 300_000_000, 5_000_000_000
"""From 1979 to 2128."""


class _Unshown(Undecided):
    """Other rows may yet show the order."""


@dataclass(frozen=True)
class Times:
    """Each readable cell is in one of the two."""

    wall: pa.Array
    instant: pa.Array

    @property
    def has_wall_times(self) -> bool:
        return self.wall.null_count < len(self.wall)

    @property
    def are_plain_dates(self) -> bool:
        """Many exporters write a plain date as midnight UTC."""
        return not pc.equal(self.instant, pc.floor_temporal(self.instant, unit="day")).false_count

    def instants(self, timezone: str) -> tuple[pa.Array, pa.Array | None]:
        """The instants, and which wall-clock times name none: those skipped or repeated by a clock change."""
        if not self.has_wall_times:
            return self.instant, None
        instants, unclear = localised(self.wall, timezone)
        return (pc.coalesce(self.instant, instants) if self.wall.null_count else instants), unclear

    def dates(self, timezone: str) -> pa.Array:
        local = pc.local_timestamp(self.instant.cast(INSTANT if self.are_plain_dates else pa.timestamp("ms", timezone)))
        return pc.coalesce(self.wall, local).cast(pa.date32())


@dataclass
class Clock:
    """Reads the time and date columns of one file, which share an order of day and month."""

    day_first: bool | None
    time_format: str | None
    _is_inferred: bool = field(default=False, init=False)

    def convert(self, cells: pa.Array, siblings: Sequence[pa.Array], further: Further = tuple) -> Times:
        """`siblings` are all the batch's time and date columns."""
        cells = plain(cells)
        if pa.types.is_timestamp(cells.type) or pa.types.is_date(cells.type):
            return _typed(cells)
        if self.time_format:
            return _formatted(cells.cast(pa.string()), self.time_format)
        if not is_text(cells):
            return _counted(cells)
        first = next(filter(None, (cell.as_py() for cell in cells[:_TELLING_ROWS])), "")
        if re.fullmatch(_OTHER_DATE_AND_PLAIN_CLOCK, first):
            cells = self._with_iso_dates(cells, siblings, further)
            first = next(filter(None, (cell.as_py() for cell in cells[:_TELLING_ROWS])))
        for pattern, kind in _CASTS.items():
            if re.fullmatch(pattern, first):
                with suppress(pa.ArrowInvalid):
                    return self.convert(cells.cast(kind), siblings)
                with suppress(pa.ArrowInvalid):  # a few odd cells must not slow the rest
                    is_odd = pc.invert(pc.match_substring_regex(cells, f"^{pattern}$").fill_null(True))
                    usual = self.convert(pc.if_else(is_odd, None, cells).cast(kind), siblings)
                    odd = self._any_spelling(cells.filter(is_odd), siblings, further)
                    wall = pc.replace_with_mask(usual.wall, is_odd, odd.wall)
                    return Times(wall, pc.replace_with_mask(usual.instant, is_odd, odd.instant))
        return self._any_spelling(cells, siblings, further)

    def _with_iso_dates(self, cells: pa.Array, siblings: Sequence[pa.Array], further: Further) -> pa.Array:
        """A batch has few distinct dates, and Arrow reads the clocks. Cells that do not fit stay as they are."""
        halves = pc.list_slice(pc.split_pattern(cells, " ", max_splits=1), 0, 2, return_fixed_size_list=True)
        dates = pc.list_element(halves, 0).dictionary_encode()
        if self.day_first is None and any(map(_YEAR_LAST.fullmatch, dates.dictionary.to_pylist())):
            self._settle(siblings, further)
        days = [
            self._date(text) if re.fullmatch(_NUMERIC_DATE, text) else None for text in dates.dictionary.to_pylist()
        ]
        iso = pa.array(days, pa.date32()).cast(pa.string()).take(dates.indices)
        return pc.coalesce(pc.binary_join_element_wise(iso, pc.list_element(halves, 1), " "), cells)

    def _any_spelling(self, cells: pa.Array, siblings: Sequence[pa.Array], further: Further) -> Times:
        distinct = cells.dictionary_encode()
        cells = pc.utf8_normalize(distinct.dictionary, "NFKC")
        is_number = pc.match_substring_regex(cells, r"^\s*(\d+([.,]\d+)?|\d[.,]\d{14,}E\+\d\d)\s*$")
        times = self._spelt(pc.if_else(is_number, None, cells), siblings, further)
        if is_number.true_count:
            numbers = pc.replace_substring(pc.utf8_trim_whitespace(pc.if_else(is_number, cells, None)), ",", ".")
            counted = _counted(numbers.cast(pa.float64()))
            times = Times(pc.coalesce(counted.wall, times.wall), pc.coalesce(counted.instant, times.instant))
        return Times(times.wall.take(distinct.indices), times.instant.take(distinct.indices))

    def _settle(self, siblings: Sequence[pa.Array], further: Further) -> None:
        self._is_inferred = True
        try:
            self.day_first = _find_order(siblings)
        except _Unshown as doubt:
            for others in further():
                with suppress(_Unshown):
                    if (order := _find_order(others)) is not None:
                        self.day_first = order
                        return
            raise doubt from None

    def _spelt(self, cells: pa.Array, siblings: Sequence[pa.Array], further: Further) -> Times:
        fields = pc.extract_regex(cells, _DATE_AND_CLOCK)

        def piece(name: str) -> pa.Array:
            return pc.struct_field(fields, name)

        def number(name: str) -> pa.Array:
            return pc.replace_substring(pc.utf8_lpad(piece(name), 1, "0"), ",", ".").cast(pa.float64()).to_numpy(False)

        def holds(name: str, value: str) -> pa.Array:
            return pc.equal(pc.utf8_lower(piece(name)), value).fill_null(False).to_numpy(False)

        spellings = piece("date").dictionary_encode()
        distinct = spellings.dictionary.to_pylist()
        if self.day_first is None and any(map(_YEAR_LAST.fullmatch, distinct)):
            self._settle(siblings, further)
        days = pa.array([self._date(text) for text in distinct], pa.date32()).take(spellings.indices)
        hour = number("hour")
        hour = hour + 12 * (holds("half", "pm") & (hour < 12)) - 12 * (holds("half", "am") & (hour == 12))
        offset = (number("zone_hour") * 60 + number("zone_minute")) * (1 - 2 * holds("sign", "-"))
        seconds = (hour * 60 + number("minute") - offset) * 60 + number("second")
        milliseconds = days.cast(pa.int32()).to_numpy(False) * float(DAY_MS) + (seconds * 1000 + 1e-4) // 1
        stamps = pa.array(milliseconds, mask=(hour > 23) | np.isnan(milliseconds)).cast(pa.int64())
        is_wall = holds("zone", "")
        return Times(pc.if_else(is_wall, stamps, None).cast(WALL), pc.if_else(is_wall, None, stamps).cast(INSTANT))

    def _date(self, text: str) -> date | None:
        if ":" in text or len(text) > 40:
            return None  # a clock or zone that the pattern did not take must not be dropped in silence
        if parts := _YEAR_LAST.fullmatch(text):
            day, month = (parts[1], parts[3]) if self.day_first else (parts[3], parts[1])
            if self._is_inferred and int(day) <= 12 < int(month) <= 31:
                usual, odd = ("day", "month") if self.day_first else ("month", "day")
                raise Undecided(f"{text!r} has the {odd} first, and other rows the {usual}: set `day_first`", *_ORDER)
            with suppress(ValueError):
                return datetime.strptime(f"{day} {month} {parts[4]}", "%d %m %Y" if parts[4][2:] else "%d %m %y").date()
            return None
        with suppress(ValueError, OverflowError):
            if parts := _YEAR_FIRST.fullmatch(text):
                return date(*map(int, filter(None, parts.groups())))
            # A part that the text leaves out would come from the default, and so differ.
            first, second = (parser.parse(text, default=datetime(2000 + n, n, n), ignoretz=True) for n in (1, 3))
            is_named = parser.parserinfo.MONTHS[first.month - 1][0].lower() in text.lower()  # else it has guessed
            if is_named and first.date() == second.date() and first.time() == datetime.min.time():
                return first.date()
        return None


def _find_order(columns: Sequence[pa.Array]) -> bool | None:
    """Whether the day comes first. None while no date's meaning depends on it."""
    text = pa.chunked_array([column for column in map(plain, columns) if is_text(column)], pa.string())
    if any(holds_any(chunk, b"'MTWFSmtwfs") for chunk in text.chunks):
        text = pc.replace_substring_regex(text, rf"^\s*{_BEFORE_DATE}", "")
    # Only a cell's start can hold such a date, and cutting off most of the clock leaves few distinct ones.
    starts = pc.utf8_slice_codeunits(text, 0, _DATE_WIDTH).unique()
    spellings = (
        pc.struct_field(pc.extract_regex(pc.utf8_normalize(starts, "NFKC"), _LEADING_DATE), "date")
        .unique()
        .drop_null()
        .to_pylist()
    )
    dates = [parts for parts in map(_YEAR_LAST.fullmatch, spellings) if parts]
    # 23/04/05 could be either, unless the column holds a date that no year could start.
    short = [
        parts[0]
        for parts in dates
        if parts[2] != "." and len(parts[1]) == len(parts[4]) == 2 and int(parts[3]) <= 12 and int(parts[4]) <= 31
    ]
    if short and len(short) == len(dates):
        raise _Unshown(
            f"{short[0]!r} may start with the year, the month or the day: set `time_format` or `day_first`", *_ORDER
        )
    day_first, month_first = (
        [parts[0] for parts in dates if int(parts[4 - at]) <= 12 < int(parts[at]) <= 31] for at in (1, 3)
    )
    if day_first and month_first:
        raise Undecided(
            f"{day_first[0]!r} has the day first, and {month_first[0]!r} the month: set `day_first`", *_ORDER
        )
    if day_first or month_first or (dates and all(parts[2] == "." for parts in dates)):
        return not month_first
    if doubtful := [
        parts[0] for parts in dates if int(parts[1]) != int(parts[3]) and int(parts[1]) <= 12 >= int(parts[3])
    ]:
        raise _Unshown(
            f"{doubtful[0]!r} may have the day or the month first: set `day_first` to true or false", *_ORDER
        )
    return None


def _formatted(cells: pa.Array, pattern: str) -> Times:
    in_utc = bool(re.search(r"%z|Z$|UTC|GMT", pattern))
    times = _typed(_by_format(cells, pattern, in_utc))
    if in_utc or times.wall.null_count == cells.null_count or re.match("%Y.?%d", pattern):
        return times
    stored = pc.if_else(pc.match_substring_regex(cells, _STORED), cells, None)
    return Times(pc.coalesce(times.wall, _typed(_by_format(stored, "ISO8601")).wall), times.instant)


def _by_format(cells: pa.Array, pattern: str, in_utc: bool = False) -> pa.Array:
    import pandas as pd  # slow to load, and seldom needed

    text = pc.utf8_trim_whitespace(cells).to_pandas()
    return pa.array(pd.to_datetime(text, format=pattern, errors="coerce", utc=in_utc))


def _typed(stamps: pa.Array) -> Times:
    if getattr(stamps.type, "tz", None):
        return Times(_nulls(len(stamps), WALL), stamps if stamps.type == INSTANT else stamps.cast(INSTANT, safe=False))
    return Times(stamps.cast(WALL, safe=False), _nulls(len(stamps), INSTANT))


@lru_cache(maxsize=2)
def _no_times(kind: pa.DataType) -> pa.Array:
    return pa.nulls(_USUAL_ROWS, kind)


def _nulls(rows: int, kind: pa.DataType) -> pa.Array:
    """Shared, as filling a new array for each batch would cost as much as decoding one."""
    return _no_times(kind).slice(0, rows) if rows <= _USUAL_ROWS else pa.nulls(rows, kind)


def _counted(numbers: pa.Array) -> Times:
    """Unix times in any unit, spreadsheet serials and 20240131 spellings, whose plausible ranges do not meet."""
    # Small whole numbers, such as a spreadsheet's days, are all that 32 bits hold exactly.
    if numbers.type == pa.float32() and (
        rough := [x for x in numbers.unique().to_pylist() if x and (x % 1 or x > 2**24)]
    ):
        raise InputError(f"{rough[0]!r} is a time that a 32-bit float has rounded: export the column with 64 bits")
    if pa.types.is_integer(numbers.type) and numbers.null_count < len(numbers):
        least, most = pc.min_max(numbers).as_py().values()
        for unit, per_second in {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}.items():
            if _UNIX_SECONDS[0] * per_second <= least and most < _UNIX_SECONDS[1] * per_second:
                return _typed(numbers.cast(pa.int64()).view(pa.timestamp(unit, "UTC")))
    numbers = numbers.cast(pa.float64(), safe=False)
    values = numbers.to_numpy(False)

    def between(low: int, high: int, milliseconds: pa.Array, kind: pa.DataType) -> pa.Array:
        return pa.array(milliseconds, mask=~((values >= low) & (values < high))).cast(pa.int64(), safe=False).cast(kind)

    def spelt(digits: int, pattern: str) -> pa.Array:
        day = 10 ** (digits - 8)
        fits = (values >= 19_000_000 * day) & (values < 22_000_000 * day)
        fits |= (values >= 99_991_231 * day) & (values < 99_991_232 * day)
        if not fits.any():
            return pa.nulls(len(values), WALL)
        return _by_format(pa.array(values, mask=~fits).cast(pa.int64(), safe=False).cast(pa.string()), pattern).cast(
            WALL
        )

    instant = pa.nulls(len(values), INSTANT)
    for per_second in (1, 10**3, 10**6, 10**9):
        if instant.null_count > numbers.null_count:
            found = between(
                _UNIX_SECONDS[0] * per_second,
                _UNIX_SECONDS[1] * per_second,
                values * (1000 / per_second) + 1e-3,
                INSTANT,
            )
            instant = pc.coalesce(instant, found)
    if instant.null_count == numbers.null_count:
        return _typed(instant)
    serials = between(20_000, 80_000, ((values - _SPREADSHEET_EPOCH_DAYS) * DAY_MS).round(), WALL)
    return Times(pc.coalesce(serials, spelt(8, "%Y%m%d"), spelt(12, "%Y%m%d%H%M"), spelt(14, "%Y%m%d%H%M%S")), instant)
