"""From a file to batches of typed columns, under our names and in our units."""

from collections.abc import Callable, Iterable, Iterator, Sequence

import pyarrow as pa

from fleetrisk.config.columns import Column
from fleetrisk.sources.batch import Batch
from fleetrisk.sources.convert import NUMBERS, WORDS, Converter, Raw
from fleetrisk.sources.faults import Undecided, file_errors
from fleetrisk.sources.files import Piece, SourceFile
from fleetrisk.sources.formats import Cells
from fleetrisk.sources.formats.cells import DICTIONARY
from fleetrisk.sources.layout import Layout, open_all
from fleetrisk.sources.positions import require_plausible_positions
from fleetrisk.sources.tally import Tally, stop_if_hopeless

_PROBES, _PROBE_BYTES = 64, 1 << 16


def read(piece: Piece, columns: Sequence[Column], timezone: str | None) -> Iterator[Batch]:
    """Batches with those of the columns that the file has. Ids and text come dictionary-encoded.

    `timezone` is for times that carry no offset; None says that the fleet spans several.
    """
    so_far = None
    for batch in _batches(piece, columns, timezone):
        yield batch
        if so_far or batch.refusals:
            so_far = so_far or Tally()
            so_far.count(batch)
            stop_if_hopeless(piece.file, so_far)


def _batches(piece: Piece, columns: Sequence[Column], timezone: str | None) -> Iterator[Batch]:
    with file_errors(piece.file.name):
        for cells in open_all(piece.file, piece.span):
            yield from Reading(piece.file, cells, columns, timezone, lambda: _elsewhere(piece)).batches()


def read_cells(file: SourceFile, cells: Cells, columns: Sequence[Column], timezone: str | None) -> Iterator[Batch]:
    """As `read`, of rows that something else has taken from the file or table."""
    with file_errors(file.name):
        yield from Reading(file, cells, columns, timezone).batches()


def _elsewhere(piece: Piece) -> Iterator[Cells]:
    """All of the file, or samples from all over one that is large enough to have been split."""
    file = piece.file
    if piece.span is None or file.is_parquet:
        yield from open_all(file)
        return
    for start in range(0, file.size, max(_PROBE_BYTES, file.size // _PROBES)):
        yield from open_all(file, (start, min(file.size, start + _PROBE_BYTES)))


class Reading:
    """Of one table."""

    def __init__(
        self,
        file: SourceFile,
        cells: Cells,
        columns: Sequence[Column],
        timezone: str | None,
        elsewhere: Callable[[], Iterable[Cells]] = tuple,
    ) -> None:
        self._file, self._cells, self._columns, self._elsewhere = file, cells, columns, elsewhere
        try:
            self.layout = Layout.of(cells, columns if cells.header else (), file.part)
        except Undecided:
            for _ in cells.chunks({}) if cells.may_grow else ():
                pass  # a field that the first records leave out
            self.layout = Layout.of(cells, columns, file.part)
        self.converter = Converter(file.part, cells, self.layout.positions, timezone, self._further)

    def batches(self) -> Iterator[Batch]:
        file, cells, converter = self._file, self._cells, self.converter
        if not self.layout.positions:
            return
        wanted, width, is_first = self._wanted(), len(cells.header), True
        sheet = None if file.part.sheet in (None, cells.sheet) else cells.sheet  # named where it is one of several
        within = "/".join(filter(None, (cells.member, sheet)))
        for chunk in cells.chunks(wanted):
            if len(cells.header) > width:
                self.layout, width = Layout.of(cells, self._columns, file.part), len(cells.header)
            layout, was_typed = self.layout, converter.numbers.arrow_can_parse
            raw, rows = layout.gather(cells, chunk, converter.missing)
            batch = Batch(file, layout.headers, {c.name: array for c, array in raw.items()}, chunk, within, rows)
            batch.unread = layout.unread
            if chunk.unended:
                ends = (column.name for column, places in layout.positions.items() if width - 1 in places)
                batch.last_column = next(ends, None)
            converter.fill(batch, raw)
            if is_first:
                require_plausible_positions(batch)
            if converter.numbers.arrow_can_parse != was_typed:
                wanted.update(self._wanted())
            is_first = False
            yield batch

    def _wanted(self) -> dict[int, pa.DataType | None]:
        wanted: dict[int, pa.DataType | None] = {}
        floats = pa.float64() if self.converter.numbers.arrow_can_parse else None
        for column, places in self.layout.positions.items():
            kind = DICTIONARY if column.kind in WORDS else floats if column.kind in NUMBERS else None
            for at in places:
                if at >= 0:
                    wanted[at] = None if at in wanted else kind
        return wanted or {0: None}

    def _further(self) -> Iterator[Raw]:
        for cells in self._elsewhere():
            layout = Layout.of(cells, self._columns if cells.header else (), self._file.part)
            wanted = {at: None for places in layout.positions.values() for at in places if at >= 0}
            for chunk in cells.chunks(wanted) if wanted else ():
                yield layout.gather(cells, chunk, self.converter.missing)[0]
