"""What retraining on a simulated reviewer's corrections does for other patients.

Run `python -m benchmarks.nuclei_retraining M2C`, where M2C is a set with typed points at 0.5 µm a pixel.
"""

import sys
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from scipy.spatial import KDTree

from engine.jobs import Job
from engine.learning.adaptation import Lessons
from engine.nuclei.adaptation import Described, NucleiAdapter, neighbours_of
from engine.nuclei.dataset import MarkedImage, read_marked
from engine.nuclei.detection import Detector, Found
from engine.nuclei.evaluation import matches
from engine.nuclei.measuring import shapes
from engine.nuclei.table import EPITHELIAL, LYMPHOCYTE, TYPES, WORKING_MPP
from engine.workflows.nuclei.analysis import choose_model
from engine.workflows.nuclei.count import LABELS

NOTHING, WITHIN, PATIENTS = len(TYPES), 6, 12
REVIEWERS = {  # The rule, and the share of each image's width that is looked at.
    "Corrects to the marks": ("marks", 1),
    "The same, in a fifth of each image": ("marks", 0.2),
    "Calls small dark nuclei lymphocytes": ("small", 1),
    "The same, but only the epithelial ones": ("small epithelial", 1),
    "Deletes whatever is under 15 µm²": ("debris", 1),
}


@dataclass
class Review:
    """The points that a reviewer looks at: the starter's nuclei, then those that it missed."""

    points: NDArray
    said: NDArray
    wanted: NDArray


def labels_at(points: NDArray, among: NDArray, types: NDArray) -> NDArray:
    return np.append(types, NOTHING)[KDTree(among).query(points, distance_upper_bound=WITHIN)[1]]


def review(rule: str, image: MarkedImage, pixels: NDArray, found: Found) -> Review:
    points, said = found.points, found.probabilities.argmax(axis=1)
    if rule == "marks":
        points = np.vstack([points, image.points[labels_at(image.points, points, said) == NOTHING]])
        said = np.append(said, [NOTHING] * (len(points) - len(said))).astype(int)
        return Review(points, said, labels_at(points, image.points, image.types))
    area = shapes(found.radii * WORKING_MPP)["area_um2"]
    if rule == "debris":
        return Review(points, said, np.where(area < 15, NOTHING, said))
    x, y = np.minimum(points.astype(int), np.array(pixels.shape[1::-1]) - 1).T
    is_like = (area < 35) & (pixels[y, x].mean(axis=1) < 110) & ((said == EPITHELIAL) | (rule == "small"))
    return Review(points, said, np.where(is_like, LYMPHOCYTE, said))


def main() -> None:
    model, images = choose_model(None).model, read_marked([Path(sys.argv[1])])
    starter, detectors = Detector(model.weights()), {}
    taught = np.random.default_rng(0).permutation(sorted({each.group for each in images}))[:PATIENTS].tolist()
    parts, labels, groups, sums = defaultdict(list), defaultdict(list), defaultdict(list), defaultdict(list)
    for image in sorted(images, key=lambda each: each.group not in taught):
        pixels = np.array(Image.open(image.path).convert("RGB"))
        found = starter.find(maps := starter.look(pixels))
        for name, (rule, share) in REVIEWERS.items():
            seen = review(rule, image, pixels, found)
            wrong = seen.wanted != seen.said
            if image.group in taught:
                wrong &= seen.points[:, 0] < share * pixels.shape[1]
                others = neighbours_of(seen.points[wrong], seen.points[~wrong & (seen.said != NOTHING)])
                described = starter.describe(maps, np.vstack([seen.points[wrong], others]))
                parts[name].append(Described(len(labels[name]) + np.arange(wrong.sum()), *described))
                labels[name] += seen.wanted[wrong].tolist()
                groups[name] += [taught.index(image.group)] * int(wrong.sum())
                continue
            if name not in detectors:
                lessons = Lessons(LABELS, (), np.array(labels[name]), np.array(groups[name]), (), ())
                fitted = NucleiAdapter(model, lessons, parts[name]).fit(Job(), np.arange(len(labels[name])))
                detectors[name] = Detector(fitted.weights())
            new = detectors[name].find(maps)
            now, real = (
                labels_at(seen.points, new.points, new.probabilities.argmax(axis=1)),
                seen.wanted != NOTHING,
            )
            sums[name].append(
                [
                    ((now == seen.wanted)[wrong].sum(), wrong.sum()),
                    ((now != seen.wanted)[~wrong].sum(), (~wrong).sum()),
                    *(
                        (2 * matches(seen.points[real], each.points, WITHIN), real.sum() + len(each.points))
                        for each in (found, new)
                    ),
                ]
            )
    print(
        "| Reviewer | Corrections | Mended | Right calls changed | Detection F1 |", "|---" * 5 + "|", sep="\n"
    )
    for name, rows in sums.items():
        mended, broken, before, after = np.divide(*np.sum(rows, axis=0).T)
        print(
            f"| {name} | {len(labels[name]):,} | {mended:.0%} | {broken:.1%} | {before:.3f} to {after:.3f} |"
        )


if __name__ == "__main__":
    main()
