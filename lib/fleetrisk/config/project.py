"""The whole config."""

from pathlib import Path
from typing import Any, Self

from pydantic import ValidatorFunctionWrapHandler, field_validator, model_validator

from fleetrisk.config.base import Section, TimeZone, nearest
from fleetrisk.config.places import checked_address, locate, on_s3
from fleetrisk.config.pricing import Scoring
from fleetrisk.config.rules import FeatureSettings, Rules
from fleetrisk.config.sources import Sources
from fleetrisk.config.study import AnyStudy


def mistakes_between_sections(settings: dict[str, Any]) -> list[str]:
    """Takes settings as written, so that these are listed even where a section has mistakes of its own."""
    sources, study = (value if isinstance(value := settings.get(key), dict) else {} for key in ("sources", "study"))
    mistakes = [
        f"timezone: {feed} need one for the clock bands, such as America/Chicago or UTC"
        for feed in ("pings", "trips")
        if sources.get(feed) and "timezone" not in settings
    ]
    return mistakes + [
        f"sources.{name}: no study query reads it; {nearest(str(name), Sources.model_fields)}"
        for name in sources
        if name not in Sources.model_fields and not study.get("query")
    ]


class Config(Section):
    folder: Path
    """Where the config file is. Its paths are relative to this."""
    lake: Path = Path("lake")
    reports: Path = Path("reports")
    timezone: TimeZone = "UTC"
    synthetic: bool = False
    sources: Sources
    rules: Rules = Rules()
    features: FeatureSettings = FeatureSettings()
    scoring: Scoring = Scoring()
    study: AnyStudy | None = None

    @property
    def scores_a_fleet(self) -> bool:
        return bool(
            self.sources.has_driving and self.study and self.study.kind == "loss_level" and not self.study.query
        )

    @model_validator(mode="after")
    def _whole(self) -> Self:
        given = {"sources": dict(self.sources), "study": dict(self.study or {})}
        if mistakes := mistakes_between_sections(dict.fromkeys(self.model_fields_set) | given):
            raise ValueError(mistakes[0])
        for name in ("lake", "reports"):
            place = locate(self.folder, str(getattr(self, name)))
            object.__setattr__(self, name, place if on_s3(place) else place.resolve())
        if set(str(self.lake)) & set("[]^|"):
            raise ValueError(f"lake: Delta's reader cannot open a path that holds [, ], ^ or |, as {self.lake} does")
        if on_s3(self.lake) and set(str(self.lake)) & set("#?%*\\"):
            raise ValueError(f"lake: S3's clients read #, ?, %, * and \\ in different ways, so rename {self.lake}")
        return self

    @field_validator("lake", "reports", mode="wrap")
    @classmethod
    def _folder_or_s3(cls, path: object, as_path: ValidatorFunctionWrapHandler) -> object:
        return address if on_s3(address := checked_address(str(path))) else as_path(path)
