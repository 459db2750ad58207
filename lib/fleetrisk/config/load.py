"""From a YAML file to a `Config`, or to one message that lists every mistake."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, ClassVar, get_args

import yaml
from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from fleetrisk.config.base import nearest
from fleetrisk.config.project import Config
from fleetrisk.config.sources import Part, Sources
from fleetrisk.config.study import AnyStudy, Study
from fleetrisk.errors import InputError

_STUDIES = {study.model_fields["kind"].default: study for study in get_args(get_args(AnyStudy)[0])}


class _Loader(yaml.SafeLoader):
    """Keeps `no`, `007` and `12:30` as text, which YAML 1.1 would not, and refuses a repeated key."""

    yaml_implicit_resolvers: ClassVar[dict[Any, Any]] = {}  # type: ignore[misc]

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode) and key.value in seen:
                raise yaml.MarkedYAMLError(problem=f"{key.value!r} is given twice", problem_mark=key.start_mark)
            seen.add(str(key.value))
        return super().construct_mapping(node, deep)


for _tag, _pattern in {
    "null": r"~|null|",
    "bool": r"true|false|True|False",
    "int": r"-?(0|[1-9][0-9_]*)",
    "float": r"-?(0|[1-9]\d*)(\.\d+|(\.\d+)?[eE][-+]?\d+)",
    "merge": r"<<",
}.items():
    _Loader.add_implicit_resolver(f"tag:yaml.org,2002:{_tag}", re.compile(f"^(?:{_pattern})$"), None)


def load_config(path: str | Path) -> Config:
    path = Path(path)
    try:
        with path.open("rb") as stream:
            settings = yaml.load(stream, _Loader)
    except OSError as error:
        raise InputError(f"cannot read the config {path}: {error.strerror}") from None
    except (yaml.YAMLError, RecursionError) as error:
        raise InputError(f"{path} is not valid YAML: {error}") from None
    if not isinstance(settings, dict):
        raise InputError(f"{path} must hold settings such as `sources:`")
    try:
        return Config.model_validate(settings | {"folder": path.resolve().parent})
    except ValidationError as error:
        mistakes = [mistake for mistake in error.errors() if mistake["type"] != "default_factory_not_called"]
        raise InputError("\n  ".join([f"mistakes in {path}:", *map(_explain, mistakes)])) from None


def _explain(error: ErrorDetails) -> str:
    keys = [key for key in error["loc"] if key not in (0, "[key]")]
    if error["type"] == "extra_forbidden":
        problem = f"unknown setting; {nearest(str(keys[-1]), _settings_under(keys[:-1]))}"
    elif error["type"] in ("union_tag_invalid", "union_tag_not_found"):
        problem = f"give a valid `kind`; {nearest(error['ctx'].get('tag', ''), _STUDIES)}"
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
