import cv2
import numpy as np
import pytest
from skimage.measure import regionprops

from engine.imaging.stain import stain_densities
from engine.tissue.superpixels import lab_planes, superpixels
from engine.tissue.synthetic import draw_tile
from engine.tissue.texture import texture_features


def plain_features(pixels, labels):
    """What released models were trained on, by OpenCV's filters and scikit-image's moments."""
    regions = regionprops(labels + 1)

    def mean(*planes):
        return np.array(
            [[plane[tuple(each.coords.T)].mean(dtype=float) for each in regions] for plane in planes]
        )

    colours = np.concatenate([lab_planes(pixels), stain_densities(pixels).transpose(2, 0, 1)]).astype(float)
    columns = [*mean(*colours), *np.sqrt(np.maximum(mean(*colours**2) - mean(*colours) ** 2, 0))]
    finer = dark = (colours[3] - colours[3].mean()) / (colours[3].std() + 0.02)
    columns += [*mean(*(dark > level for level in (-1, 0, 1, 2)))]
    for sigma in (0.8, 1.6, 3.2, 6.4):
        smooth = cv2.GaussianBlur(dark, (0, 0), sigma)
        band, dx, dy = finer - smooth, cv2.Sobel(smooth, -1, 1, 0), cv2.Sobel(smooth, -1, 0, 1)
        xx, yy, xy, size, square, cube = mean(dx * dx, dy * dy, dx * dy, abs(band), band**2, band**3)
        edges, square, finer = xx + yy + 1e-4, square + 1e-4, smooth
        columns += [np.log(edges), np.hypot(xx - yy, 2 * xy) / edges, np.log(square)]
        columns += [cube / square**1.5, size / square**0.5]
    long, short, area = np.array([(*each.inertia_tensor_eigvals, each.area) for each in regions]).T
    return np.stack(
        [*columns, (long - short) / (long + short + 1), np.log((long + short + 1) / area)], axis=1
    )


@pytest.mark.parametrize("size", [(150, 101), (128, 40), (65, 3), (1, 30), (1, 1)])
def test_features_equal_those_of_plain_filters(size):
    pixels = draw_tile(2, True, (150, 101)).pixels[: size[1], : size[0]]
    labels = superpixels(pixels, 600)
    found = texture_features(pixels, lab_planes(pixels), labels, labels.max() + 1)
    np.testing.assert_allclose(found, plain_features(pixels, labels), atol=0.003)
