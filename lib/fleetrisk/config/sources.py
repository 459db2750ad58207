"""The `sources` section: where users' files are, and how to read them."""

import codecs
from collections.abc import Iterator
from datetime import date
from typing import Annotated, Any, ClassVar, Literal, Self, TypeVar

from pydantic import AfterValidator, BeforeValidator, ConfigDict, Field, PositiveFloat, field_validator, model_validator

from fleetrisk.config.base import Section, TimeZone, nearest
from fleetrisk.config.columns import SOURCE_COLUMNS, UNITS, Column
from fleetrisk.config.names import column_name
from fleetrisk.config.places import checked_address

Address = Annotated[str, AfterValidator(checked_address)]


class Part(Section):
    """Files of one source that are written alike."""

    declared: ClassVar[tuple[Column, ...]] = ()
    """The columns whose meaning we know."""
    takes_other_columns: ClassVar[bool] = True

    path: Address
    columns: dict[str, str | None] = {}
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
    sheet: str | None = None
    header_rows: int = Field(1, ge=1, le=10)
    """The first names the columns. The others, such as a row of labels or units, are skipped."""
    max_refused_share: float | None = Field(None, ge=0, le=1)

    @field_validator("encoding")
    @classmethod
    def _known_encoding(cls, encoding: str) -> str:
        try:
            return codecs.lookup(encoding).name
        except LookupError:
            raise ValueError(f"unknown encoding {encoding!r}") from None

    @model_validator(mode="after")
    def _known_columns_and_units(self) -> Self:
        known = {column.name: column for column in self.declared}
        mistakes = []
        for name, theirs in self.columns.items():
            if name not in known and not self.takes_other_columns:
                mistakes.append(f"columns: {name!r} is not ours (write ours: theirs); {nearest(name, known)}")
            elif theirs is None and name in known and known[name].required:
                mistakes.append(f"columns: {name!r} is required")
        measured = {name: UNITS[column.quantity] for name, column in known.items() if column.quantity in UNITS}
        for name, unit in self.units.items():
            if name not in measured:
                mistakes.append(f"units: {name!r} takes no unit; {nearest(name, measured)}")
            elif unit.lower() not in measured[name]:
                mistakes.append(f"units: {name} cannot be in {unit!r}; {nearest(unit, measured[name])}")
        if mistakes:
            raise ValueError("\n    ".join(mistakes))
        return self

    def scale(self, column: Column) -> float:
        """What brings the column to its default unit."""
        unit = self.units.get(column.name)
        return UNITS[column.quantity][unit.lower()] if column.quantity and unit else 1


class PingPart(Part):
    declared = SOURCE_COLUMNS["pings"]
    takes_other_columns = False

    load_states: dict[Literal["empty", "loaded", "full", "overload"], list[str]] = {
        "empty": ["empty", "unloaded", "unladen"],
        "loaded": ["loaded", "laden", "partial"],
        "full": ["full", "full_load", "overload", "overloaded"],
    }
    earliest: date | None = None
    latest: date | None = None
    max_late_days: int | None = Field(None, ge=1)
    """Refuses pings that are this much older than the rest of their file."""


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
    vehicles: Parts[VehiclePart] = []
    claims: Parts[ClaimPart] = []
    census: Parts[RegionalPart] = []
    weather: Parts[RegionalPart] = []
    regions: Parts[RegionPart] = []

    @model_validator(mode="after")
    def _usable(self) -> Self:
        if not self.pings and not any(self.tables()):
            raise ValueError("name at least one source, such as `pings`")
        for name in self.study_tables:
            if name != column_name(name):
                raise ValueError(f"write the source name {name!r} as {column_name(name)!r}")
        self.claim_terms()
        return self

    @property
    def study_tables(self) -> dict[str, list[Part]]:
        return self.__pydantic_extra__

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
