"""Small jobs as whole commands, start-up included. The first build also compiles the kernels.

python bench/commands.py
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from harness import DATA, hardware, measure, print_table

TRUCKS = Path(__file__).parents[1] / "conf" / "us-long-haul-trucks.yaml"


def timed(arguments: list[str], folder: str) -> float:
    started, environment = time.perf_counter(), os.environ | {"NUMBA_CACHE_DIR": f"{folder}/kernels"}
    command = [sys.executable, "-m", "fleetrisk", *arguments]
    subprocess.run(command, cwd=folder, env=environment, check=True, capture_output=True)
    return time.perf_counter() - started


def main() -> None:
    commands = {
        "`--help`": (["--help"], 0.3),
        "`check` on the real trucks": (["check", "trucks.yaml"], 3),
        "their first `build`, with nothing compiled": (["build", "trucks.yaml"], 40),
        "`build --full`": (["build", "--full", "trucks.yaml"], 40),
        "`build` with nothing new": (["build", "trucks.yaml"], 5),
        "`demo`": (["demo"], 180),
    }
    with tempfile.TemporaryDirectory() as folder:
        config = TRUCKS.read_text().replace("../../shared", str(DATA)).replace("../out/", "")
        Path(folder, "trucks.yaml").write_text(config)
        runs = {name: (measure(timed, arguments, folder), target) for name, (arguments, target) in commands.items()}
    print(f"Single runs; {hardware()}.\n")
    rows = [(name, f"{run.result:.2f} s", f"{most} s", f"{run.peak_mb:,.0f} MB") for name, (run, most) in runs.items()]
    print_table(("", "Time", "Target", "Peak memory"), rows)


if __name__ == "__main__":
    main()
