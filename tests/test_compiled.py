"""Compiled kernels are kept for the next process, also where neither the install nor the home folder can be written."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import fleetrisk
from fleetrisk.telematics import kernel, packing, unpacking
from fleetrisk.telematics.rehearsal import rehearse, rehearsing
from traces import Trace, make_trips

SCRIPT = """
import numpy as np
from fleetrisk.telematics.packing import _span
from fleetrisk.telematics.records import PING
_span(np.zeros(1, PING))
print(sum(_span.stats.cache_hits.values()))
"""


@pytest.mark.parametrize("others_can_write", [False, True])
def test_a_read_only_install(tmp_path, others_can_write):
    # A file in a folder's place stops even root.
    package = tmp_path / "site" / "fleetrisk"
    shutil.copytree(Path(fleetrisk.__file__).parent, package, ignore=shutil.ignore_patterns("__pycache__"))
    for blocked in (package / "telematics" / "__pycache__", tmp_path / "home"):
        blocked.touch()
    if others_can_write:
        (shared := tmp_path / f"fleetrisk-kernels-{os.getuid()}").mkdir()
        shared.chmod(0o777)
    environment = {"PYTHONPATH": str(package.parent), "HOME": str(tmp_path / "home"), "TMPDIR": str(tmp_path)}
    hits = [subprocess.check_output([sys.executable, "-c", SCRIPT], env=environment, text=True) for _ in range(2)]
    assert list(map(int, hits)) == [0, 0 if others_can_write else 1]


def test_the_rehearsal_compiles_the_very_forms_that_real_pings_need(tmp_path):
    rehearse()
    kernels = [kernel._pass, kernel._sort_nearly_sorted, packing._lay, unpacking._count, unpacking._scatter]
    assert all(each.signatures for each in kernels)
    trips, *_ = make_trips(tmp_path, Trace().drive(10, 60).pings)
    assert len(trips) == 1
    assert [len(each.signatures) for each in kernels] == [1] * len(kernels)
    with rehearsing() as process:
        assert process.wait() == 0
