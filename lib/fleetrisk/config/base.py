"""What every section of the config has in common."""

from collections.abc import Iterable
from difflib import get_close_matches
from functools import cache
from typing import Annotated
from zoneinfo import available_timezones

from pydantic import AfterValidator, BaseModel, ConfigDict

_MOST_CHOICES = 80


@cache
def _zones() -> dict[str, str]:
    return {zone.lower(): zone for zone in available_timezones()}


def known_zone(timezone: str) -> str:
    zones = _zones()
    if timezone.lower() not in zones:
        raise ValueError(f"unknown time zone {timezone!r}; {nearest(timezone, sorted(zones.values()))}")
    return zones[timezone.lower()]


TimeZone = Annotated[str, AfterValidator(known_zone)]


class Section(BaseModel):
    """Unknown keys are mistakes, and a number typed where text is expected is that text."""

    model_config = ConfigDict(extra="forbid", frozen=True, coerce_numbers_to_str=True, allow_inf_nan=False)


def nearest(name: str, valid: Iterable[str]) -> str:
    """The end of a message about an unknown name."""
    choices = list(valid)
    by_lower = {choice.lower(): choice for choice in reversed(choices)}
    alike = (
        get_close_matches(name.lower(), by_lower, n=1)
        or [c for c in by_lower if name and c.startswith(name.lower())][-1:]
    )
    if close := [by_lower[choice] for choice in alike]:
        return f"did you mean {close[0]!r}?"
    more = f" and {len(choices) - _MOST_CHOICES} more" if len(choices) > _MOST_CHOICES else ""
    return f"choose from {', '.join(choices[:_MOST_CHOICES])}{more}" if choices else "there is none to choose from"
