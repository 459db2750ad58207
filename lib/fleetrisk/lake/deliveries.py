"""Sources other than pings, whose files may expire. The lake keeps the rows of vehicles, claims and vendors' trips."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from fnmatch import fnmatchcase
from os.path import normpath
from pathlib import Path
from typing import TYPE_CHECKING

from fleetrisk.config.places import locate
from fleetrisk.config.sources import Part
from fleetrisk.errors import InputError
from fleetrisk.lake.finding import source_files
from fleetrisk.lake.inventory import Identity, Record, file_names, identities, identity_of, is_forgotten, is_gathered
from fleetrisk.lake.workspace import DELIVERED, Workspace
from fleetrisk.sources import SourceFile
from fleetrisk.sources.listing import no_match

if TYPE_CHECKING:
    from pyspark.sql import DataFrame

KEPT_SOURCES = ("vehicles", "claims", "trips")


def _holds(folder: Path, pattern: str, path: Path) -> bool:
    """Whether the folder or glob would find the file, were it still there."""
    place, file = (normpath(str(one)) for one in (locate(folder, pattern), path))
    return file.startswith(f"{place}/") or fnmatchcase(file, place)


@dataclass(frozen=True)
class Deliveries:
    source: str
    present: list[SourceFile]
    expired: list[tuple[SourceFile, Record]]
    """Gone from a folder or glob that the config still names."""

    @classmethod
    def find(cls, work: Workspace, source: str, parts: Sequence[Part], forget: Sequence[str]) -> Deliveries:
        folder = work.config.folder
        present = source_files(work, source, parts, may_be_empty=True)
        ids, patterns = {file.id for file in present}, [part.path for part in parts]
        expired = []
        for record in work.files:
            gone = record["source"] == source and record["file_id"] not in ids
            if not gone or not record.get("pattern") or record.get("of_table") or is_forgotten(record, forget):
                continue
            path = locate(folder, name := record["file"])
            homes = [at for at, one in enumerate(patterns) if one == record["pattern"] or _holds(folder, one, path)]
            if homes:
                expired.append(
                    (SourceFile(source, parts[homes[0]], homes[0], path, name, *identity_of(record)[:2]), record)
                )
            elif source in KEPT_SOURCES and not path.exists():
                raise InputError(
                    f"sources.{source}.path no longer matches {name}, whose rows only this lake still has. "
                    f"Keep {record['pattern']!r} as a part of the source, or drop them for good with --forget PATTERN."
                )
        found = cls(source, present, expired)
        if unmatched := set(range(len(parts))) - {file.part_index for file in found.files}:
            raise no_match(folder, source, patterns[min(unmatched)])
        return found

    @property
    def files(self) -> list[SourceFile]:
        return [*self.present, *(file for file, _ in self.expired)]

    @property
    def state(self) -> tuple[dict[str, Identity], list[str]]:
        """A file that expires leaves it as it is."""
        return identities(self.files), sorted({file.part.path for file in self.files if is_gathered(file)})

    @property
    def table(self) -> str | None:
        """Where the rows are kept as they were read, if they are."""
        may_expire = self.source in KEPT_SOURCES and any(is_gathered(file) and not file.table for file in self.files)
        return DELIVERED + self.source if may_expire or self.source == "trips" else None

    def require_readable(self, work: Workspace) -> None:
        zone = work.published.facts.get("features", {}).get("settings", {}).get("timezone", work.config.timezone)
        kept, now = self.table in work.run.versions and zone == work.config.timezone, identities(self.files)
        if lost := [record for file, record in self.expired if not kept or now[file.id] != identity_of(record)]:
            raise InputError(
                f"this build must read {file_names(lost)} again, and cannot find them: sources.{self.source} has "
                "changed, or a setting has. Put the files back, undo that change, or drop their rows from the lake "
                "for good with --forget PATTERN."
            )

    def with_expired(self, work: Workspace, rows: DataFrame) -> DataFrame:
        """Adds the rows of the expired files to those that were read, and stores them all."""
        if self.table is None:
            return rows
        if self.expired:
            kept = work.table(self.table).where(f"file_id IN ({', '.join(repr(file.id) for file, _ in self.expired)})")
            rows = rows.unionByName(kept, allowMissingColumns=True)
        work.commit(self.table, rows)
        return work.table(self.table) if self.expired else rows

    @contextmanager
    def naming_the_expired(self) -> Iterator[None]:
        """A new export under a new name clashes with the one that it replaced."""
        try:
            yield
        except InputError as error:
            if not self.expired:
                raise
            raise InputError(
                f"{error}\nThe rows of {file_names([record for _, record in self.expired])} still count, though "
                "they are gone from the folder. If newer files replace them, drop them with --forget PATTERN."
            ) from None
