"""Progress and errors on standard error, results on standard output. Users' text is never taken for markup."""

import io
import re
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Literal

from rich.console import Console
from rich.progress import BarColumn, Progress, SpinnerColumn, TextColumn, TimeElapsedColumn
from rich.table import Table

from fleetrisk import progress
from fleetrisk.config.places import without_secrets
from fleetrisk.errors import FleetriskError
from fleetrisk.extras import advice

_INTERRUPTED = 130
_LOG_WIDTH = 200


def _console(stderr: bool = False) -> Console:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a scheduler's locale may be ASCII
    console = Console(stderr=stderr, markup=False, emoji=False, highlight=False, soft_wrap=True)
    if not console.is_terminal:
        console.width = _LOG_WIDTH
    return console


def say(text: str = "", style: str | None = None, stderr: bool = False) -> None:
    _console(stderr).print(_inert(text), style=style)


def _inert(text: str) -> str:
    """A header or an id could hold codes that a terminal obeys."""
    return re.sub(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]", lambda code: ascii(code[0])[1:-1], text)


def show_table(rows: Sequence[Sequence[object]], header: Sequence[str] = ()) -> None:
    table = Table(box=None, show_header=bool(header), padding=(0, 0, 0, 2))
    for at, value in enumerate(rows[0] if rows else header):
        side: Literal["left", "right"] = "left" if isinstance(value, str) else "right"
        table.add_column(header[at] if header else "", justify=side, overflow="fold")
    for row in rows:
        table.add_row(*(_inert(_cell(value)) for value in row))
    _console().print(table, soft_wrap=False)


def _cell(value: object) -> str:
    return f"{value:.3f}" if isinstance(value, float) else f"{value:,}" if isinstance(value, int) else str(value)


@contextmanager
def progress_bars() -> Iterator[None]:
    """On a terminal a bar while a step runs; everywhere, a line when it is done."""
    console = _console(stderr=True)
    columns = SpinnerColumn(), TextColumn("{task.description}", markup=False), BarColumn(), TimeElapsedColumn()
    bars = Progress(*columns, console=console, transient=True, disable=not console.is_terminal)

    @contextmanager
    def step(title: str) -> Iterator[progress.Update]:
        started, task = time.monotonic(), bars.add_task(title, total=None)
        if console.is_terminal:
            bars.start()
        try:
            # Never quite full: a finished bar stops its clock, and a step may run several jobs.
            yield lambda done, total: bars.update(task, completed=done, total=total + 1e-9)
        finally:
            bars.remove_task(task)
            if console.is_terminal and not bars.tasks:
                bars.stop()
        console.print(f"{title} ({time.monotonic() - started:.1f} s)", style="dim")

    with progress.shown_on(step):
        yield


@dataclass
class Outcome:
    status: int = 0


@contextmanager
def errors_as_messages(debug: bool) -> Iterator[Outcome]:
    outcome = Outcome()
    try:
        yield outcome
    except (Exception, KeyboardInterrupt) as error:
        if debug:
            raise
        outcome.status, message = _explain(error)
        say(f"fleetrisk: {without_secrets(message)}", "red", stderr=True)


def _explain(error: BaseException) -> tuple[int, str]:
    if isinstance(error, FleetriskError):
        return error.exit_status, str(error)
    if isinstance(error, KeyboardInterrupt):
        return _INTERRUPTED, "interrupted"
    if isinstance(error, OSError):
        return 1, str(error)
    if isinstance(error, ModuleNotFoundError) and (remedy := advice(error.name or "")):
        return 1, remedy
    return 1, f"unexpected {type(error).__name__}: {error}\nRun it with --debug for the traceback."
