"""Runs each contender in a process of its own, and reports its time and the peak memory of all that it starts."""

import multiprocessing
import os
import platform
import re
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor, wait
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

DATA = Path(os.environ.get("FLEETRISK_DATA", Path(__file__).parents[2] / "shared")).resolve()
_POLL_SECONDS = 0.2


@dataclass(frozen=True)
class Measured:
    result: Any
    seconds: float
    """Of the whole process, imports included. A contender times its own stages."""
    peak_mb: float
    """Resident memory, summed over the process and its descendants."""
    peak_worker_mb: float = 0
    """Of the largest Python descendant."""


def measure(function: Callable[..., Any], *arguments: Any) -> Measured:
    import psutil  # wgan.py prints its table without it

    started, peak, worker = time.perf_counter(), 0, 0
    with ProcessPoolExecutor(1, mp_context=multiprocessing.get_context("spawn")) as pool:
        process = psutil.Process(pool.submit(os.getpid).result())
        future = pool.submit(function, *arguments)
        while True:
            whole, largest = _resident(process)
            peak, worker = max(peak, whole), max(worker, largest)
            if future.done():
                break
            wait([future], _POLL_SECONDS)
        return Measured(future.result(), time.perf_counter() - started, peak / 2**20, worker / 2**20)


def _resident(process: Any) -> tuple[int, int]:
    import psutil

    total = largest = 0
    with suppress(psutil.NoSuchProcess):
        for member in [process, *process.children(recursive=True)]:
            with suppress(psutil.NoSuchProcess):
                total += (size := member.memory_info().rss)
                largest = max(largest, size if member != process and member.name() != "java" else 0)
    return total, largest


def hardware() -> str:
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30
    [processor, *_] = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text()) or [platform.machine()]
    return f"{os.cpu_count()} cores ({processor}), {memory:.0f} GiB, Python {platform.python_version()}"


def print_table(header: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    """As Markdown, ready for the docs."""
    for row in (header, ["---"] * len(header), *rows):
        print("| " + " | ".join(map(str, row)) + " |")
