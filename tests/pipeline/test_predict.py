import csv
import json
from contextlib import nullcontext
from importlib import import_module

import numpy as np
import pandas as pd
import pytest
import yaml

import fleetrisk
from fleetrisk import registry
from fleetrisk.cli import main
from fleetrisk.errors import InputError
from fleetrisk.parallel import serial_map
from fleetrisk.pipeline.predict import _as_in_training
from fleetrisk.prepare import stored
from fleetrisk.prepare.encoding import Category
from fleetrisk.store import Lake
from pages import MARKUP, shown_in_browser
from studies.crashes import LEVELS, crashes, settings_of
from studies.planted import build

CHANCES = [f"p_{level}" for level in LEVELS]


def trained_in(folder):
    study = settings_of(models=["logit"], treatments=["none"])
    sources = {"people": {"path": "people.csv", "missing": ["-1"]}}
    (folder / "study.yaml").write_text(yaml.safe_dump({"sources": sources, "study": study}))
    config = fleetrisk.load_config(folder / "study.yaml")
    build(config, {"study_input/classifiers": crashes().assign(belted=np.arange(600) % 3 > 0)})
    train(config)
    return config


def train(config):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(import_module("fleetrisk.pipeline.train"), "ray_map", lambda: nullcontext(serial_map))
        return fleetrisk.train(config)


@pytest.fixture(scope="module")
def config(tmp_path_factory):
    return trained_in(tmp_path_factory.mktemp("study"))


@pytest.fixture
def new():
    return crashes(40, seed=1).drop(columns="injury").assign(belted=np.arange(40) % 2 > 0)


def test_the_report_has_the_evidence(config):
    folder = config.reports / "classifiers"
    page, results = (folder / "report.html").read_text(), json.loads((folder / "results.json").read_text())
    assert {"leaderboard", "confusion", "calibration", "importance", "leak_audit", "leaks"} <= results.keys()
    assert "Leak audit" in page and "Other results" not in page


def test_the_report_draws_in_a_browser(config, tmp_path):
    assert f"{MARKUP}speed" in shown_in_browser(config.reports / "classifiers/report.html", tmp_path, "speed")


def test_a_file_however_spelt_predicts_as_the_frame_does(config, new, tmp_path):
    lake = Lake(config.lake)
    expected = registry.load(lake, registry.promoted(lake, "classifiers")).predict_proba(new)
    np.testing.assert_allclose(fleetrisk.predict(config, new).table[CHANCES], expected)
    spelt = new.assign(light=new["light"].astype(float), age=new["age"].fillna(-1).astype(int), plate="007")
    spelt.rename(columns=str.title).iloc[:, ::-1].to_csv(tmp_path / "new.csv", index=False)
    new.to_parquet(tmp_path / "new.parquet")
    for name, to in (("new.parquet", "out.parquet"), ("new.csv", "out.csv")):
        arguments = [config.folder / "study.yaml", tmp_path / name, "--to", tmp_path / to]
        assert main(["predict", *map(str, arguments)]) == 0
    written = pd.read_csv(tmp_path / "out.csv", dtype={"plate": str})
    for table in written, pd.read_parquet(tmp_path / "out.parquet"):
        np.testing.assert_allclose(table[CHANCES], expected, atol=1e-6)
    assert set(written["plate"]) == {"007"} and set(written["predicted"]) <= set(LEVELS)


def test_only_codes_that_every_source_shares_are_missing_and_only_in_features(config, new, tmp_path):
    new.assign(speed=99, case="-1").to_csv(tmp_path / "new.csv", index=False)
    sources = {"people": {"path": "a.csv", "missing": ["-1"]}, "roads": {"path": "b.csv", "missing": ["-1", "99"]}}
    both = config.model_copy(update={"sources": type(config.sources)(**sources)})
    from_file = fleetrisk.predict(both, tmp_path / "new.csv").table
    np.testing.assert_allclose(from_file[CHANCES], fleetrisk.predict(both, new.assign(speed=99)).table[CHANCES])
    assert set(from_file.case) == {"-1"}


def test_a_code_that_lost_its_padding_is_still_known():
    months = Category("month", ["03", "11"], gaps=False)
    assert list(_as_in_training(pd.Series([3, 11]), months)) == ["03", "11"]


def test_a_formula_stays_text(config, new, tmp_path):
    notes = ["=1+1", "@SUM(A1)", "-2+3", "-4.5", "plain"]
    fleetrisk.predict(config, new.head(5).assign(**{"=note": notes}), tmp_path / "out.csv")
    with (tmp_path / "out.csv").open() as file:
        assert [row["'=note"] for row in csv.DictReader(file)] == ["'=1+1", "'@SUM(A1)", "'-2+3", "-4.5", "plain"]


def test_bad_tables_are_refused_and_strange_codes_named(config, new, tmp_path):
    with pytest.raises(InputError, match="lacks: speed"):
        fleetrisk.predict(config, new.drop(columns="speed"))
    new.astype({"speed": object}).replace({new["speed"][3]: "fast"}).to_csv(tmp_path / "new.csv", index=False)
    with pytest.raises(InputError, match=r"unreadable number in column 'speed', such as 'fast'"):
        fleetrisk.predict(config, tmp_path / "new.csv")
    with pytest.raises(InputError, match="write to another"):
        fleetrisk.predict(config, tmp_path / "new.csv", tmp_path / "new.csv")
    with pytest.raises(InputError, match=r"\.csv or \.parquet"):
        fleetrisk.predict(config, new, tmp_path / "out.txt")
    assert "values of rolled" in fleetrisk.predict(config, new.assign(rolled=1)).cautions[0]
    assert fleetrisk.predict(config, new.head(0)).table.empty


def test_numbers_far_outside_the_training_range_get_a_caution(config, new):
    assert not fleetrisk.predict(config, new).cautions
    [caution] = fleetrisk.predict(config, new.head(4).assign(speed=[60, 999, -500, np.nan])).cautions
    assert "In 2 of 4 rows, speed lies well outside" in caution and "999" in caution


def test_a_model_of_another_scikit_learn_is_refused_and_training_replaces_it(new, tmp_path, monkeypatch):
    monkeypatch.setattr(import_module("fleetrisk.pipeline.train"), "draw_report", lambda *_: None)
    with monkeypatch.context() as earlier:
        earlier.setattr(stored, "version", lambda _: "0.1")
        earlier.setattr(registry.records, "installed_version", lambda _: "0.1")
        config = trained_in(tmp_path)
    with pytest.raises(stored.StaleModelError, match="fleetrisk train"):
        fleetrisk.predict(config, new)
    train(config)
    assert fleetrisk.predict(config, new).model.version == 2
