"""Reports made from result tables, and opened in a real browser."""

import json
import re
import shutil

import pandas as pd
import pytest

from fleetrisk.registry.results import records_of
from fleetrisk.report import write_page

MARKUP = '</svg><img src=x onerror=alert(1)>"'
"""If it were taken for markup, it would leave an element, ask for a file and raise a dialog."""
WIDE, NARROW = 1280, 360
_FLAGS = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]
_FAULTS = """() => {
  const faults = [...document.querySelectorAll("script, img, image, iframe, object, link, b, [onerror]")]
    .map(element => `a stray ${element.tagName}`);
  for (const figure of document.querySelectorAll("figure")) {
    const title = figure.querySelector("h3").textContent, svg = figure.querySelector("svg");
    const frame = svg.getBoundingClientRect(), marks = [...svg.querySelectorAll("path, use")];
    if (frame.width < 250 || frame.height < 40) faults.push(`${title} is too small`);
    if (marks.filter(mark => mark.getBBox().width + mark.getBBox().height > 0).length < 4 || !svg.querySelector("text"))
      faults.push(`${title} is empty`);
    for (const use of svg.querySelectorAll("use"))
      if (!svg.getElementById(use.href.baseVal.slice(1))) faults.push(`${title} lacks a marker`);
    for (const text of svg.querySelectorAll("text")) {
      const box = text.getBoundingClientRect(), card = figure.getBoundingClientRect();
      if (box.left < card.left || box.right > card.right) faults.push(`${title} spills ${text.textContent}`);
    }
  }
  if (document.documentElement.scrollWidth > innerWidth) faults.push("the page scrolls sideways");
  return faults;
}"""


def about(kind=None, **facts):
    usual = {"name": kind or "fleet", "kind": kind, "synthetic": False, "built_at": "2025-01-01T00:00:00"}
    return usual | {"model_version": 1, "fleetrisk_version": "0"} | facts


def report_of(outcome, kind, folder):
    tables = {"findings": pd.DataFrame(outcome.findings)} | outcome.tables
    return write_page(folder, {"about": [about(kind)]} | {name: records_of(table) for name, table in tables.items()})


def shown_in_browser(report, folder, *names):
    """The text that a reader sees once each of these names is changed to MARKUP. Fails if anything is amiss."""
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")):
        pytest.skip("no chromium on PATH")
    from playwright.sync_api import sync_playwright

    results = report.with_name("results.json").read_text(encoding="utf-8")
    for name in names:
        assert json.dumps(name) in results
        results = results.replace(json.dumps(name), json.dumps(MARKUP + name))
    report = write_page(folder, json.loads(results))

    faults, requests = [], []
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=chromium, args=_FLAGS) as browser:
        page = browser.new_page(offline=True)
        page.on("request", lambda request: requests.append(request.url))
        page.on("console", lambda message: faults.append(message.text))  # also what the page's own policy blocks
        page.on("pageerror", lambda error: faults.append(str(error)))
        page.goto(report.as_uri())
        page.evaluate("document.querySelectorAll('details').forEach(folded => folded.open = true)")
        for width in (WIDE, NARROW):
            page.set_viewport_size({"width": width, "height": 900})
            faults += [f"at {width}: {fault}" for fault in page.evaluate(_FAULTS)]
        figures, text = page.locator("figure svg").count(), page.inner_text("body")
    assert (faults, requests) == ([], [report.as_uri()])
    assert figures == report.read_text(encoding="utf-8").count("<figure") > 0
    assert not re.findall(r".{0,40}\bnan\b.{0,40}", text)
    return text
