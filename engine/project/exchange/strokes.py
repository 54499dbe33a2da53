"""Joining the strokes of an outline that was drawn in several, as ImageScope and HALO store each apart."""

from collections.abc import Sequence

import numpy as np
import shapely
from shapely.ops import substring

from engine.project.exchange.geometry import Vertices

_NEAREST = 6  # Ends that are considered for each end.
_SLACK = 3.0  # Pixels by which two ends may always miss each other.
_MISS = 0.05  # Or this share of the two strokes' length.
_OPEN = 0.05  # The share of its length by which a stroke's own ends must be apart.
_OVERSHOOT = 0.4  # The share of a stroke that may run on past the place where it meets the next.
_ALONGSIDE = 0.02  # The share of the two strokes' length by which they may miss each other there.
_ROUNDING = 0.001  # Pixels more are cut off, or the outline could double back by a rounding error.


def is_left_open(points: Vertices, share: float = _OPEN) -> bool:
    """Whether a stroke ends far from its start, unlike a polygon that only omits its last side."""
    steps = np.hypot(*np.diff(points, axis=0).T)
    gap = np.hypot(*(points[-1] - points[0]))
    is_straight = gap >= 0.999 * steps.sum()
    return bool(gap > max(_SLACK, share * steps.sum()) and (is_straight or gap > 1.2 * steps.max()))


def joined(strokes: Sequence[Vertices]) -> list[tuple[list[int], Vertices]]:
    """Each outline, with the places of its strokes among `strokes`. These come in any order and direction."""
    partner, overshoots = _paired_ends(strokes)
    strokes = [
        _trimmed(stroke, overshoots.get(2 * at, 0), overshoots.get(2 * at + 1, 0))
        for at, stroke in enumerate(strokes)
    ]
    outlines, used = [], set[int]()
    # Chains are followed from a loose end, and then what is left are rings.
    for end in sorted(range(2 * len(strokes)), key=lambda end: end in partner):
        members, parts = [], []
        following: int | None = end
        while following is not None and following // 2 not in used:
            used.add(following // 2)
            members.append(following // 2)
            parts.append(strokes[following // 2][:: -1 if following % 2 else 1])
            following = partner.get(following ^ 1)
        if members:
            outlines.append((sorted(members), np.concatenate(parts)))
    return sorted(outlines, key=lambda outline: outline[0])


def _paired_ends(strokes: Sequence[Vertices]) -> tuple[dict[int, int], dict[int, float]]:
    """Each end's partner, and by how much it overshoots. The nearest are paired first.

    End 2n is the start of stroke n, and 2n + 1 its end.
    """
    is_open = [is_left_open(stroke) for stroke in strokes]
    if len(strokes) < 2 or not any(is_open):
        return {}, {}
    from scipy.spatial import KDTree  # SciPy would slow the window's start.

    ends = np.array([stroke[at] for stroke in strokes for at in (0, -1)])
    gaps = np.hypot(*(ends[::2] - ends[1::2]).T)
    lengths = [np.hypot(*np.diff(stroke, axis=0).T).sum() for stroke in strokes]
    asked = [end for end in range(len(ends)) if is_open[end // 2]]
    tree = KDTree(ends + np.linspace(0, 1e-6, len(ends))[:, None])  # Equal points would make the tree a list.
    distances, others = tree.query(ends[asked], k=min(_NEAREST, len(ends)))
    askers = np.repeat(asked, others.shape[1]).tolist()
    pairs = sorted(zip(distances.ravel().tolist(), askers, others.ravel().tolist(), strict=True))
    partner: dict[int, int] = {}
    for distance, end, other in pairs:
        one, two = end // 2, other // 2
        near = distance <= max(_SLACK, _MISS * (lengths[one] + lengths[two]))
        is_free = end not in partner and other not in partner
        # A stroke that nearly closes by itself is an outline of its own.
        if one != two and near and 2 * distance + 0.01 < min(gaps[one], gaps[two]) and is_free:
            partner[end], partner[other] = other, end
    overshoots: dict[int, float] = {}
    for distance, end, other in pairs:
        one, two = end // 2, other // 2
        is_free = end not in partner and other not in partner
        # So little is cut off that two outlines which only cross each other both stay whole.
        most, both = max(gaps[one], gaps[two]), lengths[one] + lengths[two]
        if one == two or not is_free or not is_open[two] or distance > min(most, _OVERSHOOT * both):
            continue
        tails = [_tail(strokes[each // 2], each % 2 == 1) for each in (end, other)]
        bridge = shapely.shortest_line(*tails)
        cuts = shapely.line_locate_point(tails, shapely.points(bridge.coords)).tolist()
        if bridge.length <= max(_SLACK, _ALONGSIDE * both) and sum(cuts) < most:
            partner[end], partner[other] = other, end
            overshoots[end], overshoots[other] = cuts
    return partner, overshoots


def _tail(stroke: Vertices, is_end: bool) -> shapely.LineString:
    """The part that may overshoot, from its tip inwards."""
    whole = shapely.LineString(stroke[::-1] if is_end else stroke)
    return shapely.LineString(substring(whole, 0, _OVERSHOOT, normalized=True))


def _trimmed(stroke: Vertices, at_start: float, at_end: float) -> Vertices:
    if not at_start and not at_end:
        return stroke
    whole = shapely.LineString(stroke)
    start, end = (cut and cut + _ROUNDING for cut in (at_start, at_end))
    return shapely.get_coordinates(substring(whole, start, whole.length - end))
