"""Proposed settings with their reasons, and their spelling as YAML. A user's text is quoted wherever it stands."""

import re
import sys
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from textwrap import wrap
from typing import Any

import yaml

from fleetrisk.config.load import FILL_IN

_WIDTH, _MOST_LISTED, _LONGEST_NAME = 120, 12, 200
_BARE = re.compile(
    r"(?!(?:y|n|yes|no|on|off|true|false|null|fill_in)$)(?:[a-z_/]|\.\./)[\w/.*-]*(?: [\w/.*-]+)*", re.I | re.A
)


@dataclass(frozen=True)
class Setting:
    value: Any
    """A scalar, a list of them, a block or a list of blocks. Ellipsis where the files do not tell."""
    note: str = ""
    assumed: bool = False
    """The files suggest the value, and do not prove it."""

    @property
    def comment(self) -> str:
        return f"Confirm: {self.note}" if self.assumed else self.note


Block = dict[str, Setting]


def question(note: str) -> Setting:
    return Setting(..., note)


def listed(names: Iterable[object]) -> str:
    texts = [text if len(text := str(name)) <= _LONGEST_NAME else f"{text[:_LONGEST_NAME]}..." for name in names]
    more = f" and {len(texts) - _MOST_LISTED} more" if len(texts) > _MOST_LISTED else ""
    return ", ".join(texts[:_MOST_LISTED]) + more


def printable(text: str) -> str:
    """On one line, and with nothing that a terminal or a YAML parser would act on."""
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in text)


def settled(block: Block) -> dict[str, Any]:
    """The values that are known."""
    known = {key: setting.value for key, setting in block.items() if setting.value is not ...}
    return {key: settled(value) if isinstance(value, dict) else value for key, value in known.items()}


def leaves(block: Block, above: str = "") -> Iterator[tuple[str, Setting]]:
    for key, setting in block.items():
        inner = _blocks(setting.value)
        for at, part in enumerate(inner):
            yield from leaves(part, f"{above}{key}." + (f"{at}." if len(inner) > 1 else ""))
        if not inner:
            yield above + key, setting


def comment_lines(text: str, indent: str = "") -> list[str]:
    return wrap(printable(text), _WIDTH, initial_indent=f"{indent}# ", subsequent_indent=f"{indent}# ")


def yaml_lines(block: Block, indent: str = "") -> Iterator[str]:
    for key, setting in block.items():
        inner = _blocks(setting.value)
        line = f"{indent}{_spelt(key)}:" + ("" if inner else f" {_spelt(setting.value)}")
        if len(commented := f"{line}  # {printable(setting.comment)}") <= _WIDTH:
            yield commented if setting.comment else line
        else:
            yield from (*comment_lines(setting.comment, indent), line)
        if len(inner) == 1:
            yield from yaml_lines(inner[0], f"{indent}  ")
            continue
        for part in inner:
            lines = list(yaml_lines(part, f"{indent}    "))
            first = next(at for at, text in enumerate(lines) if not text.lstrip().startswith("#"))
            lines[first] = f"{indent}  - {lines[first].lstrip()}"
            yield from lines


def _blocks(value: Any) -> list[Block]:
    return [item for item in (value if isinstance(value, list) else [value]) if isinstance(item, dict)]


def _spelt(value: Any) -> str:
    if isinstance(value, list):
        return f"[{', '.join(map(_spelt, value))}]"
    if not isinstance(value, str):
        return FILL_IN if value is ... else "null" if value is None else str(value).lower()
    if _BARE.fullmatch(value):
        return value
    return yaml.safe_dump(value, default_style='"', allow_unicode=True, width=sys.maxsize).rstrip("\n")
