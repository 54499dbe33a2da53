"""Nuclei by stain and watershed, as QuPath's own cell detection finds them: the baseline. No torch.

It types them by their size and shape. Every limit is tuned on marked images.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np
from scipy import ndimage
from skimage.feature import peak_local_max
from skimage.filters import threshold_otsu
from skimage.measure import regionprops_table
from skimage.segmentation import watershed

from engine.imaging.reader import open_image
from engine.jobs import Job
from engine.nuclei.dataset import MarkedImage
from engine.nuclei.evaluation import Detections, tally
from engine.nuclei.scores import DEFAULT_LIMITS
from engine.nuclei.stains import Stain, estimate_stains
from engine.nuclei.table import EPITHELIAL, LYMPHOCYTE, STROMAL, WORKING_MPP

_CHOICES = {
    "threshold": (0.7, 0.85, 1.0, 1.2),
    "sigma_um": (0.5, 0.75, 1.0, 1.5),
    "background_um": (6, 10, 16),
    "apart_um": (1.5, 2, 3),
    "least_um2": (6, 10, 15),
    "lymphocyte_um2": (20, 28, 36),
    "stromal_elongation": (1.5, 1.8, 2.2),
}


@dataclass(frozen=True)
class Watershed:
    threshold: float = 1.0  # Times Otsu's, which stands for a user who sets it for each image.
    sigma_um: float = 0.75
    background_um: float = 10
    apart_um: float = 2
    least_um2: float = 10
    lymphocyte_um2: float = 28
    stromal_elongation: float = 1.8

    def find(self, image: MarkedImage) -> Detections:
        with open_image(image.path) as source:
            box, scale = source.info.bounds, image.mpp / WORKING_MPP
            pixels = source.read(box, (round(box.width * scale), round(box.height * scale)))
        stain = Stain.HE if image.positive is None else Stain.HDAB
        amounts = estimate_stains(pixels, stain).separate(pixels)[..., :2]
        nuclear = amounts[..., 0]
        if stain is Stain.HDAB:  # Or the dark DAB would lift the threshold over the counterstain.
            nuclear = np.minimum(amounts.sum(axis=2), np.quantile(nuclear, 0.97))
        width = 2 * round(self.background_um / WORKING_MPP) + 1
        smooth = cv2.GaussianBlur(nuclear, (0, 0), self.sigma_um / WORKING_MPP)
        raised = cv2.morphologyEx(smooth, cv2.MORPH_TOPHAT, np.ones((width, width), np.uint8))
        is_nuclear = ndimage.binary_fill_holes(raised > self.threshold * threshold_otsu(raised))
        depth = (
            cv2.GaussianBlur(cv2.distanceTransform(is_nuclear.view(np.uint8), cv2.DIST_L2, 5), (0, 0), 1.5)
            + 5 * smooth
        )
        peaks = peak_local_max(depth * is_nuclear, round(self.apart_um / WORKING_MPP), exclude_border=False)
        markers = np.zeros(depth.shape, np.int32)
        markers[tuple(peaks.T)] = np.arange(1, len(peaks) + 1)
        mask = watershed(-depth, markers, mask=is_nuclear)
        mask[np.bincount(mask.ravel())[mask] * WORKING_MPP**2 < self.least_um2] = 0
        found = regionprops_table(
            mask, amounts[..., 1], ("area", "centroid", "eccentricity", "intensity_mean")
        )
        is_long = found["eccentricity"] ** 2 > 1 - self.stromal_elongation**-2
        is_small = found["area"] * WORKING_MPP**2 < self.lymphocyte_um2
        return Detections(
            points=(np.stack([found["centroid-1"], found["centroid-0"]], axis=1) + 0.5) / scale,
            types=np.select([is_long, is_small], [STROMAL, LYMPHOCYTE], EPITHELIAL),
            mask=np.asarray(cv2.resize(mask, (box.width, box.height), interpolation=cv2.INTER_NEAREST_EXACT)),
            positive=found["intensity_mean"] >= DEFAULT_LIMITS[0],
        )


def tuned(job: Job, images: Sequence[MarkedImage]) -> Watershed:
    """Each limit in turn gets the value that gives the best sum of the figures."""

    def merit(method: Watershed) -> float:
        sums: dict[str, np.ndarray] = {}
        for image in images:
            for name, counts in tally(image, method.find(image)).items():
                sums[name] = sums.get(name, np.zeros(2)) + counts
        job.step()
        return sum(top / max(bottom, 1) for name, (top, bottom) in sums.items() if "error" not in name)

    best = Watershed()
    job.begin("Tuning the baseline", sum(map(len, _CHOICES.values())))
    for name, values in _CHOICES.items():
        best = max((replace(best, **{name: value}) for value in values), key=merit)
    return best
