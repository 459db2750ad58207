"""One spelling for column names, so that `Vehicle ID` and `vehicle_id` meet, and Delta accepts them."""

import re
import unicodedata
from functools import lru_cache


@lru_cache(maxsize=1 << 14)
def column_name(header: str) -> str:
    return re.sub(r"[\W_]+", "_", unicodedata.normalize("NFKC", header).lower()).strip("_")
