"""A study's result tables, kept in the lake so that its report can be drawn again without refitting."""

import json
import math
from collections.abc import Mapping
from datetime import date
from typing import Any

import pandas as pd

from fleetrisk.errors import FleetriskError
from fleetrisk.registry import artifacts
from fleetrisk.store import Lake

FORMAT_VERSION = 1

Records = list[dict[str, Any]]


def records_of(table: pd.DataFrame) -> Records:
    """In strict JSON's values: what is missing or infinite becomes None, and dates become text."""
    return [{str(name): _plain(value) for name, value in row.items()} for row in table.to_dict("records")]


def _plain(value: Any) -> Any:
    if isinstance(value, list):
        return list(map(_plain, value))
    if pd.isna(value) or (isinstance(value, float) and math.isinf(value)):
        return None
    return value.isoformat() if isinstance(value, date) else value


def save_results(lake: Lake, tables: Mapping[str, pd.DataFrame]) -> str:
    """Returns the hash under which they are kept."""
    document = {"format_version": FORMAT_VERSION, "tables": {name: records_of(rows) for name, rows in tables.items()}}
    return artifacts.put(lake, json.dumps(document, allow_nan=False).encode())


def load_results(lake: Lake, content_hash: str) -> dict[str, Records]:
    document = json.loads(artifacts.get(lake, content_hash))
    if (found := document["format_version"]) > FORMAT_VERSION:
        raise FleetriskError(
            f"the study's results have format {found}, and this release reads {FORMAT_VERSION}: upgrade"
        )
    return document["tables"]
