"""On one machine, blocks' bytes wait in local files and Spark shuffles only where they lie.

Through the JVM and back, each byte would be copied some ten times.
"""

import re
import struct
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from uuid import uuid4

import numpy as np
import pyarrow as pa

from fleetrisk.telematics.unpacking import Block, blocks_in

_TICKET = struct.Struct("32sqq")
"""A file's name, an offset and a length."""


@dataclass(frozen=True)
class Depot:
    folder: Path | None
    """None on a cluster, where the bytes travel."""

    def deposit(self, batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        if self.folder is None:
            yield from batches
            return
        name = uuid4().hex
        with (self.folder / name).open("wb") as file:
            for batch in batches:
                _, offsets, payload = batch["records"].buffers()
                edges = np.frombuffer(offsets, np.int32)[: len(batch) + 1].astype(np.int64)
                places = zip(edges[:-1] + file.tell(), np.diff(edges), strict=True)
                tickets = pa.array([_TICKET.pack(name.encode(), *place) for place in places], pa.binary())
                file.write(payload or b"")
                yield batch.set_column(batch.schema.get_field_index("records"), "records", tickets)

    def collect(self, batches: Iterable[pa.RecordBatch]) -> Iterator[Block]:
        for block in blocks_in(batches):
            if self.folder is None:
                yield block
                continue
            name, offset, length = _TICKET.unpack(block.records)
            with (self.folder / name.decode()).open("rb") as file:
                file.seek(offset)
                records = file.read(length)
            yield block._replace(records=records)


def is_one_machine(master: str | None) -> bool:
    return bool(re.fullmatch(r"local(\[.*\])?", master or ""))


@contextmanager
def depot_for(master: str | None, scratch: str) -> Iterator[Depot]:
    """`scratch` is a folder of Spark's own, which the JVM clears even if we are killed."""
    if not is_one_machine(master):
        yield Depot(None)
        return
    with tempfile.TemporaryDirectory(dir=scratch, ignore_cleanup_errors=True) as folder:
        yield Depot(Path(folder))
