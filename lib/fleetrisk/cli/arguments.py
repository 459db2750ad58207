"""The commands and their options."""

import argparse
from datetime import date
from pathlib import Path

_WRITTEN = "a .csv, .xlsx or .parquet file"


def iso_date(text: str) -> date:
    return date.fromisoformat(text)


def parser() -> argparse.ArgumentParser:
    top = argparse.ArgumentParser(
        prog="fleetrisk", description="Which vehicles of a fleet are heading for costly crashes, and why."
    )
    commands = top.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, purpose: str, takes_config: bool = True) -> argparse.ArgumentParser:
        made = commands.add_parser(name, help=purpose, description=purpose)
        if takes_config:
            made.add_argument("config", type=Path, metavar="CONFIG", help="a YAML file")
        made.add_argument("--debug", action="store_true", help="show a failure's traceback")
        return made

    demo = command("demo", "simulate a fleet, then build, train and score", takes_config=False)
    demo.add_argument("--out", type=Path, default=Path("demo"), metavar="DIR", help="default: demo")

    simulate = command("simulate", "write a synthetic fleet's files, its truth and a config", takes_config=False)
    simulate.add_argument("--vehicles", type=int, default=250, metavar="N", help="default: 250")
    simulate.add_argument("--days", type=int, default=90, metavar="D", help="default: 90")
    simulate.add_argument("--seed", type=int, default=0, metavar="S", help="default: 0")
    simulate.add_argument("--out", type=Path, required=True, metavar="DIR")
    simulate.add_argument("--ping-seconds", type=float, default=60, metavar="S", help="while driving; default: 60")
    simulate.add_argument("--format", dest="file_format", choices=("parquet", "csv"), default="parquet")

    init = command("init", "propose a commented config from your files", takes_config=False)
    init.add_argument("files", nargs="+", metavar="FILE", help="or a folder or glob; claims=FILE says what it is")
    init.add_argument("--to", type=Path, metavar="CONFIG", help="a new file; default: standard output")
    init.add_argument("--timezone", metavar="ZONE", help="the fleet's, such as America/Chicago")
    init.add_argument("--encoding", metavar="NAME", help="of the files that are not UTF-8, such as cp1252 or gbk")
    command("check", "show how each column will be read and which ratios will be null, without Spark")

    build = command("build", "build each table that the sources allow, redoing only what changed")
    build.add_argument("--full", action="store_true", help="read every file again")
    build.add_argument(
        "--forget", action="append", default=[], metavar="PATTERN", help="drop the rows of these files, now gone"
    )

    command("train", "run the study, write its report and register its model")
    score = command("score", "score the fleet with the promoted model")
    score.add_argument("--as-of", type=iso_date, metavar="DATE", help="default: the day after the last trip")
    predict = command("predict", "apply the study's promoted model to a new table")
    predict.add_argument("file", type=Path, metavar="FILE", help="with the columns that the study's query gives")
    predict.add_argument("--to", type=Path, required=True, metavar="FILE", help=_WRITTEN)
    command("run", "build, train and score")

    models = command("models", "list, promote or roll back the study's models")
    models.add_argument("action", choices=("list", "promote", "rollback"))
    models.add_argument("version", type=int, nargs="?", help="to promote; default: the newest")

    export = command("export", "write a table as CSV, xlsx or Parquet")
    export.add_argument("table", metavar="TABLE", help="of the lake or the report, such as scores or vehicle_years")
    export.add_argument("--to", type=Path, required=True, metavar="FILE", help=_WRITTEN)
    return top
