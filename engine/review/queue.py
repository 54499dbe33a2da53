"""The order in which to review items, so that each verdict teaches most. Arrays in, indices out."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

RANDOM_SHARE = 0.2

_SHORTLIST = 4000  # Variety is sought among this many, so that time hardly grows with the items.
_MOST_SEEN = 1000
_SAME_IMAGE = 0.25  # An image that has given n items weighs 1 / (1 + n times this).
_LEAST = 0.02  # Variety still orders items that are beyond doubt, and doubt those that are alike.


@dataclass(frozen=True)
class Order:
    """A queue, as arrays with one value for each place."""

    items: NDArray[np.intp]
    random: NDArray[np.bool_]
    chance: float  # That any one item is in the random share.


def doubt_of(probabilities: ArrayLike) -> NDArray[np.float64]:
    """The doubt of each row of (items, classes): 1 where two classes tie, 0 where one is certain."""
    ranked = np.sort(np.asarray(probabilities, float), axis=1)
    return 1 - (ranked[:, -1] - ranked[:, -2])


def order(
    doubt: ArrayLike,
    count: int,
    *,
    disagreement: ArrayLike | None = None,
    embeddings: ArrayLike | None = None,
    images: ArrayLike | None = None,
    seen: ArrayLike | None = None,
    random_share: float = RANDOM_SHARE,
    seed: int | None = 0,
) -> Order:
    """Choose up to `count` different items: disagreements, then doubt, each unlike those before it.

    `doubt` is (items,) from 0 to 1, `disagreement` (items,) of flags, `embeddings` (items, d) and `images`
    (items,) of ids. `seen` is (n, d): the embeddings of what has been reviewed already.

    The random share is drawn first, from all the items, and spread evenly over the queue. So it is a simple
    random sample whatever the rest holds, and still is one if the reviewer stops early.
    """
    worth = np.clip(np.nan_to_num(np.asarray(doubt, float), nan=1.0), _LEAST, 1)
    if disagreement is not None:
        worth += np.asarray(disagreement, bool)
    total, rng = len(worth), np.random.default_rng(seed)
    count = min(count, total)
    random = np.diff(np.floor(np.arange(count + 1) * random_share + 1e-9)) > 0
    items = np.empty(count, np.intp)
    items[random] = rng.choice(total, int(random.sum()), replace=False)
    image = np.arange(total) if images is None else np.unique(np.asarray(images), return_inverse=True)[1]

    # Shuffled, so that ties do not favour the first image.
    free = rng.permutation(np.setdiff1d(np.arange(total), items[random]))
    short = free[_best(worth[free], image[free], max(_SHORTLIST, 2 * count))]
    short = np.concatenate([short, items[random]])
    worth, image = worth[short], image[short]
    worth[len(short) - int(random.sum()) :] = -np.inf
    novelty = _Novelty(None if embeddings is None else np.asarray(embeddings)[short], seen, rng)
    used, drawn = np.zeros(total), iter(range(len(short) - int(random.sum()), len(short)))
    for place in range(count):
        if random[place]:
            pick = next(drawn)
        else:
            pick = int(np.argmax(worth * novelty.values / (1 + _SAME_IMAGE * used[image])))
        items[place], worth[pick] = short[pick], -np.inf
        used[image[pick]] += 1
        novelty.meet(pick)
    return Order(items, random, float(random.sum() / total) if total else 0.0)


def _best(worth: NDArray[np.float64], image: NDArray[np.intp], count: int) -> NDArray[np.intp]:
    """Shortlist the worthiest items, discounting each by its image's better ones so no image fills it."""
    by_image = np.lexsort((-worth, image))
    turn = np.empty(len(worth))
    turn[by_image] = np.arange(len(worth)) - np.searchsorted(image[by_image], image[by_image])
    return np.argsort(-worth / (1 + _SAME_IMAGE * turn), kind="stable")[:count]


class _Novelty:
    """Each item's distance from the nearest that was met, as a share of the usual distance; 1 at most."""

    def __init__(self, points: NDArray | None, seen: ArrayLike | None, rng: np.random.Generator) -> None:
        self.values: NDArray[np.float64] | float = 1.0
        self._points = None
        if points is None or not points.size or not (usual := np.sqrt(2 * points.var(axis=0).sum())):
            return
        centre = points.mean(axis=0)
        self._points = ((points - centre) / usual).astype(np.float32)
        self._squares = (self._points**2).sum(axis=1)
        if seen is not None and len(known := np.asarray(seen)):
            self._approach((rng.permutation(known)[:_MOST_SEEN] - centre) / usual)

    def meet(self, item: int) -> None:
        if self._points is not None:
            self._approach(self._points[item : item + 1])

    def _approach(self, met: NDArray) -> None:
        squares = self._squares + ((met**2).sum(axis=1) - 2 * (self._points @ met.T)).min(axis=1)
        self.values = np.minimum(self.values, np.sqrt(np.maximum(squares, _LEAST**2)))
