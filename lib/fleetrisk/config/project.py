"""The whole config."""

from pathlib import Path
from typing import Self

from pydantic import field_validator, model_validator

from fleetrisk.config.base import Section, TimeZone, nearest
from fleetrisk.config.rules import FeatureSettings, Rules
from fleetrisk.config.sources import Sources
from fleetrisk.config.study import AnyStudy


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
    study: AnyStudy | None = None

    @property
    def scores_a_fleet(self) -> bool:
        return bool(self.sources.pings and self.study and self.study.kind == "loss_level" and not self.study.query)

    @model_validator(mode="after")
    def _whole(self) -> Self:
        if self.sources.pings and "timezone" not in self.model_fields_set:
            raise ValueError("timezone: pings need one for the clock bands, such as America/Chicago or UTC")
        if self.sources.study_tables and not (self.study and self.study.query):
            name = next(iter(self.sources.study_tables))
            raise ValueError(f"sources.{name}: no study query reads it; {nearest(name, Sources.model_fields)}")
        for name in ("lake", "reports"):
            object.__setattr__(self, name, (self.folder / getattr(self, name).expanduser()).resolve())
        if set(str(self.lake)) & set("[]^|"):
            raise ValueError(f"lake: Delta's reader cannot open a path that holds [, ], ^ or |, as {self.lake} does")
        return self

    @field_validator("lake", "reports", mode="before")
    @classmethod
    def _on_a_file_system(cls, path: object) -> object:
        if "://" in str(path):
            raise ValueError("give a folder on a local or mounted file system")
        return path
