import getpass
import json

import numpy as np
import pytest

from fleetrisk import registry
from fleetrisk.cluster import ray_map
from fleetrisk.errors import InputError
from fleetrisk.pipeline.models import history, rollback
from fleetrisk.pipeline.predict import predict
from fleetrisk.pipeline.train import train
from fleetrisk.store import last_run
from studies.insured import build, fleet_config, insured

PLANTED = ["speeding_duration_ratio", "fatigue_count_ratio", "late_night_count_ratio", "age"]
QUICK = {"frequency_models": ["glm"], "folds": 1}


@pytest.fixture(scope="module", autouse=True)
def _one_ray():
    with ray_map():
        yield


def config_of(folder, features=PLANTED, **study):
    return fleet_config(folder, {"features": features} | study, scoring=QUICK)


@pytest.mark.slow
def test_only_a_recipe_that_is_no_worse_takes_over(tmp_path):
    poor, good = config_of(tmp_path, PLANTED[1:]), config_of(tmp_path)
    lake = build(poor, insured())
    first = train(poor).model
    assert (first.promoted, first.frequency) == (True, "glm")
    assert set(first.provenance["versions"]) == {"claim_features", "claims", "vehicle_months", "vehicle_years"}
    assert {"statsmodels", "lightgbm"} <= set(first.provenance["libraries"])
    assert first.metrics["loss_gini"] > 0.2

    second = train(good).model
    assert (second.version, second.promoted, second.promoted_by) == (2, True, getpass.getuser())
    assert second.challenge["scores"][0]["new"] < second.challenge["scores"][0]["in_use"] - 0.03

    third = train(config_of(tmp_path, exclude=["km_per_day"]))
    assert (third.model.version, third.model.promoted) == (3, False)
    assert "its recipe is worse than that of model 2 (frequency deviance" in third.findings[-1]
    results = json.loads(third.report.with_name("results.json").read_text())
    assert [(row["part"], row["no_worse"]) for row in results["promotion"]] == [("frequency", False)]

    build(good, insured(seed=1))
    fourth = train(good).model
    assert (fourth.version, fourth.promoted_because) == (4, "it has the recipe of model 2")
    assert rollback(good).version == 2
    assert (train(good).model.version, registry.promoted(lake, "loss_level").version) == (4, 2)
    assert [event["version"] for event in history(good)] == [1, 2, 4, 2]


def test_severity_falls_back_to_the_class_shares_and_frequency_still_ranks(tmp_path):
    config, tables = config_of(tmp_path), insured(on_level=0)
    lake = build(config, tables)
    config.reports.write_text("in the report's way")
    with pytest.raises(InputError, match="cannot write the report"):
        train(config)
    model = registry.promoted(lake, "loss_level")
    assert (model.model, model.frequency) == ("class_shares", "glm")
    assert last_run(lake, "train").versions == model.provenance["versions"]  # so that its data are spared
    shares = tables["claim_features"]["loss_level"].value_counts(normalize=True)[config.study.levels]
    chances = registry.load(lake, model).predict_proba(tables["vehicle_months"].head(3))
    np.testing.assert_allclose(chances, [shares] * 3)


@pytest.mark.slow
def test_a_fleet_without_cover_periods_is_told_and_cannot_displace_a_price(tmp_path):
    config, tables = config_of(tmp_path), insured()
    build(config, tables)
    train(config)
    lake = build(config, {name: table for name, table in tables.items() if name != "vehicle_months"})
    sources = config.sources.model_copy(update={"vehicles": []})
    result = train(config.model_copy(update={"sources": sources}))
    assert (result.model.model, result.model.frequency, result.model.promoted) == ("ordered_logit", None, False)
    assert "needs cover periods" in " ".join(result.findings)
    assert "it has no claim frequency, and model 1 has" in result.findings[-1]
    assert registry.load(lake, result.model).fleet.shrinkage.centres


@pytest.mark.slow
def test_balanced_recipes_are_fitted_again_as_they_were_configured(tmp_path):
    tables, budget = insured(), {"wgan": {"max_steps": 20, "trials": 1}, "sweep": [1]}
    build(config_of(tmp_path), tables)
    for version, treatment in enumerate(("wgan", "smote"), start=1):
        result = train(config_of(tmp_path, treatments=[treatment], **budget))
        assert (result.model.version, result.model.metrics["treatment"]) == (version, treatment)
        assert "uses class shares" not in " ".join(result.findings)
        assert result.model.metrics["loss_actual_to_expected"] == pytest.approx(1, abs=0.2)
    [score] = result.model.challenge["scores"]
    assert score["part"] == "severity"
    assert 0 < abs(score["new"] - score["in_use"]) < 0.05
    assert result.model.promoted == (score["new"] < score["in_use"])


def test_a_fleet_s_own_claims_are_not_strange_to_its_model(tmp_path):
    config, tables = config_of(tmp_path), insured()
    tables["claim_features"]["trips"] = 5  # so thin that the model sees ratios far closer to the mean
    build(config, tables)
    train(config)
    assert not [text for text in predict(config, tables["claim_features"]).cautions if "outside the range" in text]
