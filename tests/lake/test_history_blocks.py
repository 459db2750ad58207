import zlib

import numpy as np
import pyarrow as pa
from hypothesis import given
from hypothesis import strategies as st

from fleetrisk.lake import history


@given(st.lists(st.text(max_size=4), min_size=1, max_size=40), st.integers(1, 50), st.integers(0, 9))
def test_each_bucket_opens_to_its_own_vehicles_trips_in_their_order(vehicles, buckets, seed):
    rng = np.random.default_rng(seed)
    columns = {
        field.name: pa.array(rng.integers(10**6, size=len(vehicles)), mask=rng.random(len(vehicles)) < 0.3)
        for field in history._SUMMED
    }
    trips = pa.record_batch(columns | {"vehicle_id": vehicles}).cast(history._SUMMED)
    blocks = pa.table(history._dealt(trips, buckets))
    homes = np.array([zlib.crc32(name.encode()) % buckets for name in vehicles])
    for bucket in range(buckets):
        opened = history._opened(blocks.filter(blocks["bucket"].to_numpy() == bucket))
        assert opened.equals(pa.table(trips.filter(homes == bucket)))
