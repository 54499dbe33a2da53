"""Reading a whole field: which of the finder's candidates are judged, and what is set aside."""

from dataclasses import replace

import cv2
import numpy as np
import shapely
from numpy.typing import NDArray
from scipy.spatial import KDTree
from skimage.feature import peak_local_max

from engine.cells.outlines import Outlines, contrast
from engine.cells.perceived import DEBRIS, LEUCOCYTE, MEASURES, Perceived, ScaleTrust
from engine.cells.reading import SceneReader, points_of, view_centres
from engine.cells.scene import Scene
from engine.jobs import Job
from engine.learning.layers import densities
from engine.learning.splits import Floats

_CONTAINED, _OVERLAPPING = 0.7, 0.3  # The share of the smaller of two nuclei that lies in the other.
_ALIKE = 0.8  # Two outlines that share this much of their union are one cell's, even if it has two nuclei.
_REPEAT = 0.4  # A second peak on one nucleus, this much weaker than the first, is not another nucleus.

# Only a candidate that the finder doubts and that C takes for normal is ever set aside: as a leucocyte if its
# nucleus is small and bare, and as debris (a fold, mostly) if it is hardly darker than what is round it.
_FAINT, _CLEARED = 0.25, 0.5
_SMALL, _BARE, _FLAT = 40.0, 0.2, 0.2  # µm², N/C ratio and density.
_UNSURE = "The finder is unsure that this is a nucleus."

_LEVEL = 2  # One µm a pixel.
_CONTRAST = 0.2  # Density above the surroundings.
_LEUCOCYTE_AREA = 14  # µm² at least, of the darker half of a speck.
_DARK, _MASS_AREA = 1.9, 500  # A density at which a tenth of the light is left, and µm².
_CLAIMED = 5.0  # µm round a found nucleus.


def candidates(reader: SceneReader, scene: Scene) -> tuple[Floats, Floats]:
    """The places and scores of the finder's likely nuclei, best first."""
    finder = reader.networks.anatomy.finder
    places, scores = finder.peaks(scene)
    likely = scores >= float(finder.threshold)
    return places[likely], scores[likely]


def read_field(
    job: Job, reader: SceneReader, scene: Scene, trust: ScaleTrust, own: Floats | None = None
) -> list[Perceived]:
    """Everything whose centre is within `own`, the (2, 2) corners of a part of the scene."""

    def owned(places: Floats) -> NDArray[np.bool_]:
        low, high = (-np.inf, np.inf) if own is None else own
        return np.asarray(((places >= low) & (places < high)).all(axis=-1))

    places, scores = candidates(reader, scene)
    specks, masses = clutter(scene, places)
    here = owned(places)
    cells = _nuclei(job, reader, scene, trust, places[here], scores[here]) if here.any() else []
    # Coarse chromatin is no leucocyte.
    nuclei = shapely.STRtree([shapely.Polygon(cell.nucleus) for cell in cells if cell.nucleus])
    for at, kind in specks:
        x, y = points_of(scene, at)[0]
        if owned(at) and not len(nuclei.query(shapely.Point(x, y), "within")):
            cells.append(Perceived(x, y, trust, kind))
    for ring in masses:
        if owned(middle := ring.mean(axis=0)):
            cells.append(
                Perceived(*points_of(scene, middle)[0], trust, cluster=True, nucleus=points_of(scene, ring))
            )
    return cells


def _nuclei(
    job: Job, reader: SceneReader, scene: Scene, trust: ScaleTrust, places: Floats, scores: Floats
) -> list[Perceived]:
    """Outline and describe the candidates, less those that repeat another, and set aside the unlikely."""
    outlines = reader.networks.anatomy.outliner.outline([scene] * len(places), places)
    repeated, overlapping = _overlaps(outlines, scores)
    sizes, faint = dict(zip(MEASURES, outlines.measures.T, strict=True)), scores < _FAINT
    # At a wrong scale, a small nucleus may be a large one.
    leucocyte = (
        faint & (sizes["nucleus_area"] < _SMALL) & (sizes["nc_ratio"] > _BARE) & (trust is ScaleTrust.STATED)
    )
    debris = faint & (contrast(outlines.texture) < _FLAT)
    kept = np.flatnonzero(~repeated)
    spots = [(scene, aim) for aim in view_centres(places, outlines)[kept]]
    described = reader.describe(job, spots, outlines.some(kept), [trust] * len(kept))
    cells = []
    for at, cell in zip(kept, described, strict=True):
        (x, y), found = points_of(scene, places[at])[0], round(float(scores[at]), 3)
        alarming = cell.probabilities[reader.card.classes[0]] < _CLEARED
        if (leucocyte[at] or debris[at]) and not alarming:
            cells.append(Perceived(x, y, trust, DEBRIS if debris[at] else LEUCOCYTE, found=found))
        else:
            doubts = cell.doubts + ((_UNSURE,) if faint[at] and alarming else ())
            cells.append(replace(cell, x=x, y=y, found=found, cluster=bool(overlapping[at]), doubts=doubts))
    return cells


def _overlaps(outlines: Outlines, scores: Floats) -> tuple[np.ndarray, np.ndarray]:
    """Which candidates only repeat a better one, and which of the rest lie in each other. Best come first."""
    nuclei = shapely.polygons([outlines.rings(at)[0] for at in range(len(scores))])
    first, second = shapely.STRtree(nuclei).query(nuclei, "intersects")
    first, second = first[first < second], second[first < second]
    areas = shapely.area(nuclei)
    shared = shapely.area(shapely.intersection(nuclei[first], nuclei[second]))
    alike = shared / (areas[first] + areas[second] - shared) > _ALIKE
    shared /= np.minimum(areas[first], areas[second])
    repeated, overlapping = np.zeros((2, len(scores)), bool)
    repeated[second[(shared > _CONTAINED) & (scores[second] < _REPEAT * scores[first])]] = True
    both = (shared > _OVERLAPPING) & ~repeated[first] & ~repeated[second]
    overlapping[first[both]] = overlapping[second[both]] = True
    # Only now, so that the one that is kept still says that it may hold two.
    repeated[second[both & alike]] = True
    return repeated, overlapping


def clutter(scene: Scene, nuclei: Floats) -> tuple[list[tuple[Floats, str]], list[Floats]]:
    """Dark specks with their kind, and the outlines of dark masses, in which there is none of `nuclei`.

    No data set at hand labels leucocytes or debris, so these are plain rules on size and stain.
    """
    density = densities([scene.levels[_LEVEL]])[0].mean(dim=0).numpy()
    fine, coarse = (cv2.GaussianBlur(density, (0, 0), width) for width in (1.6, 4.0))
    masses = [
        ring[:, 0].astype(np.float64) + 0.5
        for ring in cv2.findContours(
            (coarse > _DARK).view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE
        )[0]
        if cv2.contourArea(ring) >= _MASS_AREA
        and not any(cv2.pointPolygonTest(ring, (x, y), False) >= 0 for x, y in nuclei.tolist())
    ]
    summits = peak_local_max(
        fine - coarse, footprint=np.ones((7, 7)), threshold_abs=_CONTRAST, exclude_border=False
    )
    summits = np.unique(summits, axis=0)  # In reading order.
    free = KDTree(nuclei).query(summits[:, ::-1] + 0.5)[0] > _CLAIMED
    specks = []
    for row, column in summits[free]:
        around = density[max(0, row - 4) : row + 5, max(0, column - 4) : column + 5]
        area = np.count_nonzero(around > (fine[row, column] + around.min()) / 2)
        specks.append((np.array([column, row]) + 0.5, LEUCOCYTE if area >= _LEUCOCYTE_AREA else DEBRIS))
    return specks, masses
