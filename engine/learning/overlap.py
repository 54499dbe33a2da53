"""Working on several tiles at once, with a thread for each.

Much of a tile's work cannot be spread over cores: decoding, superpixels, the graph network. Most of it
releases the GIL, so whole tiles side by side keep every core busy while the caller stores the last ones.
"""

from collections import deque
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

import torch

T = TypeVar("T")
R = TypeVar("R")

# The part of a tile that holds the GIL would leave more than these waiting. Spare cores go to the backbone.
_MOST_AT_ONCE = 8


def overlapped(function: Callable[[T], R], items: Sequence[T]) -> Generator[R, None, None]:
    """As `map`, on as many threads as torch would use. Only a few results are ever made ahead."""
    cores = torch.get_num_threads()
    threads = min(cores, len(items), _MOST_AT_ONCE)
    if threads < 2:
        yield from map(function, items)
        return
    pool = ThreadPoolExecutor(threads, "tile", torch.set_num_threads, (cores // threads,))
    ahead: deque[Future[R]] = deque()
    try:
        for item in items:
            ahead.append(pool.submit(function, item))
            if len(ahead) > 2 * threads:
                yield ahead.popleft().result()
        while ahead:
            yield ahead.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)
        torch.set_num_threads(cores)  # A thread's setting also becomes that of every later thread.
