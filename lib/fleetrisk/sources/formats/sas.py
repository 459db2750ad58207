"""SAS data sets, by pandas. Not transport files, whose zeros it reads as 5e-79."""

import struct
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import pandas as pd
import pyarrow as pa
from pandas.io.sas.sas_constants import sas_date_formats

from fleetrisk.config.sources import Part
from fleetrisk.sources.formats.cells import BATCH_CELLS, Cells, Chunk, Wanted, counted_from
from fleetrisk.sources.formats.streams import Blob


def sas(blob: Blob, part: Part) -> Cells:
    with _reader(blob) as reader:
        names, rows, stated = list(reader.column_names), reader.row_count, reader.inferred_encoding
        dates = {at for at, style in enumerate(reader.column_formats) if style in sas_date_formats}
    # SAS on Windows leaves its Latin-1 unstated.
    own = "latin-1" if stated.startswith("unknown") else stated
    encoding = part.encoding if "encoding" in part.model_fields_set else own

    def column(frame: pd.DataFrame, at: int) -> pa.Array:
        cells = frame.iloc[:, at]
        if cells.dtype == object:
            return pa.array([cell.decode(encoding) if isinstance(cell, bytes) else None for cell in cells], pa.string())
        return pa.array(cells).cast(pa.date32()) if at in dates else pa.array(cells)

    def chunks(wanted: Wanted) -> Iterator[Chunk]:
        done = 0
        with _reader(blob) as reader:
            while done < rows:
                frame = reader.read(BATCH_CELLS // len(names))
                if frame.empty:
                    raise ValueError(f"it ends after {done:,} of its {rows:,} rows")
                yield Chunk({at: column(frame, at) for at in wanted}, counted_from(done + 1))
                done += len(frame)

    return Cells(names, chunks, "SAS")


@contextmanager
def _reader(blob: Blob) -> Iterator[Any]:
    with blob.open_seekable() as file:
        try:
            yield pd.read_sas(file, format="sas7bdat", iterator=True, encoding=None)
        except (AttributeError, AssertionError, IndexError, struct.error) as error:
            raise ValueError(error) from None
