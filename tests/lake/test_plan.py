"""What makes a stored model's features differ from the lake's."""

import json

from fleetrisk import load_config
from fleetrisk.lake import plan
from fleetrisk.lake.workspace import Workspace
from fleetrisk.store import Lake
from traces import configure, write_bands


def test_the_features_fingerprint_follows_definitions_and_not_data(tmp_path, monkeypatch):
    def fingerprint(feed="pings", border=50, rows="a\n1\n", **part):
        (tmp_path / "feed.csv").write_text(rows)
        write_bands(tmp_path / "r.geojson", [(0, border, {"c": "a"}), (border, 900, {"c": "b"})])
        regions = {"path": "r.geojson", "levels": {"county": "c"}}
        config = configure(tmp_path, {feed: {"path": "feed.csv"} | part, "regions": regions})
        plan.make_plan(work := Workspace(config, Lake(config.lake), full=False), ())
        return work.run.facts["features"]["fingerprint"]

    assert fingerprint() == fingerprint(rows="a\n1\n2\n")
    found = [fingerprint(), fingerprint(border=60), fingerprint("trips"), fingerprint("trips", times="booking")]
    monkeypatch.setattr(plan, "_FEATURE_DEFINITIONS", -1)
    assert len({*found, fingerprint()}) == 5


def test_the_order_of_a_config_s_keys_outdates_nothing(tmp_path):
    (tmp_path / "feed.csv").write_text("a\n1\n")
    write_bands(tmp_path / "r.geojson", [(0, 900, {"p": "a", "c": "b"})])
    pings = {"path": "feed.csv", "columns": {"time": "t", "lat": "y"}, "units": {"speed": "mph", "load": "tonnes"}}
    sources = {"regions": {"path": "r.geojson", "levels": {"province": "p", "county": "c"}}, "pings": pings}
    settings = {"timezone": "UTC", "sources": sources, "rules": {"road_limits_kmh": {"urban": 50, "rural": 80}}}
    facts = []
    for sort_keys in False, True:
        (tmp_path / "fleet.yaml").write_text(json.dumps(settings, sort_keys=sort_keys))
        config = load_config(tmp_path / "fleet.yaml")
        plan.make_plan(work := Workspace(config, Lake(config.lake), full=False), ())
        facts.append(work.run.facts)
    assert facts[0] == facts[1]
