"""The manual's reference pages are held to the code."""

import inspect
import re
from pathlib import Path
from typing import get_args

import pytest
import yaml
from pydantic import BaseModel
from pydantic_core import to_jsonable_python

import fleetrisk
from fleetrisk.cli import parser
from fleetrisk.config import Config
from fleetrisk.config.sources import Sources

DOCS = Path(__file__).parents[2] / "docs"
HEADINGS = {
    "Config": "Top level",
    "Part": "Sources",
    **dict.fromkeys(("DrivingPart", "PingPart", "TripPart"), "Pings and trips"),
    "ClaimTerms": "Claims",
    "RegionPart": "Regions",
    "ClockBands": "Bands",
    "FeatureSettings": "Features",
    "Validated": "Validation",
    "LossLevel": "Loss level",
    "Wgan": "WGAN",
}
EXAMPLES = re.findall(r"```python\n(.*?)```", (DOCS / "python.md").read_text(), re.S)


def quoted(text):
    return re.findall(r"`([^`]*)`", text)


def models_in(annotation):
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        yield from (model for model in annotation.__mro__ if getattr(model, "model_fields", None))
        for field in annotation.model_fields.values():
            yield from models_in(field.annotation)
    for argument in get_args(annotation):
        yield from models_in(argument)


def test_the_config_page_has_every_setting_and_its_default():
    settings = {
        (HEADINGS.get(model.__name__, model.__name__), name): model.model_fields[name]
        for model in set(models_in(Config)) - {Sources}
        for name in inspect.get_annotations(model).keys() & model.model_fields.keys()
        if name != "folder" and (name != "kind" or model.model_fields[name].is_required())
    }
    listed, page = {}, (DOCS / "config.md").read_text()
    for heading, text in re.findall(r"^##+ (.*)\n([^#]*(?:#(?!#)[^#]*)*)", page, re.M):
        for names, default in re.findall(r"^\| (`.*?) \|(.*?)\|", text, re.M):
            values = [[yaml.safe_load(value)] for value in quoted(default)] or [default.strip()] * len(quoted(names))
            listed |= {(heading, name): value for name, value in zip(quoted(names), values, strict=True)}
    assert listed.keys() == settings.keys()
    for key, field in settings.items():
        assert (listed[key] == "required") == field.is_required(), key
        is_plain = not (field.is_required() or field.default_factory or isinstance(field.default, BaseModel | None))
        if is_plain and key[1] != "load_states":
            assert listed[key] == [to_jsonable_python(field.default)], key
    assert all(f"`{source}`" in page for source in Sources.model_fields)


def test_the_commands_page_has_every_command_and_option():
    rows = {row.split()[0]: row for row in re.findall(r"^\| `(.*?)` \|", (DOCS / "commands.md").read_text(), re.M)}
    [commands] = [action.choices for action in parser()._actions if action.choices]
    for name, command in commands.items():
        options = set(re.findall(r"--[\w-]+", command.format_usage())) - {"--debug"}
        assert set(re.findall(r"--[\w-]+", rows[name])) == options


def test_the_python_page_has_every_function():
    listed = dict(re.findall(r"^\| `(\w+)\((.*?)\)` \|", (DOCS / "python.md").read_text(), re.M))
    assert listed == {
        name: ", ".join(inspect.signature(getattr(fleetrisk, name)).parameters) for name in fleetrisk.__all__
    }


@pytest.mark.parametrize(
    "examples",
    [
        pytest.param([EXAMPLES[0], EXAMPLES[-1]], id="without engines"),
        pytest.param(EXAMPLES[:-1], id="the jobs", marks=pytest.mark.slow),
    ],
)
def test_the_python_page_runs(examples, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    exec("\n".join(examples), names := {})
    if "chances" in names:
        assert names["chances"].iloc[:, 1:].sum(axis=1).to_numpy() == pytest.approx(1)
        assert names["scored"].statuses["ok"] > 50
    else:
        assert names["fit"].score(names["X"], names["y"]) > 0.45
