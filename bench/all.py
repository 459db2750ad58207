"""Runs the benchmarks, one at a time, and writes their tables into docs/benchmarks.md.

    python bench/all.py [trips layouts ...]

The page names each command in a comment, and what the command prints replaces the lines up to `<!-- end -->`.
"""

import re
import shlex
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[1]
PAGE = ROOT / "docs" / "benchmarks.md"
BLOCK = re.compile(r"^<!-- (bench/(\w+)\.py[^\n]*) -->\n.*?^<!-- end -->$", re.MULTILINE | re.DOTALL)


def main() -> None:
    known = {block[1]: block[2] for block in BLOCK.finditer(PAGE.read_text())}
    if unknown := set(names := sys.argv[1:]) - set(known.values()):
        raise SystemExit(f"no benchmark {', '.join(unknown)}: choose from {', '.join(dict.fromkeys(known.values()))}")
    failed = []
    for command in (command for command, name in known.items() if name in names or not names):
        print(command, flush=True)
        ran = subprocess.run([sys.executable, *shlex.split(command)], cwd=ROOT, stdout=subprocess.PIPE, text=True)
        print(ran.stdout, flush=True)
        if ran.returncode:
            failed.append(command)
            continue
        page = PAGE.read_text()
        [old] = (block[0] for block in BLOCK.finditer(page) if block[1] == command)
        PAGE.write_text(page.replace(old, f"<!-- {command} -->\n{ran.stdout.strip()}\n\n<!-- end -->"))
    if failed:
        raise SystemExit(f"these failed, and keep their earlier figures: {'; '.join(failed)}")


if __name__ == "__main__":
    main()
