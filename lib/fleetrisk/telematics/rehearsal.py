"""Takes one ping through the trip kernels, which are the slowest to compile, so that tasks find them cached."""

import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import pyarrow as pa

from fleetrisk.config.rules import Rules
from fleetrisk.telematics.packing import pack
from fleetrisk.telematics.reach import Scope
from fleetrisk.telematics.records import PING, Screened
from fleetrisk.telematics.stream import TripMaker, TripSettings
from fleetrisk.telematics.unpacking import blocks_in


def rehearse() -> None:
    blocks = pack([Screened(pa.array(["vehicle"]), np.zeros(1, PING))], buckets=1, days=None)
    list(TripMaker(TripSettings(Rules(), "UTC"), Scope()).tables(blocks_in(blocks)))


@contextmanager
def rehearsing() -> Iterator[subprocess.Popen[bytes]]:
    """In a process, which can be stopped at any point. Whatever it leaves undone, tasks compile for themselves."""
    quiet = subprocess.DEVNULL
    with subprocess.Popen([sys.executable, "-P", "-m", __name__], stdin=quiet, stderr=quiet) as process:
        try:
            yield process
        finally:
            process.kill()


if __name__ == "__main__":
    rehearse()
