"""Lets a thread work through 100,000 Python objects without the window stuttering."""

import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager

MANY_OBJECTS = 20_000
SWITCH_SECONDS = 5e-5


@contextmanager
def giving_way() -> Iterator[None]:
    """Two things would hold up the GUI thread, and both are settings of the whole process.

    It takes the GIL hundreds of times in a repaint, and by default waits 5 ms each time. And a pass of the
    cycle collector over that many annotations stops every thread for a tenth of a second. They hold no
    cycles, so once made they are hidden from it; reference counts still free them.
    """
    collecting, interval = gc.isenabled(), sys.getswitchinterval()
    gc.disable()
    sys.setswitchinterval(SWITCH_SECONDS)
    try:
        yield
    finally:
        sys.setswitchinterval(interval)
        if gc.get_count()[0] > MANY_OBJECTS:
            gc.freeze()
        if collecting:
            gc.enable()
