"""The files that a user names, in groups that are written alike."""

import os
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path, PurePosixPath
from typing import Any

from fleetrisk.config.places import checked_address, on_s3
from fleetrisk.config.sources import Part
from fleetrisk.errors import InputError
from fleetrisk.intake.patterns import common_ends, sort_out
from fleetrisk.sources import Sighting, Survey, find_files, survey
from fleetrisk.sources.delta import is_delta_table
from fleetrisk.sources.listing import listing

SAMPLE_ROWS = 10_000
_DATA = re.compile(
    r"\.([ctp]sv|txt|tab|dat|zip|parquet|parq|pq|xls[xm]?|ods|sas7bdat|(nd|geo)?jsonl?)(\.gz|\.bz2)?$", re.I
)
_NOTES = re.compile(r"^(readme|licen[cs]e)|-(table-notes|column-metadata)\.", re.I)
_OUR_OWN = ("runs/_delta_log", "report.html", "effects.json")
"""What marks a lake, a report and a simulation's truth."""
_MOST_KINDS_OF_NAME = 50


class _Unread(Part):
    """Its columns are only looked at."""

    takes_other_columns = False


@dataclass(frozen=True)
class Group:
    folder: Path
    names: Sequence[str]
    reading: dict[str, Any] = field(default_factory=dict)
    """The settings without which even the header cannot be read."""

    def survey(self, name: str, part: type[Part] = _Unread, **settings: Any) -> Survey:
        [file, *_] = find_files(self.folder, "file", [part(path=name, **self.reading | settings)])
        return survey(file, rows=SAMPLE_ROWS)

    @cached_property
    def seen(self) -> Survey:
        """The first file that holds any rows."""
        surveys = (self.survey(name) for name in self.names)
        return next((one for one in surveys if any(len(c.values) for c in one.columns)), None) or self.survey(
            self.names[0]
        )

    @cached_property
    def columns(self) -> dict[str, Sighting]:
        return {column.header: column for column in self.seen.columns if column.name}

    @property
    def title(self) -> str:
        stems = {PurePosixPath(self.reading.get("member") or name).name.split(".")[0] for name in self.names}
        return self.reading.get("sheet") or (stems.pop() if len(stems) == 1 else " ".join(common_ends(list(stems))))


def together(groups: Sequence[Group]) -> Iterator[Group]:
    """Of one source. The sheets of a workbook, or the members of a zip, must be one part, as a file is read once."""
    by_files: dict[tuple[str, ...], list[Group]] = defaultdict(list)
    for group in groups:
        by_files[tuple(group.names)].append(group)
    for first, *others in by_files.values():
        lists = {
            setting: list(dict.fromkeys(one.reading[setting] for one in (first, *others) if setting in one.reading))
            for setting in ("sheet", "member")
        }
        several = {setting: names for setting, names in lists.items() if len(names) > 1}
        yield replace(first, reading=first.reading | several) if several else first


def names_of(given: str, folder: Path) -> list[str]:
    """The files, or Delta tables, that a path, folder or glob stands for, as a config in `folder` would name them."""
    try:
        given = checked_address(given)
    except ValueError as error:
        raise InputError(str(error)) from None
    if not on_s3(given) and (path := Path(given).expanduser()).is_dir():
        found = list(_walk(path))
    else:
        found = [file.path for file in listing(Path(), given)]
        found = found if len(found) == 1 else [path for path in found if not _NOTES.search(path.name)]
    if not found:
        raise InputError(f"no file of data matches {given}")
    return [str(path) if on_s3(path) else _from(folder, path, Path(given).expanduser().is_absolute()) for path in found]


def _from(folder: Path, path: Path, given_whole: bool) -> str:
    relative = Path(os.path.relpath(path.parent.resolve() / path.name, folder.resolve()))
    return (path if given_whole and ".." in relative.parts else relative).as_posix()


def _walk(folder: Path) -> Iterator[Path]:
    """Leaves out what fleetrisk itself has written."""
    if is_delta_table(folder):
        yield folder
    elif not any((folder / mark).exists() for mark in _OUR_OWN):
        for path in sorted(folder.iterdir()):
            if path.name.startswith(("_", ".", "~$")):
                continue
            if path.is_dir() and not path.is_symlink():
                yield from _walk(path)
            elif _DATA.search(path.name) and not _NOTES.search(path.name):
                yield path


def groups_of(folder: Path, names: Sequence[str], encoding: str | None) -> list[Group]:
    """Each sheet of a workbook, and each file of an archive, is a group of its own."""

    def layout(name: str) -> tuple[object, ...] | None:
        seen = Group(folder, [name]).seen
        doubts = {(one.setting, one.choices) for one in seen.problems if one.setting in ("encoding", "sheet", "member")}
        header = frozenset(column.name for column in seen.columns)
        return (seen.format, header, frozenset(doubts)) if header or seen.problems else None

    alike: dict[object, list[str]] = defaultdict(list)
    for family in _families(names):
        for label, members in sort_out(family, layout).items():
            alike[label] += members
    return [opened for members in alike.values() for opened in _opened(Group(folder, sorted(members)), encoding)]


def _families(names: Sequence[str]) -> Iterator[list[str]]:
    """Files whose names differ only in their digits; or all of one type, in a folder with one for each vehicle."""
    places: dict[tuple[str, str], dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    for name in names:
        masked = PurePosixPath(re.sub(r"\d+", "0", name))
        places[re.sub(r"=[^/]*", "=", str(masked.parent)), masked.suffix][masked.name].append(name)
    for kinds in places.values():
        many = len(kinds) > _MOST_KINDS_OF_NAME
        yield from [sorted(name for kind in kinds.values() for name in kind)] if many else kinds.values()


def _opened(group: Group, encoding: str | None) -> Iterator[Group]:
    asked = {
        problem.setting: problem.choices for problem in group.seen.problems if problem.setting not in group.reading
    }
    if setting := next((setting for setting in ("member", "sheet") if asked.get(setting)), None):
        readings = [{setting: choice} for choice in asked[setting] if setting == "sheet" or not _NOTES.search(choice)]
    elif "encoding" in asked and encoding:
        readings = [{"encoding": encoding}]
    elif group.seen.headerless and "header_rows" not in group.reading:
        readings = [{"header_rows": 0}]  # type: ignore[dict-item]
    else:
        yield group
        return
    for reading in readings:
        yield from _opened(replace(group, reading=group.reading | reading), encoding)
