"""How many claims are too recent to be studied. A first export often covers only a few months."""

from datetime import timedelta

import pyarrow as pa
import pyarrow.compute as pc

from fleetrisk.config.sources import ClaimTerms

NOTABLE_SHARE = 0.25


def immature_share(claims: list[pa.Table], terms: ClaimTerms) -> float:
    dated = [rows for rows in claims if len(rows) and "date" in rows.column_names]
    if not dated or not terms.immature_days:
        return 0
    names = ("date", "report_date", "valuation_date")
    ends = (pc.max(rows[name]).as_py() for rows in dated for name in names if name in rows.column_names)
    last_mature = (terms.valued_on or max(filter(None, ends))) - timedelta(terms.immature_days)
    return sum(pc.sum(pc.greater(rows["date"], last_mature)).as_py() for rows in dated) / sum(map(len, dated))
