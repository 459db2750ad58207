"""One spelling for column names, so that `Vehicle ID` and `vehicle_id` meet, and Delta accepts them."""

import re
import unicodedata
from collections.abc import Iterable
from functools import lru_cache


@lru_cache(maxsize=1 << 14)
def column_name(header: str) -> str:
    return re.sub(r"[\W_]+", "_", unicodedata.normalize("NFKC", header).lower()).strip("_")


def word(label: str) -> str:
    """A label among a column's values, such as a road class, as it is matched. Signs alone stay as they are."""
    return column_name(label) or label


def require_one_meaning(meanings: Iterable[tuple[str, object]]) -> None:
    """Otherwise the order of the config's lines would decide."""
    known: dict[str, object] = {}
    for label, meaning in meanings:
        if (first := known.setdefault(word(label), meaning)) != meaning:
            raise ValueError(f"{label!r} is listed for both {first} and {meaning}, letter case and spacing aside")
