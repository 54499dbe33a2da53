"""From scenes to perceived cells. The product and its cross-validation both look through this."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import shapely

from engine.cells.card import CellCard
from engine.cells.clutter import clutter
from engine.cells.networks import Anatomy, Networks
from engine.cells.outliner import Outlines
from engine.cells.perceived import COLUMNAR, LEUCOCYTE, MEASURES, Outline, Perceived, ScaleTrust
from engine.cells.scene import Scene
from engine.cells.targets import Spots
from engine.jobs import Job
from engine.learning.splits import Floats

_UNFAMILIAR = "It is unlike the model's training cells."
_SAME, _TANGLED = 0.7, 0.3  # The share of the smaller of two nuclei that lies in the other.
_ECHO = 0.4  # A second peak on one nucleus, this much weaker than the first, is not another nucleus.
_SMALL, _FAINT = 45.0, 0.3  # µm² and the finder's score, below both of which a bare nucleus is a leucocyte.
_BARE = 0.2  # The N/C ratio above which a nucleus has no squamous cell round it.


def nucleus_of(anatomy: Anatomy, scene: Scene) -> Floats:
    """In an image of one cell: a likely nucleus near the middle, or else the middle."""
    places, scores = anatomy.finder.peaks(scene)
    nearness = np.exp(-(((places / scene.size - 0.5) / 0.25) ** 2).sum(axis=1))
    return places[np.argmax(np.sqrt(scores) * nearness)] if len(places) else scene.size / 2


def outlined(
    job: Job, anatomy: Anatomy, cells: Sequence[tuple[Scene, bool]], places: Sequence[Floats | None]
) -> tuple[Outlines, Spots]:
    """Outlines, and what C is to look at, of scenes that each do or do not show a single cell.

    A single cell is cut out along its outline, so that its crop tells C nothing. Each is a step of `job`.
    """
    scenes = [scene for scene, _ in cells]
    found = [
        nucleus_of(anatomy, scene) if at is None else at for scene, at in zip(scenes, places, strict=True)
    ]
    outlines = anatomy.outliner.outline(scenes, np.array(found), job)
    return outlines, [
        (scene.isolated(outlines.rings(at)[1]) if single else scene, outlines.centres[at])
        for at, (scene, single) in enumerate(cells)
    ]


def look(outlines: Outlines) -> Floats:
    """What familiarity is judged by."""
    return np.hstack([np.log(outlines.measures), outlines.texture])


@dataclass(frozen=True)
class Reader:
    networks: Networks
    card: CellCard

    def at(self, job: Job, scene: Scene, places: Floats, trust: ScaleTrust) -> list[Perceived]:
        outlines, spots = outlined(
            job.silent(), self.networks.anatomy, [(scene, False)] * len(places), [*places]
        )
        return self.describe(job, spots, outlines, [trust] * len(places))

    def single(self, scene: Scene, trust: ScaleTrust) -> Perceived:
        outlines, spots = outlined(Job(), self.networks.anatomy, [(scene, True)], [None])
        return self.describe(Job(), spots, outlines, [trust])[0]

    def candidates(self, scene: Scene) -> tuple[Floats, Floats]:
        finder = self.networks.anatomy.finder
        places, scores = finder.peaks(scene)
        likely = scores >= float(finder.threshold)
        return places[likely], scores[likely]

    def field(self, job: Job, scene: Scene, trust: ScaleTrust, own: Floats | None = None) -> list[Perceived]:
        """Everything whose centre is within `own`, the (2, 2) corners of a part of the scene."""

        def owned(places: Floats) -> np.ndarray:
            low, high = (-np.inf, np.inf) if own is None else own
            return ((places >= low) & (places < high)).all(axis=-1)

        everywhere, scores = self.candidates(scene)
        places, scores = everywhere[owned(everywhere)], scores[owned(everywhere)]
        specks, masses = clutter(scene, everywhere)
        cells: list[Perceived] = []
        if len(places):
            outlines = self.networks.anatomy.outliner.outline([scene] * len(places), places)
            echo, tangled = _overlaps(outlines, scores)
            sizes = dict(zip(MEASURES, outlines.measures.T, strict=True))
            leucocyte = (scores < _FAINT) & (sizes["nucleus_area"] < _SMALL) & (sizes["nc_ratio"] > _BARE)
            aside, kept = np.flatnonzero(leucocyte & ~echo), np.flatnonzero(~leucocyte & ~echo)
            described = self.describe(
                job, [(scene, outlines.centres[at]) for at in kept], outlines.some(kept), [trust] * len(kept)
            )
            cells += [
                replace(cell, x=x, y=y, found=round(scores[at], 3), cluster=bool(tangled[at]))
                for at, cell, (x, y) in zip(kept, described, _points(scene, places[kept]), strict=True)
            ]
            cells += [
                Perceived(*_points(scene, places[at])[0], trust, LEUCOCYTE, found=round(scores[at], 3))
                for at in aside
            ]
        cells += [Perceived(*_points(scene, at)[0], trust, kind) for at, kind in specks if owned(at)]
        return cells + [
            Perceived(
                *_points(scene, ring.mean(axis=0))[0], trust, cluster=True, nucleus=_points(scene, ring)
            )
            for ring in masses
            if owned(ring.mean(axis=0))
        ]

    def describe(
        self, job: Job, spots: Spots, outlines: Outlines, trusts: Sequence[ScaleTrust]
    ) -> list[Perceived]:
        if not spots:
            return []
        networks, card = self.networks, self.card
        outputs = networks.probabilities(job.silent(), spots, outlines)
        classes = outputs[:, :-1] + np.eye(len(card.classes))[0] * outputs[:, -1:]
        above = networks.anatomy.sub_features.probabilities(outlines.measures, outlines.summary).round(4)
        strange = networks.familiarity.distance(look(outlines)) > networks.familiarity.limit
        cells = []
        for at, (scene, centre) in enumerate(spots):
            nucleus, cytoplasm = (_points(scene, ring) for ring in outlines.rings(at))
            cell = Perceived(
                *_points(scene, centre)[0],
                trusts[at],
                kind=COLUMNAR if outputs[at].argmax() == len(card.classes) else None,
                nucleus=nucleus,
                cytoplasm=cytoplasm,
                measurements=dict(zip(MEASURES, outlines.measures[at].round(3).tolist(), strict=True)),
                probabilities=dict(zip(card.classes, classes[at].round(5).tolist(), strict=True)),
                findings={
                    each.name: {each.above: p, each.below: round(1 - p, 4)}
                    for each, p in zip(card.sub_features, above[at].tolist(), strict=True)
                },
                doubts=(_UNFAMILIAR,) * bool(strange[at]),
            )
            cells.append(cell)
        if networks.map is None:
            return cells
        codes = networks.map.vae.codes(spots)
        mapped = zip(
            cells, codes.round(2).tolist(), networks.map.places(codes).round(3).tolist(), strict=True
        )
        return [replace(cell, latent=tuple(code), place=(x, y)) for cell, code, (x, y) in mapped]


def _overlaps(outlines: Outlines, scores: Floats) -> tuple[np.ndarray, np.ndarray]:
    """Which candidates only repeat a better one, and which of the rest lie in each other. Best come first."""
    nuclei = shapely.polygons([outlines.rings(at)[0] for at in range(len(scores))])
    first, second = shapely.STRtree(nuclei).query(nuclei, "intersects")
    first, second = first[first < second], second[first < second]
    areas = shapely.area(nuclei)
    shared = shapely.area(shapely.intersection(nuclei[first], nuclei[second]))
    shared /= np.minimum(areas[first], areas[second])
    echo, tangled = np.zeros((2, len(scores)), bool)
    echo[second[(shared > _SAME) & (scores[second] < _ECHO * scores[first])]] = True
    both = (shared > _TANGLED) & ~echo[first] & ~echo[second]
    tangled[first[both]] = tangled[second[both]] = True
    return echo, tangled


def _points(scene: Scene, places: Floats) -> Outline:
    return tuple((x, y) for x, y in scene.to_image(places.reshape(-1, 2)).round(1).tolist())
