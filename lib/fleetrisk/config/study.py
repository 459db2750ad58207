"""The `study` section."""

from typing import Literal

from fleetrisk.config.base import Section


class Study(Section):
    kind: Literal["loss_level"]
    name: str = ""
    query: str | None = None
