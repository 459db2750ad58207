"""Input past a stated limit is refused by name, in a process whose memory is capped."""

import bz2
import gzip
import json
import subprocess
import sys
import zipfile
from pathlib import Path

import openpyxl
import pytest

from fleetrisk.errors import InputError
from loading import CLEAN, load

MB = 1 << 20
HEADER = CLEAN.split("\n")[0] + "\n"
ROW = "A,2023-05-13 09:00,1,1\n"
PROGRAM = """
import json, resource, sys
from pathlib import Path
from fleetrisk.config import load_config
from fleetrisk.config.sources import PingPart
from fleetrisk.errors import InputError
from fleetrisk.sources import Piece, find_files, read

def used(field):
    return 1024 * int(Path("/proc/self/status").read_text().split(field + ":")[1].split()[0])

resource.setrlimit(resource.RLIMIT_AS, (used("VmSize") + (3 << 30),) * 2)  # allocators reserve far more than they use
before, said = used("VmRSS"), {}
for path in Path(sys.argv[1]).iterdir():
    try:
        if path.suffix == ".yaml":
            load_config(path)
        else:
            [file] = find_files(path.parent, "pings", [PingPart(path=path.name)])
            said[path.name] = sum(len(batch.kept) for batch in read(Piece(file, 0), PingPart.declared, "UTC"))
    except InputError as error:
        said[path.name] = str(error)
print(json.dumps([said, used("VmHWM") - before]))  # ru_maxrss would count the parent process
"""


def far_cell(path):
    book = openpyxl.Workbook()
    book.active["A1"], book.active["XFD1048576"] = "vehicle_id", 1
    book.save(path)


def zip_bomb(path):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("a.csv", b"\n" * 40 * MB)


def aliases(link):
    return "a0: &a0 {x: 1}\n" + "".join(f"a{n}: &a{n} {link % ', '.join([f'*a{n - 1}'] * 9)}\n" for n in range(1, 12))


def cases():
    """By file name: its content or its writer, and the words of the refusal."""
    line_feeds = bz2.compress(b"\n" * MB)
    return {
        "endless.csv.gz": (gzip.compress(b"x" * MB) * 2000, "a line is over 8 MB"),
        "late.csv": (CLEAN + "x" * 13 * MB + "\n", "a line is over 8 MB"),
        "open quote.csv": (HEADER + ROW * 99 + '"' + "x\n" * 7 * MB, "a quote is opened and not closed at row 101"),
        "wide.csv": (HEADER.strip() + ",x" * 10_000 + "\n", "over 10,000 columns"),
        "wider.csv": ("," * 7 * MB + "x\n", "over 10,000 columns"),
        "wide.jsonl": (json.dumps(dict.fromkeys(range(20_000), 1)), "over 10,000 columns"),
        "deep.jsonl": ('{"a":' * 100_000 + "1" + "}" * 100_000, "nest over 32 deep"),
        "bomb.csv.gz": (gzip.compress(CLEAN.encode()) + gzip.compress(b"\n" * 8 * MB) * 2000, "expands over 500 times"),
        "bomb.csv.bz2": (bz2.compress(CLEAN.encode()) + line_feeds * 20_000, "expands over 500 times"),
        "bomb.parquet.bz2": (line_feeds * 20_000, "expands over 500 times"),
        "bomb.zip": (zip_bomb, "expands over 500 times"),
        "bomb.xlsx": (zip_bomb, "expands over 500 times"),
        "far.xlsx": (far_cell, "reaches to XFD1048576"),
        "deep.yaml": ("a: " + "[" * 100_000, "nests over 32 deep"),
        "loop.yaml": ("sources: &a {pings: *a}", "nests over 32 deep"),
        "aliases.yaml": (aliases("[%s]"), "over 100,000 values"),
        "merges.yaml": (aliases("{<<: [%s]}"), "over 100,000 values"),
        "long.yaml": ("# x\n" * MB, "over 1 MB"),
    }


@pytest.mark.skipif(not Path("/proc/self/status").exists(), reason="needs Linux's account of memory")
def test_refusals_under_a_memory_cap(tmp_path):
    expected = cases()
    for name, (content, _) in expected.items():
        if callable(content):
            content(tmp_path / name)
        else:
            (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
    done = subprocess.run([sys.executable, "-c", PROGRAM, tmp_path], capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stderr
    said, peak = json.loads(done.stdout)
    for name, (_, words) in expected.items():
        assert name in said[name] and words in said[name]
    assert peak < 600 * MB


def test_what_is_just_within_the_limits_is_read(tmp_path):
    extra = "".join(f",x{at}" for at in range(9_996))
    assert len(load(tmp_path, f"{HEADER.strip()}{extra}\n{ROW.strip()}{extra}\n")[0]) == 1
    assert len(load(tmp_path, f"{HEADER.strip()},note\n{ROW.strip()},{'x' * 7 * MB}\n{ROW.strip()},y\n")[0]) == 2


def test_a_wrong_setting_stops_a_large_file_early(tmp_path):
    with pytest.raises(InputError, match=r"rows are refused, most as wrong number of cells") as caught:
        load(tmp_path, HEADER + ROW * 9 + f"A;2023-05-13 09:00;1;1;{'x' * 40}\n" * 200_000)
    assert "200,000" not in str(caught.value)
