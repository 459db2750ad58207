"""The `sources` section: where users' files are, and how to read them."""

import codecs
import re
from collections.abc import Iterator
from datetime import date
from typing import Annotated, Any, ClassVar, Literal, Self, TypeVar

from pydantic import AfterValidator, BeforeValidator, ConfigDict, Field, PositiveFloat, field_validator, model_validator

from fleetrisk.config.base import Section, TimeZone, nearest
from fleetrisk.config.columns import SOURCE_COLUMNS, UNITS, Column
from fleetrisk.config.names import column_name, require_one_meaning
from fleetrisk.config.places import checked_address

Address = Annotated[str, AfterValidator(checked_address)]
_TIME_PIECES = (2, 3, 5, 6)


def _as_names(theirs: Any) -> str | list[str]:
    names = theirs if isinstance(theirs, list) else [theirs]
    if not names or not all(isinstance(name, str | int | float) for name in names):
        raise ValueError("give a column's name or its position")
    return str(names[0]) if len(names) == 1 else list(map(str, names))


Theirs = Annotated[str | list[str], BeforeValidator(_as_names)]


def _raise_all(mistakes: list[str]) -> None:
    if mistakes:
        raise ValueError("\n    ".join(mistakes))


class Part(Section):
    """Files of one source that are written alike."""

    declared: ClassVar[tuple[Column, ...]] = ()
    """The columns whose meaning we know."""
    takes_other_columns: ClassVar[bool] = True

    path: Address
    table: str | None = None
    """In place of `path`: a table or view in Spark's catalogue."""
    columns: dict[str, Theirs | None] = {}
    """Ours: theirs, by name or by position from 1. A list gives the pieces of a time that is written apart."""
    from_path: str | None = None
    """The end of each file's path, with `{name}` where it holds a column and `*` for anything else."""
    units: dict[str, str] = {}
    separator: str | None = Field(None, min_length=1, max_length=1)
    encoding: str = "utf-8"
    decimal: Literal[".", ","] | None = None
    day_first: bool | None = None
    time_format: str | None = None
    timezone: TimeZone | None = None
    """Of the times that carry no offset, where that is not the fleet's."""
    missing: list[str] = []
    text: list[str] = []
    sheet: str | list[str] | None = None
    member: str | list[str] | None = None
    """The files to read within a zip. This and `sheet` may be globs, or lists."""
    quoted: bool | None = None
    """True: a quoted cell may hold anything, even lines that look like rows. False: quotes are plain characters."""
    header_rows: int = Field(1, ge=0, le=10)
    """The first names the columns. The others, such as a row of labels or units, are skipped."""
    max_refused_share: float | None = Field(None, ge=0, le=1)

    @model_validator(mode="before")
    @classmethod
    def _named_by_its_table(cls, settings: Any) -> Any:
        """The name stands in for the path wherever a part is named."""
        if not isinstance(settings, dict) or settings.get("table") is None:
            return settings
        if settings.get("path", settings["table"]) != settings["table"]:
            raise ValueError("give `path` or `table`, not both")
        return settings | {"path": settings["table"]}

    @field_validator("encoding")
    @classmethod
    def _known_encoding(cls, encoding: str) -> str:
        try:
            "".encode(encoding)  # some codecs, such as zip, are not of text
            return codecs.lookup(encoding).name
        except LookupError:
            raise ValueError(f"unknown encoding {encoding!r}") from None

    @field_validator("separator", mode="before")
    @classmethod
    def _one_character(cls, separator: Any) -> Any:
        if separator in ('"', "\n", "\r"):
            raise ValueError("a quote or a line break cannot separate cells")
        return {"\\t": "\t", "tab": "\t", "space": " "}.get(str(separator), separator)

    @field_validator("from_path")
    @classmethod
    def _names_a_column(cls, template: str | None) -> str | None:
        if template is not None and not re.search(r"\{[^{}]+\}", template):
            raise ValueError("put a column's name in braces, as in 'truck_{vehicle_id}.csv'")
        return template

    @field_validator("columns")
    @classmethod
    def _known_columns(cls, columns: dict[str, Any]) -> dict[str, Any]:
        known, mistakes = {column.name: column for column in cls.declared}, []
        for name, theirs in columns.items():
            if name not in known and not cls.takes_other_columns:
                mistakes.append(f"{name!r} is not ours (write ours: theirs); {nearest(name, known)}")
            elif theirs is None and name in known and known[name].required:
                mistakes.append(f"{name!r} is required")
            elif theirs is not None and name != column_name(name):
                mistakes.append(f"write the new name {name!r} as {column_name(name)!r} (ours: theirs)")
            elif isinstance(theirs, list) and (
                len(theirs) not in _TIME_PIECES or (name in known and known[name].kind not in ("time", "date"))
            ):
                mistakes.append(f"{name}: only a time comes in pieces, as [date, clock] or [year, month, day, ...]")
        _raise_all(mistakes)
        return columns

    @field_validator("units")
    @classmethod
    def _known_units(cls, units: dict[str, str]) -> dict[str, str]:
        measured = {column.name: UNITS[column.quantity] for column in cls.declared if column.quantity in UNITS}
        mistakes = []
        for name, unit in units.items():
            if name not in measured:
                mistakes.append(f"{name!r} takes no unit; {nearest(name, measured)}")
            elif unit.lower() not in measured[name]:
                mistakes.append(f"{name} cannot be in {unit!r}; {nearest(unit, measured[name])}")
        _raise_all(mistakes)
        return units

    def scale(self, column: Column) -> float:
        """What brings the column to its default unit."""
        unit = self.units.get(column.name)
        return UNITS[column.quantity][unit.lower()] if column.quantity and unit else 1


class DrivingPart(Part):
    takes_other_columns = False

    load_states: dict[Literal["empty", "loaded", "full", "overload"], list[str]] = {
        "empty": ["empty", "unloaded", "unladen"],
        "loaded": ["loaded", "laden", "partial"],
        "full": ["full", "full_load", "overload", "overloaded"],
    }
    earliest: date | None = None
    latest: date | None = None

    @field_validator("load_states")
    @classmethod
    def _one_state_each(cls, states: dict[str, list[str]]) -> dict[str, list[str]]:
        require_one_meaning((label, state) for state, labels in states.items() for label in labels)
        return states


class PingPart(DrivingPart):
    declared = SOURCE_COLUMNS["pings"]

    max_late_days: int | None = Field(None, ge=1)
    """Refuses pings that are this much older than the rest of their file."""


class TripPart(DrivingPart):
    declared = SOURCE_COLUMNS["trips"]

    times: Literal["elapsed", "driving", "booking"] = "elapsed"
    """What lies between start and end: driving and perhaps rests; driving with no rest; or a booking."""


class VehiclePart(Part):
    declared = SOURCE_COLUMNS["vehicles"]
    takes_other_columns = False


class RegionalPart(Part):
    declared = SOURCE_COLUMNS["census"]


class ClaimTerms(Section):
    """How claims are valued and graded."""

    currency: str | None = None
    minor_below: PositiveFloat = 1000
    major_above: PositiveFloat = 10000
    repeats: Literal["transactions", "snapshots", "duplicates"] | None = None
    perils: list[str] | None = None
    price_index: dict[int, PositiveFloat] = {}
    valued_on: date | None = None
    immature_days: int = Field(90, ge=0)
    vehicle_filter: str | None = None

    @model_validator(mode="after")
    def _thresholds_in_order(self) -> Self:
        if self.minor_below > self.major_above:
            raise ValueError("minor_below must not exceed major_above")
        return self


class ClaimPart(Part, ClaimTerms):
    declared = SOURCE_COLUMNS["claims"]
    takes_other_columns = False


class RegionPart(Section):
    path: Address
    levels: dict[Literal["province", "city", "county"], str] = Field(min_length=1)


_P = TypeVar("_P")
Parts = Annotated[list[_P], BeforeValidator(lambda parts: parts if isinstance(parts, list) else [parts])]
MAX_PING_PARTS = 256


class Sources(Section):
    """Any source with another name is a table for a study's query."""

    model_config = ConfigDict(extra="allow")
    __pydantic_extra__: dict[str, Parts[Part]] = Field(init=False)

    pings: Parts[PingPart] = Field([], max_length=MAX_PING_PARTS)
    trips: Parts[TripPart] = []
    vehicles: Parts[VehiclePart] = []
    claims: Parts[ClaimPart] = []
    census: Parts[RegionalPart] = []
    weather: Parts[RegionalPart] = []
    regions: Parts[RegionPart] = []

    @model_validator(mode="after")
    def _usable(self) -> Self:
        if not self.pings and not any(self.tables()):
            raise ValueError("name at least one source, such as `pings`")
        if self.pings and self.trips:
            raise ValueError("give `pings` or a vendor's `trips`, not both")
        for name in self.study_tables:
            if name != column_name(name):
                raise ValueError(f"write the source name {name!r} as {column_name(name)!r}")
        self.claim_terms()
        return self

    @property
    def study_tables(self) -> dict[str, list[Part]]:
        return self.__pydantic_extra__

    @property
    def feed(self) -> str:
        """The name of the source that tells of the driving."""
        return "trips" if self.trips else "pings"

    @property
    def has_driving(self) -> bool:
        return bool(self.pings or self.trips)

    def tables(self) -> Iterator[tuple[str, list[Any]]]:
        """Each given source that is read whole: all but pings and regions."""
        return ((name, parts) for name, parts in self if parts and name not in ("pings", "regions"))

    def claim_terms(self) -> ClaimTerms:
        terms: dict[str, Any] = {}
        for part in self.claims:
            for name in part.model_fields_set & ClaimTerms.model_fields.keys():
                if terms.setdefault(name, getattr(part, name)) != getattr(part, name):
                    raise ValueError(f"the parts of claims disagree on {name}")
        return ClaimTerms(**terms)
