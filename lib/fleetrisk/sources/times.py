"""Cells as instants and as calendar dates."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, datetime

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from dateutil import parser

from fleetrisk.errors import InputError
from fleetrisk.sources.text import is_text, plain

WALL, INSTANT = pa.timestamp("ms"), pa.timestamp("ms", "UTC")
_DAY_MS = 86_400_000
_SPREADSHEET_EPOCH_DAYS = 25_569

_DATE_AND_CLOCK = (
    r"(?i)^\s*(?P<date>.+?)"
    r"(?:[T\s,:]+(?P<hour>\d\d?):(?P<minute>[0-5]\d)(?::(?P<second>[0-5]\d(?:[.,]\d+)?))?[\s\pZ]*(?P<half>[ap]m)?"
    r"\s*(?P<zone>(?:Z|UTC|GMT)?(?:(?P<sign>[-+])(?P<zone_hour>\d\d):?(?P<zone_minute>\d\d)?)?))?\s*$"
)
_YEAR_LAST = re.compile(r"(\d\d?)([-/. ]) ?(\d\d?)\2 ?(\d\d|\d{4})")


@dataclass(frozen=True)
class Times:
    """Each readable cell is in one of the two."""

    wall: pa.Array
    instant: pa.Array

    def instants(self, timezone: str) -> tuple[pa.Array, pa.Array | None]:
        """The instants, and which wall-clock times name none: those skipped or repeated by a clock change."""
        if self.wall.null_count == len(self.wall):
            return self.instant, None
        early, late = (
            pc.assume_timezone(self.wall, timezone, ambiguous=side, nonexistent=side).cast(INSTANT)
            for side in ("earliest", "latest")
        )
        return pc.coalesce(self.instant, early), pc.not_equal(early, late)

    def dates(self, timezone: str) -> pa.Array:
        # Many exporters write a plain date as midnight UTC.
        are_dates = pc.all(pc.equal(self.instant, pc.floor_temporal(self.instant, unit="day"))).as_py()
        local = pc.local_timestamp(self.instant.cast(INSTANT if are_dates else pa.timestamp("ms", timezone)))
        return pc.coalesce(self.wall, local).cast(pa.date32())


@dataclass
class Clock:
    """Reads the time and date columns of one file, which share an order of day and month."""

    day_first: bool | None
    time_format: str | None

    def convert(self, cells: pa.Array, siblings: Sequence[pa.Array]) -> Times:
        """`siblings` are all the batch's time and date columns."""
        cells = plain(cells)
        if pa.types.is_timestamp(cells.type) or pa.types.is_date(cells.type):
            return _typed(cells)
        if self.time_format:
            in_utc = re.search(r"%z|Z$|UTC|GMT", self.time_format)
            return _typed(_by_format(cells.cast(pa.string()), self.time_format, bool(in_utc)))
        if not is_text(cells):
            return _counted(cells.cast(pa.float64(), safe=False))
        for kind in (pa.float64(), pa.timestamp("us", "UTC"), pa.timestamp("us")):
            with suppress(pa.ArrowInvalid):
                cells[:64].cast(kind)  # a cast is slow to fail on a whole column
                return self.convert(cells.cast(kind), siblings)
        cells = pc.utf8_normalize(cells, "NFKC")
        is_number = pc.match_substring_regex(cells, r"^\s*\d+([.,]\d+)?\s*$")
        numbers = pc.replace_substring(pc.utf8_trim_whitespace(pc.if_else(is_number, cells, None)), ",", ".")
        counted = _counted(numbers.cast(pa.float64()))
        spelt = self._spelt(pc.if_else(is_number, None, cells), siblings)
        return Times(pc.coalesce(counted.wall, spelt.wall), pc.coalesce(counted.instant, spelt.instant))

    def _spelt(self, cells: pa.Array, siblings: Sequence[pa.Array]) -> Times:
        fields = pc.extract_regex(cells, _DATE_AND_CLOCK)

        def field(name: str) -> pa.Array:
            return pc.struct_field(fields, name)

        def number(name: str) -> pa.Array:
            return pc.replace_substring(pc.utf8_lpad(field(name), 1, "0"), ",", ".").cast(pa.float64()).to_numpy(False)

        def holds(name: str, value: str) -> pa.Array:
            return pc.equal(pc.utf8_lower(field(name)), value).fill_null(False).to_numpy(False)

        spellings = field("date").dictionary_encode()
        distinct = spellings.dictionary.to_pylist()
        if self.day_first is None and any(map(_YEAR_LAST.fullmatch, distinct)):
            self.day_first = _find_order(siblings)
        days = pa.array([self._date(text) for text in distinct], pa.date32()).take(spellings.indices)
        hour = number("hour")
        hour = hour + 12 * (holds("half", "pm") & (hour < 12)) - 12 * (holds("half", "am") & (hour == 12))
        offset = (number("zone_hour") * 60 + number("zone_minute")) * (1 - 2 * holds("sign", "-"))
        seconds = (hour * 60 + number("minute") - offset) * 60 + number("second")
        milliseconds = days.cast(pa.int32()).to_numpy(False) * float(_DAY_MS) + (seconds * 1000 + 1e-4) // 1
        stamps = pa.array(milliseconds, mask=(hour > 23) | np.isnan(milliseconds)).cast(pa.int64())
        is_wall = holds("zone", "")
        return Times(pc.if_else(is_wall, stamps, None).cast(WALL), pc.if_else(is_wall, None, stamps).cast(INSTANT))

    def _date(self, text: str) -> date | None:
        if ":" in text or len(text) > 40:
            return None  # a clock or zone that the pattern did not take must not be dropped in silence
        if parts := _YEAR_LAST.fullmatch(text):
            day, month = (parts[1], parts[3]) if self.day_first else (parts[3], parts[1])
            with suppress(ValueError):
                return datetime.strptime(f"{day} {month} {parts[4]}", "%d %m %Y" if parts[4][2:] else "%d %m %y").date()
            return None
        with suppress(ValueError, OverflowError):
            # A part that the text leaves out would come from the default, and so differ.
            first, second = (parser.parse(text, default=datetime(2000 + n, n, n), ignoretz=True) for n in (1, 3))
            if first.date() == second.date() and first.time() == datetime.min.time():
                return first.date()
        return None


def _find_order(columns: Sequence[pa.Array]) -> bool | None:
    """Whether the day comes first. None while no date's meaning depends on it."""
    text = pa.chunked_array([column for column in map(plain, columns) if is_text(column)], pa.string())
    spellings = pc.struct_field(pc.extract_regex(text, _DATE_AND_CLOCK), "date").unique().drop_null().to_pylist()
    dates = [parts for parts in map(_YEAR_LAST.fullmatch, spellings) if parts]
    # 23/04/05 could be either, unless the column holds a date that no year could start.
    short = [
        parts[0]
        for parts in dates
        if parts[2] != "." and len(parts[1]) == len(parts[4]) == 2 and int(parts[3]) <= 12 and int(parts[4]) <= 31
    ]
    if short and len(short) == len(dates):
        raise InputError(
            f"{short[0]!r} may start with the year, the month or the day: set `time_format` or `day_first`"
        )
    day_first, month_first = (
        [parts[0] for parts in dates if int(parts[4 - at]) <= 12 < int(parts[at]) <= 31] for at in (1, 3)
    )
    if day_first and month_first:
        raise InputError(f"{day_first[0]!r} has the day first, and {month_first[0]!r} the month: set `day_first`")
    if day_first or month_first or all(parts[2] == "." for parts in dates):
        return not month_first
    if doubtful := [
        parts[0] for parts in dates if int(parts[1]) != int(parts[3]) and int(parts[1]) <= 12 >= int(parts[3])
    ]:
        raise InputError(f"{doubtful[0]!r} may have the day or the month first: set `day_first` to true or false")
    return None


def _by_format(cells: pa.Array, pattern: str, in_utc: bool = False) -> pa.Array:
    # The year 9999 stands for never, and pandas ends in 2262.
    text = pc.replace_substring_regex(pc.utf8_trim_whitespace(cells), r"(^|[-/ ]|\.\d\d\.)9999", r"\12200")
    return pa.array(pd.to_datetime(text.to_pandas(), format=pattern, errors="coerce", utc=in_utc))


def _typed(stamps: pa.Array) -> Times:
    if getattr(stamps.type, "tz", None):
        return Times(pa.nulls(len(stamps), WALL), stamps.cast(INSTANT, safe=False))
    return Times(stamps.cast(WALL, safe=False), pa.nulls(len(stamps), INSTANT))


def _counted(numbers: pa.Array) -> Times:
    """Unix times in any unit, spreadsheet serials and 20240131 spellings, whose plausible ranges do not meet."""
    values = numbers.to_numpy(False)

    def between(low: float, high: float, milliseconds: pa.Array, kind: pa.DataType) -> pa.Array:
        return pa.array(milliseconds, mask=~((values >= low) & (values < high))).cast(pa.int64(), safe=False).cast(kind)

    def spelt(digits: int, pattern: str) -> pa.Array:
        fits = (values >= 19 * 10 ** (digits - 2)) & (values < 22 * 10 ** (digits - 2)) | (
            values // 10 ** (digits - 8) == 99991231
        )
        if not fits.any():
            return pa.nulls(len(values), WALL)
        return _by_format(pa.array(values, mask=~fits).cast(pa.int64(), safe=False).cast(pa.string()), pattern).cast(
            WALL
        )

    # Unix times from 1979 to 2128, in seconds, milliseconds, microseconds and nanoseconds.
    instant = pa.nulls(len(values), INSTANT)
    for per_second in (1, 1e3, 1e6, 1e9):
        if instant.null_count > numbers.null_count:
            found = between(3e8 * per_second, 5e9 * per_second, values * (1000 / per_second) + 1e-3, INSTANT)
            instant = pc.coalesce(instant, found)
    if instant.null_count == numbers.null_count:
        return _typed(instant)
    serials = between(20_000, 80_000, ((values - _SPREADSHEET_EPOCH_DAYS) * _DAY_MS).round(), WALL)
    return Times(pc.coalesce(serials, spelt(8, "%Y%m%d"), spelt(12, "%Y%m%d%H%M"), spelt(14, "%Y%m%d%H%M%S")), instant)
