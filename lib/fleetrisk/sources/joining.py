"""Values that a file spreads over several columns, or packs into one."""

import re
from collections.abc import Sequence

import pyarrow as pa
import pyarrow.compute as pc

from fleetrisk.sources.text import plain, trimmed

_SPREADSHEET_EPOCH_DAYS = 25_569
_NO_CLOCK = r"[T ]00:00(:00(\.0+)?)?Z?$"
_NO_DATE = r"^(1899-12-3[01]|1900-01-01|1970-01-01)[T ]"


def joined_time(pieces: Sequence[pa.Array], missing: Sequence[str]) -> pa.Array:
    """As text, from [date, clock] or [year, month, day, hour, minute, second]. Null if any piece is."""
    texts = [trimmed(plain(piece), missing) for piece in pieces]
    if len(texts) == 2:
        return pc.binary_join_element_wise(_date(texts[0]), _clock(texts[1]), " ")
    date = pc.binary_join_element_wise(texts[0], *(pc.utf8_lpad(text, 2, "0") for text in texts[1:3]), "-")
    if len(texts) == 3:
        return date
    clock = pc.binary_join_element_wise(*(pc.utf8_lpad(text, 2, "0") for text in texts[3:]), ":")
    return pc.binary_join_element_wise(date, clock, " ")


def _date(text: pa.Array) -> pa.Array:
    distinct = text.dictionary_encode()
    text = pc.replace_substring_regex(distinct.dictionary, _NO_CLOCK, "")
    serials = pc.if_else(pc.match_substring_regex(text, r"^[2-7]\d{4}$"), text, None).cast(pa.int32())
    dates = pc.subtract(serials, pa.scalar(_SPREADSHEET_EPOCH_DAYS, pa.int32())).view(pa.date32())
    return pc.coalesce(dates.cast(pa.string()), text).take(distinct.indices)


def _clock(text: pa.Array) -> pa.Array:
    """Bare digits must keep their leading zeros: 905 could be five past nine, or nine minutes past midnight."""
    distinct = text.dictionary_encode()
    text = pc.replace_substring_regex(distinct.dictionary, _NO_DATE, "")
    shares = pc.if_else(pc.match_substring_regex(text, r"^0([.,]\d{4,}|[.,](5|25|75|[1368][27]5))?$"), text, None)
    seconds = pc.round(pc.multiply(pc.replace_substring(shares, ",", ".").cast(pa.float64()), 86_400))
    of_day = pc.min_element_wise(seconds, 86_399, skip_nulls=False).cast(pa.int32()).view(pa.time32("s"))
    text = pc.replace_substring_regex(text, r"^(\d\d)(\d\d)(\d\d)$", r"\1:\2:\3")
    if not pc.match_substring_regex(distinct.dictionary, r"^(\d{5,6})$").true_count:
        text = pc.replace_substring_regex(text, r"^(\d\d)(\d\d)$", r"\1:\2")
    return pc.coalesce(of_day.cast(pa.string()), text).take(distinct.indices)


def split_position(cells: pa.Array, ours: str, header: str) -> pa.Array:
    """One of "latitude, longitude", or of the reverse where the header says so. Other cells stay, to be refused."""
    is_first = ours.endswith("lat") != bool(re.search(r"(lon|lng).*lat", header.lower()))
    number = r"([-+]?\d+(?:\.\d+)?)"
    return pc.replace_substring_regex(
        cells, rf"^[\s(\[]*{number}\s*[,; ]\s*{number}[\s)\]]*$", r"\1" if is_first else r"\2"
    )
