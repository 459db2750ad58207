"""Users' files as Arrow batches: the one reading layer."""

from fleetrisk.sources.batch import REJECTS, Batch, Reason
from fleetrisk.sources.convert import ARROW_TYPES
from fleetrisk.sources.files import Piece, SourceFile, find_files, group_pieces
from fleetrisk.sources.formats import arrow_cells
from fleetrisk.sources.infer import table_columns
from fleetrisk.sources.layout import open_file
from fleetrisk.sources.reader import read, read_cells
from fleetrisk.sources.survey import Problem, Sighting, Survey, peek, survey
from fleetrisk.sources.tally import Tally, checked_tallies

__all__ = [
    "ARROW_TYPES",
    "REJECTS",
    "Batch",
    "Piece",
    "Problem",
    "Reason",
    "Sighting",
    "SourceFile",
    "Survey",
    "Tally",
    "arrow_cells",
    "checked_tallies",
    "find_files",
    "group_pieces",
    "open_file",
    "peek",
    "read",
    "read_cells",
    "survey",
    "table_columns",
]
