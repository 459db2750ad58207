"""The row of totals that a spreadsheet's user puts under a table."""

import re
from collections.abc import Iterable, Sequence

_LABEL = r"(?i)\W*(grand total|totals?|totale|totaal|sum|summe|gesamt|合计|总计|итого)\W*"


def is_total(last: Sequence[str], labels_above: Iterable[str]) -> bool:
    """A label and then figures alone. `labels_above` are the first cells of other rows, where it may be a category."""
    return (
        len(last) > 1
        and bool(re.fullmatch(_LABEL, last[0]))
        and not any(map(str.isalpha, "".join(last[1:])))
        and last[0] not in labels_above
    )
