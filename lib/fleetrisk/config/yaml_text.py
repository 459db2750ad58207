"""YAML as plain values, within limits that no real config comes near."""

import re
from pathlib import Path
from typing import Any, ClassVar

import yaml

from fleetrisk.errors import InputError

LARGEST_FILE = 1 << 20
DEEPEST = 32
MOST_VALUES = 100_000
"""With each alias counted as all that it stands for."""


class _Loader(yaml.SafeLoader):
    """Keeps `no`, `007` and `12:30` as text, which YAML 1.1 would not, and refuses a repeated key."""

    yaml_implicit_resolvers: ClassVar[dict[Any, Any]] = {}  # type: ignore[misc]

    def __init__(self, text: bytes) -> None:
        super().__init__(text)
        self._depth = 0
        self._extents: dict[yaml.Node, tuple[int, int]] = {}
        """The values in each finished node, and its height."""

    def compose_node(self, parent: yaml.Node | None, index: Any) -> yaml.Node:
        mark, is_alias = self.peek_event().start_mark, self.check_event(yaml.AliasEvent)
        self._depth += 1
        if self._depth > DEEPEST:
            raise _too_deep(mark)
        node = super().compose_node(parent, index)
        self._depth -= 1
        if node not in self._extents:
            if is_alias:  # within its own anchor
                raise _too_deep(mark)
            inner = [] if isinstance(node, yaml.ScalarNode) else node.value
            extents = [self._extents[one] for item in inner for one in (item if isinstance(item, tuple) else [item])]
            self._extents[node] = 1 + sum(count for count, _ in extents), 1 + max([0, *(high for _, high in extents)])
        count, height = self._extents[node]
        if count > MOST_VALUES:
            problem = f"it holds over {MOST_VALUES:,} values once its aliases are written out, which is the limit"
            raise yaml.MarkedYAMLError(problem=problem, problem_mark=mark)
        if height > DEEPEST:
            raise _too_deep(mark)
        return node

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key in (key for key, _ in node.value if isinstance(key, yaml.ScalarNode)):
            if key.value in seen:
                raise yaml.MarkedYAMLError(problem=f"{key.value!r} is given twice", problem_mark=key.start_mark)
            seen.add(key.value)
        return super().construct_mapping(node, deep)


for _tag, _pattern in {
    "null": r"~|null|",
    "bool": r"true|false|True|False",
    "int": r"-?(0|[1-9][0-9_]{0,30})",
    "float": r"-?(0|[1-9]\d*)(\.\d+|(\.\d+)?[eE][-+]?\d+)",
    "merge": r"<<",
}.items():
    _Loader.add_implicit_resolver(f"tag:yaml.org,2002:{_tag}", re.compile(f"^(?:{_pattern})$"), None)


def _too_deep(mark: yaml.Mark) -> yaml.YAMLError:
    return yaml.MarkedYAMLError(problem=f"it nests over {DEEPEST} deep, which is the limit", problem_mark=mark)


def read_yaml(path: Path) -> Any:
    try:
        with path.open("rb") as stream:
            text = stream.read(LARGEST_FILE + 1)
    except OSError as error:
        raise InputError(f"cannot read the config {path}: {error.strerror}") from None
    if len(text) > LARGEST_FILE:
        raise InputError(f"{path} is over {LARGEST_FILE >> 20} MB, the limit for a config: is it a data file?")
    try:
        return yaml.load(text, _Loader)
    except yaml.reader.ReaderError as error:
        line = text.count(b"\n", 0, error.position) + 1
        raise InputError(f"{path}, line {line}: {error.reason}; save the config as plain text in UTF-8") from None
    except (yaml.YAMLError, ValueError) as error:
        raise InputError(f"{path} is not valid YAML: {error}".replace(' in "<byte string>",', " at")) from None
