"""Time and memory at a usual size and at ten times it: `python -m benchmarks.growth DATA [PART...]`.

Each part has a process of its own, on one thread. A small run comes first and is not counted, so that no
import or compiling hides the growth. Times are processor seconds; memory is the peak resident.
It needs Linux.
"""

import argparse
import multiprocessing
import os
import re
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from benchmarks.driving import new_home
from benchmarks.growth_parts import PARTS, Step
from benchmarks.records import ONE_THREAD
from benchmarks.row import spoken

_SLACK = 1.5  # A sort, a processor's caches and chance account for this much.


@dataclass(frozen=True)
class Cost:
    step: Step
    seconds: float
    peak: float  # MB


def _cost(step: Step) -> Cost:
    Path("/proc/self/clear_refs").write_text("5")  # Forgets the peak so far.
    start = time.process_time()
    step.run()
    seconds, peak = (
        time.process_time() - start,
        re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text()),
    )
    return Cost(step, seconds, int(peak[0]) / 1024)


def _print_part(name: str, data: Path) -> None:
    costs = []
    for times in (0.1, 1, 10):
        with new_home(cached=True) as home:
            costs.append([_cost(step) for step in PARTS[name](data, home, times)])
    for usual, large in zip(*costs[1:], strict=True):
        job, taken = large.step.size / usual.step.size, large.seconds / usual.seconds
        cells = (
            usual.step.work,
            f"{usual.step.size:,} and {large.step.size:,} {usual.step.unit}",
            f"{spoken(usual.seconds)} and {spoken(large.seconds)}",
            f"{taken:.1f}×",
            f"{usual.peak:,.0f} and {large.peak:,.0f} MB",
            "yes" if taken <= _SLACK * job and large.peak <= job * usual.peak else "**no**",
        )
        print(f"| {' | '.join(cells)} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.growth", description=__doc__)
    parser.add_argument("data", type=Path, help="a folder that holds breakhis/, cric/ and slides/")
    parser.add_argument("parts", nargs="*", metavar="part", help=f"any of {', '.join(PARTS)}; all if none")
    given = parser.parse_args()
    if unknown := [name for name in given.parts if name not in PARTS]:
        parser.error(f"there is no part {unknown[0]}: choose from {', '.join(PARTS)}")
    os.environ.update(ONE_THREAD)
    print("| Work | Sizes | Time | Growth | Peak memory | In proportion |\n" + "|---" * 6 + "|", flush=True)
    for name in given.parts or PARTS:
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            pool.submit(_print_part, name, given.data.resolve()).result()


if __name__ == "__main__":
    main()
