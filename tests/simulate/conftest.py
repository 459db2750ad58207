from datetime import date

import pytest

from fleetrisk.simulate import simulate


@pytest.fixture(scope="session")
def twins(tmp_path_factory):
    """One fleet with a clean feed and with a dirty one, over the night when clocks go forward."""
    folders = tmp_path_factory.mktemp("clean"), tmp_path_factory.mktemp("dirty")
    for folder, dirty in zip(folders, (False, True), strict=True):
        simulate(folder, 50, 12, 3, dirty=dirty, start=date(2023, 3, 6))
    return folders
