"""How Evidia's figures look and are saved."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import matplotlib
from matplotlib.figure import Figure

from engine.files import replacing

# Okabe and Ito's colours, which colour-blind readers can tell apart.
_LINES = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9")


def write_results(folder: Path, json: str, markdown: str) -> None:
    """Write a comparison's results.json and results.md."""
    for name, text in (("results.json", json), ("results.md", markdown)):
        with replacing(folder / name) as draft:
            draft.write_text(text + "\n", encoding="utf-8")


@contextmanager
def figure(path: Path, size: tuple[float, float], title: str) -> Iterator[Figure]:
    """A figure of `size` inches, written to `path` at the end of the block."""
    with matplotlib.rc_context():
        matplotlib.rcParams.update(
            {
                "text.parse_math": False,  # A class named "$x$" stays text.
                "font.size": 10,
                "axes.titlesize": 10,
                "axes.spines.top": False,
                "axes.spines.right": False,
                "axes.prop_cycle": f"cycler(color={list(_LINES)})",
                "legend.frameon": False,
            }
        )
        made = Figure(size, layout="constrained")
        made.suptitle(title)
        yield made
        with replacing(path) as draft:
            made.savefig(draft, dpi=120)
