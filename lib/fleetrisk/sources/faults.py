"""What stops the reading of a file, in words that name the file and what mends it."""

import csv
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from fleetrisk.errors import InputError

_DAMAGE = (ValueError, OSError, EOFError, NotImplementedError, zipfile.BadZipFile, zlib.error, csv.Error)


class Undecided(InputError):
    """The file does not tell, and a setting must. `choices` are values for it, the likeliest first."""

    def __init__(
        self, message: str, setting: str = "", choices: Sequence[str] = (), column: str | None = None, example: str = ""
    ) -> None:
        super().__init__(message)
        self.setting, self.choices, self.column, self.example = setting, tuple(choices), column, example


def wrong_encoding(where: str = "the text", column: str | None = None, wide: bool = False) -> Undecided:
    choices = ("utf-16",) if wide else ("cp1252", "gbk")
    message = f"{where} is not in the encoding given (UTF-8 by default): set `encoding`, as {' or '.join(choices)}"
    return Undecided(message, "encoding", choices, column)


@contextmanager
def file_errors(name: str) -> Iterator[None]:
    """Puts the file's name to whatever goes wrong in reading it. The error's cause is the bare fault."""
    try:
        yield
    except _DAMAGE as error:
        if isinstance(error, UnicodeError) or "invalid UTF8" in str(error):
            error = wrong_encoding()
        problem = str(error) if isinstance(error, InputError) else f"cannot be read; is it damaged or cut? ({error})"
        raise InputError(f"{name}: {problem}") from error
