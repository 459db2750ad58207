from pathlib import Path

import pytest

from fleetrisk.config import load_config
from fleetrisk.errors import InputError

PINGS = "timezone: UTC\nsources: {pings: {path: a.csv}}\n"


def load(folder, text):
    (folder / "fleet.yaml").write_text(text)
    return load_config(folder / "fleet.yaml")


def test_paths_are_relative_to_the_config(tmp_path):
    config = load(tmp_path, PINGS + "reports: ../out")
    assert (config.lake, config.reports) == (tmp_path / "lake", tmp_path.parent / "out")


def test_all_mistakes_come_at_once_with_the_nearest_name(tmp_path):
    text = """
timezone: America/Chicgo
sources:
  pings: {path: a.csv, colums: {}}
  claims: {path: b.csv, columns: {claim: id}}
  vehicles: {path: c.csv, units: {capacity: tones}}
rules: {fatigue_hour: 4, bands: {mornin: 6}}
"""
    with pytest.raises(InputError) as caught:
        load(tmp_path, text)
    for name in ("America/Chicago", "columns", "claim_id", "tonnes", "fatigue_hours", "morning"):
        assert f"did you mean {name!r}" in str(caught.value)


def test_one_mistake_hides_no_other(tmp_path):
    text = "sources: {pings: {path: a, shet: 1, columns: {lng: x}, units: {speed: mps}}, claim: {path: b}}"
    with pytest.raises(InputError) as caught:
        load(tmp_path, text)
    for words in ("'sheet'", "'lng' is not ours", "'mps'", "timezone: pings need one", "did you mean 'claims'"):
        assert words in str(caught.value)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_a_config_as_windows_saves_it(tmp_path, encoding):
    (tmp_path / "a.yaml").write_bytes((PINGS + "reports: Köln\n").replace("\n", "\r\n").encode(encoding))
    if encoding == "cp1252":
        with pytest.raises(InputError, match=r"line 3: .*UTF-8"):
            load_config(tmp_path / "a.yaml")
    else:
        assert load_config(tmp_path / "a.yaml").reports.name == "Köln"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "must hold settings"),
        ("a: [", "not valid YAML"),
        (PINGS + "timezone: UTC", "'timezone' is given twice"),
        ("sources: {pings: {path: a.csv}}", "timezone: pings need one"),
        ("sources: {}", "name at least one source"),
        ("timezone: UTC\nsources: {ping: {path: a.csv}}", "did you mean 'pings'"),
        (PINGS + "rules: {short_km: 600}", "short_km must not exceed long_km"),
        (PINGS + "rules: {bands: {dusk: 7}}", "bands.daytime must start before bands.dusk"),
        (PINGS + "lake: lake[2]", "cannot open a path"),
        *((PINGS + f"lake: s3://risk/fleet{mark}2", "in different ways") for mark in "#?%*\\"),
        (PINGS + "study: {kind: losslevel}", "study: give a valid `kind`; did you mean 'loss_level'"),
        (PINGS + "study: {kind: loss_level, fold: 3}", "study.fold: unknown setting; did you mean 'folds'"),
        (PINGS + "study: {kind: hierarchical, group: crash, draw: 3}", "study.draw: .* did you mean 'draws'"),
        (
            "sources: {claims: {path: a, repeats: snapshot}}",
            "repeats: it cannot be 'snapshot'; did you mean 'snapshots'",
        ),
        ("sources: {claims: {path: a, columns: {amount: [a, b]}}}", "only a time comes in pieces"),
        ("sources: {claims: {path: a, from_path: a.csv}}", "in braces"),
        ("sources: {claims: {path: a, encoding: zip}}", "unknown encoding"),
        (PINGS + "lake:", "lake: it has no value"),
        ("sources: {claims: {path: a, valued_on: 01/02/2023}}", "not a date written as 2023-05-31"),
        ("sources: {census: {path: a, columns: {Mean Income: b}}}", "as 'mean_income'"),
        (PINGS + "lake: gs://bucket/lake", "local or mounted"),
        ("sources: {claims: [{path: a, currency: USD}, {path: b, currency: EUR}]}", "disagree on currency"),
    ],
)
def test_mistakes(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        load(tmp_path, text)


def test_words_that_yaml_would_change_stay_text(tmp_path):
    config = load(tmp_path, "sources: {claims: {path: a, missing: [no, 007, 12:30, -1], columns: {claim_id: NO}}}")
    [part] = config.sources.claims
    assert (part.missing, part.columns) == (["no", "007", "12:30", "-1"], {"claim_id": "NO"})


@pytest.mark.parametrize(
    "path", sorted((Path(__file__).parents[2] / "conf").glob("*.yaml")), ids=lambda path: path.stem
)
def test_shipped_configs_write_outside_conf(path):
    assert "out" in load_config(path).lake.parts


@pytest.mark.parametrize(
    "text",
    [
        PINGS.replace("a.csv", "a.csv, load_states: {loaded: [Half Full], full: [half_full]}"),
        PINGS + "rules: {road_limits_kmh: {Trunk: 90, trunk: 70}}",
    ],
)
def test_the_order_of_lines_never_decides_what_a_label_means(tmp_path, text):
    with pytest.raises(InputError, match="is listed for both"):
        load(tmp_path, text)
