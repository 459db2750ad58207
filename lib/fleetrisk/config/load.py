"""From a YAML file to a `Config`, or to one message that lists every mistake."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, get_args

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from fleetrisk.config.base import nearest
from fleetrisk.config.project import Config, mistakes_between_sections
from fleetrisk.config.sources import Part, Sources
from fleetrisk.config.study import AnyStudy, Study
from fleetrisk.config.yaml_text import read_yaml
from fleetrisk.errors import InputError

FILL_IN = "FILL_IN"
"""What `init` writes where only the user knows the value."""
_STUDIES = {study.model_fields["kind"].default: study for study in get_args(get_args(AnyStudy)[0])}


def load_config(path: str | Path) -> Config:
    path = Path(path)
    settings = read_yaml(path)
    if not isinstance(settings, dict):
        raise InputError(f"{path} must hold settings such as `sources:`")
    if unfilled := list(_unfilled(settings)):
        raise InputError(f"{path}: replace {FILL_IN} in {', '.join(unfilled)}")
    try:
        return Config.model_validate(settings | {"folder": path.resolve().parent})
    except ValidationError as error:
        mistakes = [_explain(mistake) for mistake in error.errors() if mistake["type"] != "default_factory_not_called"]
        mistakes = list(dict.fromkeys([*mistakes, *mistakes_between_sections(settings)]))
        raise InputError("\n  ".join([f"mistakes in {path}:", *mistakes])) from None


def _unfilled(value: Any, keys: tuple[str, ...] = ()) -> Iterator[str]:
    if value == FILL_IN:
        yield ".".join(keys)
    for key, inner in value.items() if isinstance(value, dict) else enumerate(value if isinstance(value, list) else ()):
        yield from _unfilled(inner, (*keys, str(key)))


def _explain(error: ErrorDetails) -> str:
    keys = [key for key in error["loc"] if key not in (0, "[key]")]
    if error["type"] == "extra_forbidden":
        problem = f"unknown setting; {nearest(str(keys[-1]), _settings_under(keys[:-1]))}"
    elif error["type"] in ("union_tag_invalid", "union_tag_not_found"):
        problem = f"give a valid `kind`; {nearest(error['ctx'].get('tag', ''), _STUDIES)}"
    elif error["input"] is None and keys:
        problem = "it has no value: give one, or delete the line"
    elif error["type"].startswith("date_"):
        problem = f"{error['input']!r} is not a date written as 2023-05-31"
    elif error["type"] == "literal_error":
        choices = re.findall(r"'([^']*)'", error["ctx"]["expected"]) or re.findall(r"\w+", error["ctx"]["expected"])
        problem = f"it cannot be {error['input']!r}; {nearest(str(error['input']), choices)}"
    elif error["type"] == "model_type":
        problem = f"expected settings such as {{{_settings_under(keys)[0]}: ...}}"
    else:
        problem = error["msg"].removeprefix("Value error, ")
    if keys[:1] == ["study"]:
        del keys[1:2]  # the kind, which is no key
    return f"{'.'.join(map(str, keys))}: {problem}" if keys else problem


def _settings_under(keys: list[str | int]) -> list[str]:
    sections: list[type[BaseModel]] = [Config]
    for key in keys:
        if sections == [Sources] and key not in Sources.model_fields:
            sections = [Part]
        elif Study in sections[0].__mro__ and key in _STUDIES:
            sections = [_STUDIES[str(key)]]
        elif fields := [section.model_fields[str(key)] for section in sections if key in section.model_fields]:
            sections = [inner for field in fields for inner in _sections_in(field.annotation)]
    names = {name: field for section in sections for name, field in section.model_fields.items() if name != "folder"}
    return sorted(names, key=lambda name: not names[name].is_required())


def _sections_in(annotation: Any) -> Iterator[type[BaseModel]]:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        yield annotation
    for argument in get_args(annotation):
        yield from _sections_in(argument)
