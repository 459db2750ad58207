"""Proposes a commented config from a user's files."""

import os
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from pydantic import ValidationError

from fleetrisk import progress
from fleetrisk.config.columns import SOURCE_COLUMNS
from fleetrisk.config.load import FILL_IN
from fleetrisk.config.names import column_name
from fleetrisk.config.sources import Part, Sources
from fleetrisk.errors import InputError
from fleetrisk.intake import boundaries, roles
from fleetrisk.intake.groups import Group, groups_of, names_of, together
from fleetrisk.intake.parts import parts_of
from fleetrisk.intake.proposal import Block, Setting, comment_lines, leaves, listed, question, yaml_lines
from fleetrisk.intake.study import promise, table_study

_HEADING = (
    f"Proposed by `fleetrisk init`. Replace any {FILL_IN}, read the lines marked Confirm, then `fleetrisk check`."
)


@dataclass(frozen=True)
class Proposed:
    text: str
    """The config, as YAML."""
    questions: dict[str, str]
    """The settings that the files do not tell, each with a hint. The config loads once they are filled in."""
    assumptions: dict[str, str]
    """Those that the files suggest and do not prove."""
    left_out: list[str]
    """Files that the config does not name, and why."""


def init(
    files: Sequence[Path | str] | Path | str,
    to: Path | str | None = None,
    timezone: str | None = None,
    encoding: str | None = None,
) -> Proposed:
    """`files` are paths, folders or globs, each perhaps with its source in front, as in `claims=export.xlsx`.

    The config's paths start from the folder of `to`, or else the current one. `to` must not exist.
    """
    if to and os.path.lexists(to):
        raise InputError(f"{to} is there already, and init overwrites nothing: choose another name")
    try:
        timezone = Part(path="", timezone=timezone, encoding=encoding or "utf-8").timezone
    except ValidationError as error:
        raise InputError("; ".join(one["msg"].removeprefix("Value error, ") for one in error.errors())) from None
    folder = Path(to).parent if to else Path()
    folder.mkdir(parents=True, exist_ok=True)  # paths that lead out of it must open
    left_out: list[str] = []
    with progress.step("Looking at the files"):
        found, outlines = _sorted_out([files] if isinstance(files, Path | str) else files, folder, encoding, left_out)
        _keep_what_fits(found, left_out)
        tables = _named(found.pop(roles.TABLE, []))
        parts = {
            role: [p for group in together(found[role]) for p in parts_of(group, role)]
            for role in SOURCE_COLUMNS
            if role in found
        }
        parts |= {name: list(parts_of(group, roles.TABLE)) for name, group in tables.items()}
        if outlines and found.keys() & {"pings", "trips"}:
            parts["regions"] = list(boundaries.region_parts(folder, outlines))
        elif outlines:
            left_out.append(f"{listed(outlines)}: boundaries serve only pings and trips")
    if not parts:
        raise InputError("\n  ".join(["none of the files can be a source:", *left_out]))

    config: Block = {}
    if timezone or found.keys() & {"pings", "trips"}:
        note = "the fleet's, as in America/Chicago: for the clock bands, and for times that carry no offset"
        config["timezone"] = Setting(timezone) if timezone else question(note)
    config["sources"] = Setting({name: Setting(blocks) for name, blocks in parts.items()})
    if tables:
        config["study"] = Setting(table_study(tables))
    elif "claims" in found and found.keys() & {"pings", "trips", "vehicles"}:
        config["study"] = Setting({"kind": Setting("loss_level")})
    notes = [line for text in left_out for line in comment_lines(f"Left out: {text}")]
    text = "\n".join([*comment_lines(_HEADING), *yaml_lines(config), *notes, ""])
    if to:
        _create(Path(to), text)
    questions = {name: one.note for name, one in leaves(config) if one.value is ...}
    return Proposed(text, questions, {name: one.note for name, one in leaves(config) if one.assumed}, left_out)


def _sorted_out(
    files: Sequence[Path | str], folder: Path, encoding: str | None, left_out: list[str]
) -> tuple[dict[str, list[Group]], list[str]]:
    """The tables by source, and the files of boundaries."""
    stated: dict[str, str | None] = {}
    for given in map(str, files):
        role, _, path = given.partition("=")
        if role in (*SOURCE_COLUMNS, roles.TABLE) and path and not Path(given).exists():
            stated |= dict.fromkeys(names_of(path, folder), role)
        else:
            stated = dict.fromkeys(names_of(given, folder)) | stated
    outlines = [name for name in sorted(stated) if boundaries.is_geojson(folder, name)]
    found = defaultdict(list)
    for told in dict.fromkeys(stated.values()):
        for group in groups_of(
            folder, sorted({name for name in stated if stated[name] == told} - {*outlines}), encoding
        ):
            if len(group.columns) > 1:
                found[told or roles.role_of(group)].append(group)
            else:
                reasons = [problem.text for problem in group.seen.problems]
                left_out.append(reasons[0] if reasons else f"{_described(group)}: it holds no table")
    return dict(found), outlines


def _keep_what_fits(found: dict[str, list[Group]], left_out: list[str]) -> None:
    def leave(role: str, reason: str) -> None:
        if groups := found.pop(role, []):
            left_out.append(f"{listed(dict.fromkeys(name for group in groups for name in group.names))}: {reason}")

    if "pings" in found:
        leave("trips", "a config takes pings or a vendor's trips, not both")
    if found.keys() & {"pings", "trips", "claims"}:
        leave(roles.TABLE, "the columns are of no source that we know. To say which, write as in claims=FILE")
    elif "vehicles" in found:
        found.setdefault(roles.TABLE, []).extend(found.pop("vehicles"))
    if tables := sorted(found.pop(roles.TABLE, []), key=promise, reverse=True):
        keys = set(map(column_name, tables[0].columns))
        for group in tables:
            found.setdefault("apart" if keys.isdisjoint(map(column_name, group.columns)) else roles.TABLE, []).append(
                group
            )
        leave("apart", f"no column in common with {_described(tables[0])}")


def _described(group: Group) -> str:
    inner = group.reading.get("sheet") or group.reading.get("member")
    return listed(group.names) + (f" ({inner})" if inner else "")


def _named(groups: Sequence[Group]) -> dict[str, Group]:
    """As a query will call them."""
    tables: dict[str, Group] = {}
    for group in groups:
        name = column_name(group.title) or "crashes"
        while name in tables or name in Sources.model_fields:
            name += "_table"
        tables[name] = group
    return tables


def _create(path: Path, text: str) -> None:
    try:
        with path.open("x", encoding="utf-8") as file:
            file.write(text)
    except OSError as error:
        raise InputError(f"cannot write {path} ({error.strerror}): check --to") from error
