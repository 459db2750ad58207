"""Users' files as Arrow batches: the one reading layer."""

from fleetrisk.sources.batch import REJECTS, Batch, Reason
from fleetrisk.sources.files import Piece, SourceFile, find_files, group_pieces
from fleetrisk.sources.infer import table_columns
from fleetrisk.sources.reader import ARROW_TYPES, read
from fleetrisk.sources.tally import Tally, checked_tallies

__all__ = [
    "ARROW_TYPES",
    "REJECTS",
    "Batch",
    "Piece",
    "Reason",
    "SourceFile",
    "Tally",
    "checked_tallies",
    "find_files",
    "group_pieces",
    "read",
    "table_columns",
]
