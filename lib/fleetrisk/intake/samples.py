"""The first rows of a few files of each source, judged as a build would judge them."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import cached_property

import numpy as np
import pyarrow as pa

from fleetrisk.config import Config
from fleetrisk.config.places import on_s3
from fleetrisk.config.sources import Part, PingPart, TripPart
from fleetrisk.errors import InputError
from fleetrisk.intake import speeds
from fleetrisk.intake.patterns import spread
from fleetrisk.sources import Batch, SourceFile, Survey, Tally, checked_tallies, find_files, survey
from fleetrisk.sources.delta import NeedsSpark
from fleetrisk.telematics import speed_units
from fleetrisk.telematics.screening import screen_sample

ROWS = 10_000
_FILES_A_PART, _FILES_A_SOURCE = 4, 24
_ONE_CHUNK_BYTES = 400_000
"""Even unpacked, such a file is read in one go."""


@dataclass
class Findings:
    problems: list[str] = field(default_factory=list)
    """What would stop a build."""
    cautions: list[str] = field(default_factory=list)

    @contextmanager
    def noted(self) -> Iterator[None]:
        """One problem must not hide the next."""
        try:
            yield
        except NeedsSpark as error:
            self.cautions.append(f"Not checked: {error}.")
        except InputError as error:
            self.problems.append(str(error))


@dataclass(frozen=True)
class Sampled:
    source: str
    part: Part
    files: list[SourceFile]
    chosen: list[SourceFile]
    surveys: list[Survey]
    """Of the chosen files."""

    @cached_property
    def rows(self) -> pa.Table:
        samples = [one.sample for one in self.surveys]
        try:
            return pa.concat_tables(samples, promote_options="permissive")
        except pa.ArrowTypeError:  # a column of a study's table holds numbers in one file and words in another
            return max(samples, key=len)

    @property
    def is_whole(self) -> bool:
        """Whether the sample is all that the part holds."""
        is_small = len(self.surveys) == len(self.files) and all(file.size < _ONE_CHUNK_BYTES for file in self.files)
        return is_small and all(
            one.tally.rows < ROWS and not one.problems and not one.has_more_tables for one in self.surveys
        )


def sample_source(config: Config, source: str, timezone: str | None, findings: Findings) -> Iterator[Sampled]:
    """`timezone` is None where vehicles have their own, so that a time without an offset cannot be placed."""
    parts, taken = dict(config.sources)[source], set[str]()
    was_built = not on_s3(config.lake) and (config.lake / "files").is_dir()
    most = max(2, min(_FILES_A_PART, _FILES_A_SOURCE // len(parts)))
    for part in parts:
        with findings.noted():
            if not (files := find_files(config.folder, source, [part], may_be_empty=was_built)):
                findings.cautions.append(f"No file matches {part.path}: a build has only what the lake kept of them.")
                continue
            if twice := taken & (names := {file.name for file in files}):
                raise InputError(f"sources.{source}: two parts match {min(twice)}; narrow their paths")
            taken |= names
            surveyed = [(file, survey(file, timezone, ROWS)) for file in spread(files, most)]
            # Files that are written alike have the same problems.
            said = {one.text.replace(file.name, ""): one.text for file, seen in surveyed for one in seen.problems}
            findings.problems += said.values()
            if not said:
                with findings.noted():
                    _judge(surveyed, findings)
            yield Sampled(source, part, files, [file for file, _ in surveyed], [seen for _, seen in surveyed])


def _judge(surveyed: list[tuple[SourceFile, Survey]], findings: Findings) -> None:
    for file, seen in surveyed:
        if isinstance(file.part, PingPart | TripPart) and len(seen.sample):
            _screen(file, seen)
    checked_tallies([file for file, _ in surveyed], [{file.id: seen.tally for file, seen in surveyed}])
    total, part = Tally(), surveyed[0][0].part
    for _, seen in surveyed:
        total += seen.tally
    findings.cautions += [
        f"{rows:,} of {total.rows:,} sampled rows are refused as {reason.text}, such as {total.examples[reason]}."
        for reason, rows in total.refused.most_common()
    ]
    for file, seen in surveyed if isinstance(part, PingPart) else ():
        km, by_speed = speeds.chords(seen.sample)
        sums = [len(km), km.sum(), by_speed.sum(), km @ km, by_speed @ by_speed, km @ by_speed]
        speed_units.check_sums(np.array(sums), file.name, part.units.get("speed", "km/h"))


def as_batch(file: SourceFile, seen: Survey) -> Batch:
    """Of pings or trips."""
    columns = {name: seen.sample[name].combine_chunks() for name in seen.sample.column_names}
    headers = {one.ours: one.header for one in seen.columns}
    batch = Batch(file, {name: headers.get(name, name) for name in columns}, columns)
    batch.columns = columns | {"vehicle_id": columns["vehicle_id"].dictionary_encode()}
    return batch


def _screen(file: SourceFile, seen: Survey) -> None:
    """Takes the rows that cannot be true out of the sample, and counts them."""
    batch, now = as_batch(file, seen), datetime.now(UTC)
    if isinstance(file.part, PingPart):
        screen_sample(batch, now)
    else:
        from fleetrisk.telematics.vendor_rows import screen_trips

        screen_trips(batch, now)
    more = Tally(rows=-len(batch.kept))
    more.count(batch)
    # The sample's rows are not numbered as the file's are.
    more.examples = {reason: re.sub(r", row [\d,]+$", "", text) for reason, text in more.examples.items()}
    seen.tally += more
    seen.sample = seen.sample.filter(batch.kept)
