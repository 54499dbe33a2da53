"""How far cell results depend on the processor: `python -m benchmarks.cell_processors DATA`.

DATA holds the folder cric. Some of its fields are analysed as usual, and again with every library held to its
oldest instructions, so that sums are taken in another order.
"""

import argparse
import json
import os
import subprocess
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

OLDEST_INSTRUCTIONS = {
    "ATEN_CPU_CAPABILITY": "default",
    "ONEDNN_MAX_CPU_ISA": "SSE41",
    "MKL_CBWR": "COMPATIBLE",
    "OPENCV_CPU_DISABLE": "AVX2,FMA3,AVX512-SKX",
}
_MAIN = Path(__file__).resolve().parents[1] / "main.py"

Rows = dict[tuple[str, float, float], dict[str, Any]]


def predicted(arguments: Sequence[object], environment: Mapping[str, str]) -> Rows:
    """The rows of `cells predict`, by file and place."""
    line = [sys.executable, _MAIN, "cells", "predict", *arguments, "--json"]
    ran = subprocess.run(
        [*map(str, line)], env={**os.environ, **environment}, capture_output=True, check=True
    )
    return {(row["path"], row["x"], row["y"]): row for row in map(json.loads, ran.stdout.splitlines())}


def largest_gap(these: Rows, those: Rows, key: str) -> float:
    """Between the probabilities, or the measurements relative to their size, of the cells that both have."""
    return max(
        abs(value - those[at][key][name]) / (abs(value) if key == "measurements" and value else 1)
        for at in these.keys() & those.keys()
        for name, value in these[at][key].items()
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    fields = sorted(parser.parse_args().data.glob("cric/*.jpg"))[::30]
    usual, oldest = (predicted([*fields, "--mpp", 0.245], each) for each in ({}, OLDEST_INSTRUCTIONS))
    both = usual.keys() & oldest.keys()
    print(f"{len(fields)} fields: {len(usual)} and {len(oldest)} cells, {len(both)} at the same place")
    for key in ("label", "findings", "notes"):
        print(f"Cells whose {key} differ: {sum(usual[at][key] != oldest[at][key] for at in both)}")
    for key in ("probabilities", "measurements"):
        print(f"Largest gap in {key}: {largest_gap(usual, oldest, key):.4f}")


if __name__ == "__main__":
    main()
