"""The whole study at the paper's size, WGAN included; and the audit of calendar-year ratios."""

import re
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from fleetrisk.config.study import LossLevel
from fleetrisk.parallel import serial_map
from fleetrisk.pipeline.hindsight import with_hindsight
from fleetrisk.studies import RECIPES
from fleetrisk.studies.loss_level.words import about_wgan
from fleetrisk.telematics.catalogue import RATIOS
from pages import report_of, shown_in_browser
from studies.planted import BUILT, QUICK, claims, sample_of, study_on

MARKUP = "_<b>$x$</b>"
BALANCING = {"treatments": ["none", "class_weights", "smote", "wgan"], "wgan": {"max_steps": 20, "trials": 1}}


@pytest.fixture(scope="module")
def table():
    return claims(156, seed=1).replace({"pre_collision_state": {"turning": MARKUP}})


@pytest.fixture(scope="module")
def outcome(table):
    return study_on(table, sweep=[1, 2], **BALANCING)


def test_it_says_how_little_156_claims_support(outcome):
    text = " ".join(finding.text for finding in outcome.findings)
    assert "too few events" in text
    assert "support only 13 terms" in text
    assert 1.5 < float(re.search(r"multiply the odds by about ([\d.]+\d)", text)[1]) < 3


@pytest.mark.parametrize(("auc", "ratio", "warned"), [(0.19, 0.58, True), (0.5, 0.3, True), (0.57, 0.98, False)])
def test_rows_that_cling_to_real_ones_get_a_warning(outcome, auc, ratio, warned):
    quality = outcome.tables["wgan_quality"].assign(detection_auc=auc, nearest_ratio=ratio)
    findings = about_wgan({"wgan_quality": quality}, SimpleNamespace(tables=outcome.tables))
    assert any("stay close to real ones" in finding.text for finding in findings) == warned


def test_every_treatment_is_on_the_leaderboard(outcome):
    board = outcome.tables["leaderboard"].query("model != 'class_shares'")
    assert board.value_counts("treatment").to_dict() == dict.fromkeys(BALANCING["treatments"], 2)
    assert outcome.tables["confusion"]["rows"].sum() == 156


def test_the_sweep_fills_every_level_from_one_generator_a_fold(outcome):
    curve = outcome.tables["sample_sizes"].query("level.isna()")
    assert curve["rows"].tolist() == [156, 3 * 78, 6 * 78]
    assert (curve["chosen_in_folds"].sum(), curve["chosen"].sum()) == (5, 1)
    assert len(outcome.tables["wgan_quality"]) == (5 + 1) * 3


def test_testing_on_synthetic_rows_flatters(outcome):
    largest = outcome.tables["sample_sizes"].query("level.isna()").iloc[-1]
    assert largest["optimistic_accuracy"] > largest["accuracy"] + 0.1
    assert set(outcome.tables["leak_audit"]["treatment"]) == {"smote", "wgan"}


def test_synthetic_rows_are_no_evidence(table, outcome):
    plain = study_on(table).tables
    for name in ("effects", "coefficients", "forms", "marginal_effects", "vif_path"):
        pd.testing.assert_frame_equal(outcome.tables[name], plain[name])


def test_the_report_has_the_paper_s_figures_and_keeps_text_as_text(outcome, tmp_path):
    page = report_of(outcome, "loss_level", tmp_path).read_text()
    for title in (
        "Accuracy for each level",
        "Highest VIF",
        "Cumulative importance",
        "From state to level",
        "Chance of major",
        "Chance of major, against straight",
        "Stacked contributions",
        "Circles are the shares observed",
    ):
        assert title in page
    assert "<b>$x$" not in page and "&lt;b&gt;$x$" in page
    assert "<b>$x$</b>" in shown_in_browser(tmp_path / "report.html", tmp_path)
    assert "Other results" not in page


@pytest.mark.slow
def test_ratios_of_the_calendar_year_are_shown_to_leak_and_never_score():
    table = claims(500, strength=0).assign(vehicle_id=[f"V{row}" for row in range(500)])
    # After a bad crash the vehicle no longer goes far.
    years = table[["vehicle_id", *RATIOS]].assign(year=np.int32(2024))
    years["long_distance_count_ratio"] *= np.where(table["loss_level"] == "major", 0.2, 1)
    other_year = years.assign(year=np.int32(2023), long_distance_count_ratio=0.5)
    both = pa.Table.from_pandas(pd.concat([other_year, years]))
    study = LossLevel(**QUICK)
    sample = with_hindsight(sample_of(table), pa.Table.from_pandas(table), both, study, BUILT)
    outcome = RECIPES["loss_level"](sample, study, serial_map)
    audit = outcome.tables["calendar_year"]
    assert audit["honest_auc"].max() < 0.55 < 0.62 < audit["optimistic_auc"].min()
    assert not outcome.selected.evidence["beats_guess"]
    assert "whole calendar year" in outcome.findings[-1].text
