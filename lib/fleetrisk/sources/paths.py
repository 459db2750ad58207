"""Columns that a file's path holds: in folders like `region=west`, or where `from_path` says."""

import re
from functools import lru_cache
from urllib.parse import unquote

from fleetrisk.sources.faults import Undecided

_HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"


def path_columns(name: str, template: str | None) -> dict[str, str | None]:
    folders = [step.partition("=") for step in name.split("/")[:-1] if "=" in step]
    columns = {unquote(key): None if value == _HIVE_NULL else unquote(value) for key, _, value in folders}
    if template is None:
        return columns
    names, pattern = _compiled(template)
    if not (found := pattern.search(name)):
        raise Undecided(f"its path does not end like {template!r}: mend `from_path`, or narrow `path`", "from_path")
    return columns | dict(zip(names, found.groups(), strict=True))


@lru_cache
def _compiled(template: str) -> tuple[list[str], re.Pattern[str]]:
    pieces = re.split(r"\{([^{}]+)\}", template)
    between = ["[^/]*?".join(map(re.escape, text.split("*"))) for text in pieces[::2]]
    return pieces[1::2], re.compile("(?:^|/)" + "([^/]+?)".join(between) + "$", re.IGNORECASE)
