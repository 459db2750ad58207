import os
import subprocess
import sys
from importlib.metadata import distribution
from pathlib import Path

from packaging.requirements import Requirement

ROOT = Path(__file__).parents[2]
SCRIPT = """
import argparse, importlib.util, sys, pytest, wgan
assert not any(map(importlib.util.find_spec, ["numba", "pydantic", "lightgbm", "imblearn", "psutil", "hypothesis"]))
for name in ("plain torch", "fleetrisk"):
    wgan.contend(name, argparse.Namespace(device="cpu", threads=1, networks=1, steps=2))
sys.exit(pytest.main(["--noconftest", "-p", "no:cacheprovider", "tests/balance/test_wgan_gpu.py", "-k", "repeats"]))
"""


def test_the_sampler_its_gpu_tests_and_its_benchmark_run_with_four_libraries(tmp_path):
    """In a Python that sees only them, pytest, and what those require."""
    waiting, seen = [Requirement(name) for name in ("torch", "numpy", "pandas", "scikit-learn", "pytest")], set()
    while waiting:
        if (wanted := waiting.pop()) in seen:
            continue
        seen.add(wanted)
        package = distribution(wanted.name)
        for top in {file.parts[0] for file in package.files} - {"..", "__pycache__"}:
            if not (tmp_path / top).exists():
                (tmp_path / top).symlink_to(package.locate_file(top))
        for needed in map(Requirement, package.requires or []):
            if not needed.marker or any(needed.marker.evaluate({"extra": extra}) for extra in ("", *wanted.extras)):
                waiting.append(needed)
    path = os.pathsep.join(map(str, [tmp_path, ROOT / "lib", ROOT / "bench"]))
    done = subprocess.run(
        [sys.executable, "-S", "-c", SCRIPT],
        cwd=ROOT,
        env=os.environ | {"PYTHONPATH": path},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout + done.stderr
