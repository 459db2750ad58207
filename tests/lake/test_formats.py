"""A lake that a release has written opens whole in every later one, and can be built on."""

import shutil
from pathlib import Path

import fleetrisk
from traces import Trace


def test_format_1(tmp_path, table):
    config = fleetrisk.load_config(shutil.copytree(Path(__file__).with_name("format_1"), tmp_path / "a") / "fleet.yaml")
    assert list(table(config, "trips").distance_m) == [60_000, 300_000]
    assert list(table(config, "rejects").reason) == ["no position fix"]
    assert table(config, "claim_features")[["loss_level", "km", "income"]].to_numpy().tolist() == [
        ["major", 360, 52_000]
    ]

    (config.folder / "pings").mkdir()
    Trace(start="2023-06-10 09:00", load=0).drive(40, 60).pings.to_csv(config.folder / "pings/june.csv")
    fleetrisk.build(config)
    [year] = table(config, "vehicle_years").itertuples()
    assert (year.km, year.trips, year.empty_mileage_ratio, year.fatigue_mileage_ratio) == (400, 3, 0.1, 0.15)
    assert list(table(config, "claim_features").km) == [400]
