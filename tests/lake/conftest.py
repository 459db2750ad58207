import pytest

from fleetrisk.store import Lake, last_build


@pytest.fixture(scope="session")
def table():
    """Reads a table as the last build published it, in the order of its first columns."""

    def read(config, name):
        lake = Lake(config.lake)
        frame = lake.read(name, last_build(lake).versions[name]).to_pandas()
        return frame.sort_values(list(frame.columns[:2]), ignore_index=True)

    return read
