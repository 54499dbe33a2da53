"""Every change that Evidia makes to Python's garbage collector and switch interval.

Both are settings of the whole process, so no other module touches them. `python -m benchmarks.interpreter`
measures the wait that each change spares the user.
"""

import atexit
import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager


def collect_less() -> None:
    """Collect less often, and not at exit. By default the libraries' objects are walked again and again."""
    gc.set_threshold(20_000)
    atexit.register(gc.freeze)


@contextmanager
def loading() -> Iterator[None]:
    """Collect nothing while the window's modules load, which make many objects and no garbage."""
    gc.disable()
    try:
        yield
    finally:
        freeze_loaded_objects()
        gc.enable()


def freeze_loaded_objects() -> None:
    """Hide all present objects from the collector, or each full collection would pause to walk them."""
    gc.freeze()


def switch_threads_sooner() -> None:
    """Let the GUI thread take the GIL from a busy thread after 0.05 ms instead of 5 ms.

    A repaint gives up the GIL hundreds of times, in calls into Qt and numpy, and waits that long each time.
    """
    sys.setswitchinterval(5e-5)
