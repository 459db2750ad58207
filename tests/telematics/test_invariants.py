"""What must hold of any feed, however odd, and the simulator's true trips."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pandas.testing import assert_frame_equal

from fleetrisk.config.rules import Rules
from fleetrisk.simulate import simulate
from fleetrisk.telematics.catalogue import CONDITIONS, FAMILIES
from fleetrisk.telematics.packing import pack_capacities
from fleetrisk.telematics.reach import Scope
from fleetrisk.telematics.records import DAY, FATES, limits_of
from traces import KM_PER_DEGREE, LAT, LON, in_order, make_trips

seeds = st.integers(0, 2**32 - 1)
RULES = {"capacity_kg": 1000, "speed_limit_kmh": 70}


def wild_feed(seed):
    """Legs of every pace and sampling, with gaps around each threshold, jumps and repeats, over some weeks."""
    rng, frames = np.random.default_rng(seed), []
    for vehicle in "ABC":
        legs = 150
        sizes = rng.integers(1, 40, legs)
        interval = np.repeat(rng.choice([0, 1, 7, 30, 60, 290, 900, 1300, 1790], legs), sizes).astype(float)
        pauses = rng.random(len(interval)) < rng.choice([0, 0.003, 0.03])
        interval[pauses] = rng.choice([1800, 3500, 3600, 30_000, 86_400, 200_000], pauses.sum())
        speed = np.repeat(rng.choice([0, 2, 4, 40, 90], legs, p=rng.dirichlet([1, 1, 1, 3, 3])), sizes)
        km = np.cumsum(speed * np.minimum(interval, 3600) / 3600 * np.repeat(rng.choice([-1, 1], legs), sizes))
        frames.append(
            pd.DataFrame(
                {
                    "vehicle_id": vehicle,
                    "time": pd.Timestamp("2023-03-01", tz="UTC") + pd.to_timedelta(np.cumsum(interval), "s"),
                    "lat": LAT + abs(km % 8000 - 4000) / KM_PER_DEGREE + rng.normal(0, 1e-4, len(km)),
                    "lon": LON + (rng.random(len(km)) < 0.03) * rng.uniform(-1, 1, len(km)),
                    "speed": speed * np.repeat(rng.choice([1, 1, 0, np.nan], legs), sizes),
                    "load": np.repeat(rng.choice([0, 500, 950, 1200, np.nan], legs), sizes),
                }
            )
        )
    return pd.concat(frames, ignore_index=True)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("feeds")


@given(seeds)
def test_every_ping_and_every_metre_is_counted_once(folder, seed):
    pings = wild_feed(seed)
    trips, days, _ = make_trips(folder, pings, **RULES)
    assert days[list(FATES)].sum().sum() == len(pings)
    for family in FAMILIES:
        for unit, whole in (("m", trips.distance_m), ("ms", trips.driving_ms)):
            parts = trips[[f"{condition}_{unit}" for condition in family.conditions]].sum(axis=1)
            known = trips[f"{family.name}_known_{unit}"]
            assert (parts == known).all() if family.partition else (parts <= known).all()
            assert (known <= whole).all()
    rest = trips.start_time - trips.groupby("vehicle_id").end_time.shift()
    assert (rest.dropna() >= pd.Timedelta(hours=1)).all()


@given(seeds)
def test_neither_order_nor_the_pings_held_at_once_change_the_tables(folder, seed):
    pings = wild_feed(seed)
    whole = make_trips(folder, pings, **RULES)
    streamed = make_trips(folder, pings.sample(frac=1, random_state=seed), pings_held=1, **RULES)
    assert_frame_equal(whole[0], streamed[0], check_dtype=False, check_exact=True)
    assert_frame_equal(whole[1], streamed[1])
    np.testing.assert_allclose(whole[2].speed_evidence, streamed[2].speed_evidence)


@given(seeds, st.integers(0, 100), st.booleans())
def test_rewriting_the_days_around_a_change_equals_a_rebuild(folder, seed, which, arriving):
    pings = wild_feed(seed)
    day = pings.time.dt.as_unit("ms").astype("int64") // DAY
    dirty = int(day.unique()[which % day.nunique()])
    fewer = pings[(day != dirty) | (np.random.default_rng(seed).random(len(pings)) < which % 2 / 2)]
    before, after = (fewer, pings) if arriving else (pings, fewer)
    old, rebuilt = make_trips(folder, before, **RULES), make_trips(folder, after, **RULES)
    for extra_days in (0, 2, 6, 14, 100):
        scope = Scope.around([dirty], day.unique().tolist(), limits_of(Rules()), extra_days)
        *new, maker = make_trips(folder, after, scope=scope, **RULES)
        if not maker.needs_more_days:
            break

    def milliseconds(times):
        return pd.to_datetime(times).dt.as_unit("ms").astype("int64").to_numpy()

    spans = [(old[0].start_time, old[0].end_time), (old[1].day, old[1].day)]
    for table, (start, end) in enumerate(spans):
        kept = old[table][~scope.rewrites(milliseconds(start), milliseconds(end))]
        merged = in_order(pd.concat([frame for frame in (kept, new[table]) if len(frame)]))
        assert_frame_equal(merged, rebuilt[table], check_dtype=False, check_exact=True)


def test_buckets_do_not_depend_on_the_company_a_vehicle_keeps():
    def buckets(names):
        rows = pd.DataFrame({"vehicle_id": names, "since": 0, "kg": 1.0, "timezone": "UTC"})
        blocks = pack_capacities(pa.record_batch(rows), 16).to_pylist()
        return {name: block["bucket"] for block in blocks for name in block["vehicles"]}

    names = [f"V{number:05}" for number in range(1600)]
    everyone = buckets(names)
    assert buckets(names[::-7]).items() <= everyone.items()
    assert pd.Series(everyone).value_counts().between(60, 140).all()


def test_more_vehicles_than_a_block_can_number(tmp_path):
    vehicles = np.char.add("V", np.arange(220_000).astype(str))
    time = pd.Timestamp("2023-03-01", tz="UTC")
    _, days, _ = make_trips(tmp_path, pd.DataFrame({"vehicle_id": vehicles, "time": time, "lat": LAT, "lon": LON}))
    assert set(days.vehicle_id) == set(vehicles)
    assert (days.kept == 1).all()


@pytest.mark.parametrize("dirty", [False, True])
def test_the_simulators_true_trips_come_back(tmp_path, dirty):
    simulate(tmp_path / "fleet", 30, 20, seed=4, dirty=dirty)
    truth = in_order(pd.read_parquet(tmp_path / "fleet/truth/trips.parquet"))
    trips = make_trips(tmp_path, pd.read_parquet(tmp_path / "fleet/pings"))[0]
    assert list(trips.vehicle_id) == list(truth.vehicle_id)
    assert (trips.start_time - truth.start_time).abs().max() <= pd.Timedelta(minutes=5 if dirty else 0)
    assert trips.distance_m.sum() / 1000 == pytest.approx(truth.km.sum(), rel=0.001)
    needing_other_sources = ("load", "empty", "int")
    for condition in (name for name in CONDITIONS if not any(word in name for word in needing_other_sources)):
        assert trips[f"{condition}_m"].sum() / 1000 == pytest.approx(truth[f"{condition}_km"].sum(), rel=0.005)
