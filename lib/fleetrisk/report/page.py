"""Writes report.html, which needs no script, network or other file, and results.json with the same tables."""

import io
import json
import re
import warnings
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path
from typing import Any

import matplotlib.style
import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup
from matplotlib.backends.backend_svg import FigureCanvasSVG
from matplotlib.figure import Figure

from fleetrisk.config.places import drafted
from fleetrisk.errors import InputError
from fleetrisk.report.figures import STYLE
from fleetrisk.report.layout import Chart, Section, Table, Tables
from fleetrisk.report.sections import SECTIONS
from fleetrisk.report.words import label

FORMAT_VERSION = 1
"""Of results.json. Tables and columns may be added within a version, but never renamed or removed."""

_IN_PROSE = {"about", "wgan_budget", "findings", "scoring_model"}
_TEMPLATES = Environment(
    loader=PackageLoader("fleetrisk.report"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)


def write_page(folder: Path, tables: Tables) -> Path:
    """`tables` holds at least `about` and `findings`."""
    files = {"results.json": json.dumps(tables, allow_nan=False, ensure_ascii=False, indent=1)}
    files["report.html"] = _render(tables)
    try:
        for name, text in files.items():
            with drafted(folder / name) as draft:
                draft.write_text(text, encoding="utf-8")
    except OSError as error:
        raise InputError(f"cannot write the report to {folder} ({error.strerror}): check `reports`") from error
    return folder / "report.html"


def _render(tables: Tables) -> str:
    [about] = tables["about"]
    own = [section for section in SECTIONS if section.kind in (None, about["kind"])]
    placed = _IN_PROSE | {block.source for section in own for block in section.blocks}
    rest = Section(
        "Other results", "", [Table(name, label(name).capitalize()) for name in tables if name not in placed]
    )
    with matplotlib.style.context(["default", STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from")  # the browser draws text, with its own fonts
        sections = [
            {"title": section.title, "lead": section.lead(tables) if callable(section.lead) else section.lead}
            | {"blocks": blocks}
            for section in (*own, rest)
            if (blocks := list(_blocks(section, tables)))
        ]
    page = _TEMPLATES.get_template("report.html")
    return page.render(about=about, title=label(about["name"]), findings=tables["findings"], sections=sections)


def _blocks(section: Section, tables: Tables) -> Iterator[dict[str, Any]]:
    for block in section.blocks:
        if not (records := tables.get(block.source)):
            continue
        if isinstance(block, Chart):
            yield from _charts(block, json.dumps(records))
        elif shown := block.arrange(records):
            yield {"table": block, "records": shown}


@lru_cache(maxsize=64)
def _charts(chart: Chart, records: str) -> list[dict[str, Any]]:
    """Kept, as the report after scoring repeats most figures of the one after training. `records` is JSON."""
    prefix = f"{chart.source}-{getattr(chart.draw, '__name__', '')}"
    return [
        {"svg": _svg(figure, f"{prefix}-{index}-"), "title": title, "note": "" if index else chart.note}
        for index, (title, figure) in enumerate(chart.draw(pd.DataFrame(json.loads(records))))
    ]


def _svg(figure: Figure, prefix: str) -> Markup:
    """matplotlib escapes the text. Group ids repeat from figure to figure, and nothing refers to them."""
    stream = io.StringIO()
    with matplotlib.rc_context({"svg.hashsalt": prefix}):
        # `savefig` would draw it twice.
        FigureCanvasSVG(figure).print_svg(stream, metadata=dict.fromkeys(("Date", "Creator", "Format", "Type")))
    document = stream.getvalue()
    return Markup(re.sub(r'<g id="[^"]*"', "<g", document[document.index("<svg") :]))
