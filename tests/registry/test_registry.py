import getpass
import json
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from fleetrisk import registry
from fleetrisk.errors import FleetriskError, InputError
from fleetrisk.evaluate.loop import Candidate, Experiment
from fleetrisk.registry import Bundle
from fleetrisk.registry.results import load_results, save_results
from fleetrisk.store import Lake, Run
from studies.planted import claims, sample_of

CLAIMS = claims(200, strength=2)
FORMAT_1 = Path(__file__).with_name("format_1")
"""A lake written by release 0.1.0. Never write it again: every later release must read it as it is."""


def built(fingerprint, **settings):
    return Run("build", facts={"features": {"fingerprint": fingerprint, "settings": settings}})


def trained(model, seed=0):
    data = sample_of(CLAIMS).scoring
    return Bundle(data.levels, "first", Experiment.prepare(data, [], seed).final_fit(Candidate(model)))


@pytest.fixture(scope="module")
def bundles():
    return [trained(model) for model in ("ordered_logit", "lightgbm", "class_shares")]


def register(lake, bundle, study="s"):
    return registry.register(lake, study, bundle, beats_guess=True, metrics={"log_loss": 0.9}, provenance={})


def test_a_bundle_predicts_the_same_once_stored(bundles):
    odd = CLAIMS.assign(age=None, body_type="never seen", speeding_count_ratio=1e9).iloc[:, ::-1]
    for bundle in bundles:
        loaded = Bundle.from_bytes(bundle.to_bytes())
        for frame in CLAIMS, odd, CLAIMS.head(0):
            chances = loaded.predict_proba(frame)
            np.testing.assert_array_equal(chances, bundle.predict_proba(frame))
            np.testing.assert_allclose(chances.sum(axis=1), np.ones(len(frame)))
        assert loaded.predict(CLAIMS).tolist() == bundle.predict(CLAIMS).tolist()
    assert (bundles[0].predict(CLAIMS) == CLAIMS["loss_level"]).mean() > 0.5


def test_damage_and_newer_formats_are_refused(bundles):
    stored = bundles[0].to_bytes()
    for damaged in stored.replace(b'"minor"', b'"major"'), stored[:-9], b"[]":
        with pytest.raises(FleetriskError, match="damaged"):
            Bundle.from_bytes(damaged)
    with pytest.raises(FleetriskError, match="upgrade"):
        Bundle.from_bytes(json.dumps(json.loads(stored) | {"format_version": 99}).encode())


def test_the_first_format_still_reads():
    lake = Lake(FORMAT_1)
    frame = pd.DataFrame({"age": [3, None], "speeding_duration_ratio": [0.3, 0.05], "body_type": ["tanker", "new"]})
    as_predicted_before_storing = {
        "ordered_logit": [[0.10373152, 0.27986475, 0.61640373], [0.51594218, 0.29831336, 0.18574446]],
        "lightgbm": [[0.30955262, 0.21597941, 0.47446797], [0.58877023, 0.22453082, 0.18669895]],
    }
    records = registry.models(lake)
    assert [(record.version, record.promoted) for record in records] == [(1, False), (2, True)]
    for record in records:
        chances = registry.load(lake, record).predict_proba(frame)
        np.testing.assert_allclose(chances, as_predicted_before_storing[record.model], atol=1e-7)
    assert load_results(lake, records[0].provenance["results"])["levels"][0] == {
        "level": "minor",
        "rows": 75,
        "share": 0.5,
    }


def test_loading_and_predicting_import_no_engine():
    script = f"""
import pathlib, sys, pandas
from fleetrisk import registry, store
lake = store.Lake(pathlib.Path({str(FORMAT_1)!r}))
for record in registry.models(lake):
    registry.load(lake, record).predict_proba(pandas.DataFrame(None, [0], record.features))
print(sorted(sys.modules.keys() & {{"ray", "torch", "matplotlib", "nutpie", "pyspark", "numba"}}))
"""
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout == "[]\n"


def test_only_the_first_model_promotes_itself_and_rollbacks_go_back_in_turn(tmp_path, bundles):
    lake = Lake(tmp_path)
    assert registry.promoted(lake, "s") is None
    assert [(r.version, r.promoted) for r in (register(lake, b) for b in bundles)] == [
        (1, True),
        (2, False),
        (3, False),
    ]
    for version in 3, 2, 2:
        assert registry.promote(lake, "s", version, built("first")).promoted_by == getpass.getuser()
    assert [registry.rollback(lake, "s", built("first")).version for _ in range(2)] == [3, 1]
    assert registry.promoted(lake, "s").version == 1
    with pytest.raises(InputError, match="no earlier"):
        registry.rollback(lake, "s", built("first"))
    with pytest.raises(InputError, match="no model 9: choose from 1, 2, 3"):
        registry.promote(lake, "s", 9, built("first"))


def test_retraining_adds_no_version_and_studies_are_apart(tmp_path, bundles):
    lake = Lake(tmp_path)
    assert [register(lake, bundle).version for bundle in (bundles[1], trained("lightgbm"))] == [1, 1]
    assert len(lake.read("models")) == 2
    other = register(lake, bundles[1], study="other")
    assert (other.version, other.promoted, registry.promoted(lake, "s").version) == (2, True, 1)


def test_a_model_of_other_feature_definitions_gives_way_and_cannot_return(tmp_path, bundles):
    lake = Lake(tmp_path)
    register(lake, bundles[0])
    assert register(lake, replace(bundles[0], fingerprint="second")).promoted
    with pytest.raises(InputError, match="defined differently"):
        registry.rollback(lake, "s", built("second"))
    assert (register(lake, bundles[0]).version, registry.promoted(lake, "s").version) == (1, 1)


def test_a_known_model_returns_only_when_the_one_in_use_cannot_score(tmp_path, bundles):
    lake, evidence = Lake(tmp_path), {"beats_guess": True, "metrics": {"log_loss": 0.9}, "provenance": {}}
    assert [register(lake, bundle).promoted for bundle in bundles[:2]] == [True, False]
    won = {"no_worse": True, "reason": "as tested"}
    assert not registry.register(lake, "s", bundles[1], **evidence, challenge=won).promoted
    assert registry.register(lake, "s", bundles[1], **evidence, challenge=won | {"cannot_score": True}).promoted


def test_an_altered_artifact_is_refused_and_training_again_mends_it(tmp_path, bundles):
    lake = Lake(tmp_path)
    record = register(lake, bundles[0])
    lake.write(
        "artifacts", pa.table({"content_hash": [record.content_hash], "content": [bundles[1].to_bytes()]}), "overwrite"
    )
    with pytest.raises(FleetriskError, match="no intact copy"):
        registry.load(lake, record)
    assert registry.load(lake, register(lake, bundles[0])).severity.model == "ordered_logit"


def test_results_are_strict_json(tmp_path):
    table = pd.DataFrame({"x": [np.nan, np.inf, 0.1], "day": pd.to_datetime([None, None, "2024-01-02"]).date})
    stored = load_results(Lake(tmp_path), save_results(Lake(tmp_path), {"t": table}))
    assert stored == {"t": [{"x": None, "day": None}] * 2 + [{"x": 0.1, "day": "2024-01-02"}]}
