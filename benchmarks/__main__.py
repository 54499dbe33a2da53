"""Evidia's speed beside its peers, as one Markdown table: `python -m benchmarks DATA [ROW...]`.

Each ROW is a module here with `rows(data: Path) -> Iterator[Row]`. It runs in a process of its own, so that
its thread counts, imports and caches reach no other. The machine should be otherwise idle.
"""

import argparse
import multiprocessing
import sys
from pathlib import Path

from benchmarks.row import HEADER, print_rows

ROWS = (
    "superpixels",
    "graph",
    "layers",
    "imaging",
    "networks",
    "arithmetic",
    "slide",
    "rules",
    "launch",
    "waiting",
    "compiling",
)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("data", type=Path, help="a folder that holds breakhis/, cric/ and slides/")
    parser.add_argument("rows", nargs="*", metavar="row", help=f"any of {', '.join(ROWS)}; all if none")
    given = parser.parse_args()
    if unknown := [name for name in given.rows if name not in ROWS]:
        parser.error(f"there is no row {unknown[0]}: choose from {', '.join(ROWS)}")
    if not given.data.is_dir():
        parser.error(f"{given.data} is not a folder")
    print(HEADER, flush=True)
    spawn, failed = multiprocessing.get_context("spawn"), []
    for name in given.rows or ROWS:
        process = spawn.Process(target=print_rows, args=(name, given.data.resolve()))
        process.start()
        process.join()
        if process.exitcode:
            failed.append(name)
    if failed:
        sys.exit(f"Not measured: {', '.join(failed)}")


if __name__ == "__main__":
    main()
