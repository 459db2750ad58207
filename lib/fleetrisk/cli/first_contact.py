"""What `init` and `check` leave on the screen."""

import shlex
import sys
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any
from zoneinfo import ZoneInfo

from fleetrisk.cli.console import say, show_table
from fleetrisk.config import Config
from fleetrisk.config.load import FILL_IN

if TYPE_CHECKING:
    from fleetrisk.intake.check import Checked, PartRead
    from fleetrisk.intake.init import Proposed

_MOST_COLUMNS, _MOST_UNREAD, _LONGEST_VALUE = 100, 30, 28


def proposed(result: Proposed, to: Path | None) -> None:
    """Standard output holds the config alone, in UTF-8 whatever the locale, so that it can be redirected."""
    if to:
        say(f"Wrote {to}.", "bold")
    else:
        sys.stdout.buffer.write(result.text.encode())
        sys.stdout.flush()
    for text in result.left_out:
        say(f"Left out: {text}", "yellow", stderr=True)
    for title, notes in (("Confirm", result.assumptions), (f"Replace {FILL_IN} at", result.questions)):
        if notes:
            say("\n  ".join([f"{title}:", *(f"{name}: {note}" for name, note in notes.items())]), stderr=True)
    say(f"Then: fleetrisk check {shlex.quote(str(to or 'CONFIG'))}", stderr=True)


def checked(path: Path, config: Config, result: Checked) -> None:
    for part in result.parts:
        _part(part, ZoneInfo(config.timezone))
    if result.regions:
        say(f"regions: {', '.join(f'{count:,} names of {level}' for level, count in result.regions.items())}\n", "bold")
    if result.null_ratios == []:
        say("Every ratio has its input.")
    for row in result.null_ratios or ():
        say(f"Will be null: {row['ratios']}. That needs {row['needs']}.")
    for caution in result.cautions:
        say(caution, "yellow")
    if not result.problems:
        say(f"The samples show no problem. Next: fleetrisk run {shlex.quote(str(path))}", "bold")


def _part(part: PartRead, zone: ZoneInfo) -> None:
    files = f"{part.sampled_files} of {part.files:,} files" if part.files > 1 else "1 file"
    say(f"{part.source}: {part.path} ({part.format}; {part.sampled_rows:,} rows sampled from {files})", "bold")
    read = [column for column in part.columns if column.name]
    rows = [
        (
            column.header,
            column.name,
            column.reading,
            _value(column.example or "", zone),
            " to ".join(dict.fromkeys(_value(end, zone) for end in column.span))
            if column.span
            else f"{column.distinct:,} distinct",
        )
        for column in read[:_MOST_COLUMNS]
    ]
    if rows:
        show_table(rows, ("yours", "ours", "read as", "example", "sampled values, in our units"))
    if read[_MOST_COLUMNS:]:
        say(f"  and {len(read) - _MOST_COLUMNS:,} more columns")
    if unread := [column.header for column in part.columns if column.header and not column.name]:
        more = f" and {len(unread) - _MOST_UNREAD} more" if unread[_MOST_UNREAD:] else ""
        say(f"  {'Not read' if rows else 'Its columns'}: {', '.join(unread[:_MOST_UNREAD])}{more}")
    say()


def _value(value: Any, zone: ZoneInfo) -> str:
    if isinstance(value, datetime):
        return f"{value.astimezone(zone):%Y-%m-%d %H:%M}"
    if isinstance(value, float):
        return format(value, ",.0f" if abs(value) >= 10_000 else ".5g")
    return text if len(text := str(value)) <= _LONGEST_VALUE else f"{text[:_LONGEST_VALUE]}..."
