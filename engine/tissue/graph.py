"""From a tile to a graph: a node a superpixel, an edge where two touch."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from engine.imaging.flaws import Flaw, find_flaws
from engine.imaging.resample import resized
from engine.imaging.source import Pixels
from engine.imaging.tissue_mask import tile_tissue
from engine.learning.backbone import load_backbone
from engine.nuclei.table import WORKING_MPP, Nuclei, no_nuclei
from engine.tissue import atlas
from engine.tissue.morphology import GRAPH_MPP, morphology_features
from engine.tissue.pooling import mean_by_label, mean_of_coarse_map, touching_pairs
from engine.tissue.settings import TissueSettings
from engine.tissue.superpixels import Labels, lab_planes, superpixels
from engine.tissue.texture import texture_features

# The backbone sees tiles at half size: a quarter of the time, and no worse.
BACKBONE_SCALE = 0.5
USUAL_MPP = 0.8
"""About the scale of a 10× objective, for which the atlas and the checks for flaws were made."""


@dataclass(frozen=True)
class Graph:
    features: NDArray[np.float16]  # (nodes, channels); half precision, as the cache stores it.
    edges: NDArray[np.int32]  # (edges, 2), each pair once.
    weights: NDArray[np.float32]  # (edges,), in (0, 1].
    # (nodes, channels): what the backbone sees, of which morphology has only the atlas's score.
    appearance: NDArray[np.float16] | None = None


def build_graph(
    pixels: Pixels,
    settings: TissueSettings,
    inside: NDArray[np.bool_] | None = None,
    tissue: NDArray[np.bool_] | None = None,
    nuclei: Nuclei | None = None,
    atlas_score: float | None = None,
) -> tuple[Graph, Labels]:
    """The graph and its superpixels. Those that are mostly glass, or not `inside`, are left out.

    `tissue` is the `tile_tissue` of the pixels, if it is known already. Morphology needs their `nuclei`.
    If it is given an `atlas_score` for all superpixels, it does not run the backbone.
    """
    given = pixels
    if settings.reads_nuclei:
        pixels, tissue = at_mpp(given, GRAPH_MPP), None
    labels = superpixels(pixels, settings.superpixel_size)
    count = int(labels.max()) + 1
    lab = lab_planes(pixels)
    colours, appearance = mean_by_label(lab, labels, count), None
    if settings.reads_nuclei:
        nuclei = no_nuclei() if nuclei is None else nuclei
        scores = np.full(count, atlas_score or 0, np.float32)
        if settings.reads_atlas and atlas_score is None:
            seen = mean_of_coarse_map(backbone_map(at_mpp(given, USUAL_MPP), settings), labels, count)
            appearance, scores = seen[:, :-1].astype(np.float16), seen[:, -1]
        features = morphology_features(nuclei, pixels, labels, colours, scores)
    elif settings.features == "intensity":
        features = colours[:, :1] / 100
    elif settings.features == "texture":
        features = texture_features(pixels, lab, labels, count)
    else:
        features = mean_of_coarse_map(backbone_map(pixels, settings), labels, count)

    kept = np.ones(count, bool)
    if settings.skip_glass and tissue is None:
        tissue = tile_tissue(pixels)
    for mask in (inside, tissue if settings.skip_glass else None):
        if mask is not None and not mask.all():
            stretched = cv2.resize(
                mask.astype(np.float32), labels.shape[::-1], interpolation=cv2.INTER_NEAREST
            )
            share = mean_by_label(stretched[None], labels, count)[:, 0]
            kept &= share >= min(0.5, share[kept].max())
    if not kept.all():
        labels = np.where(kept, np.cumsum(kept) - 1, -1).astype(np.int32).take(labels)
        features, colours = features[kept], colours[kept]
        appearance = None if appearance is None else appearance[kept]
    edges = touching_pairs(labels)
    return Graph(features.astype(np.float16), edges, similarity(colours, edges), appearance), labels


def at_mpp(pixels: Pixels, mpp: float) -> Pixels:
    """Reduce a tile from the scale at which nuclei are found."""
    width, height = (max(1, round(side * WORKING_MPP / mpp)) for side in pixels.shape[1::-1])
    return resized(pixels, (width, height))


def flaws_of(
    pixels: Pixels,
    settings: TissueSettings,
    inside: NDArray[np.bool_] | None = None,
    tissue: NDArray[np.bool_] | None = None,
) -> tuple[Flaw, ...]:
    return find_flaws(at_mpp(pixels, USUAL_MPP) if settings.reads_nuclei else pixels, inside, tissue)


def backbone_depth(settings: TissueSettings) -> int:
    return max(settings.backbone_layer, *atlas.LAYERS) if settings.reads_atlas else settings.backbone_layer


def backbone_map(pixels: Pixels, settings: TissueSettings) -> NDArray[np.float32]:
    """The backbone's features, as (rows, columns, channels). The atlas's score is the last channel."""
    backbone = load_backbone(settings.backbone, backbone_depth(settings))
    if not settings.reads_atlas:
        return backbone.feature_map(pixels, BACKBONE_SCALE)
    layers = sorted({settings.backbone_layer, *atlas.LAYERS})
    maps = dict(zip(layers, backbone.batch_maps(pixels[None], layers, BACKBONE_SCALE), strict=True))
    scores = atlas.atlas_scores(np.concatenate([maps[layer] for layer in atlas.LAYERS], axis=-1))
    return np.concatenate([maps[settings.backbone_layer], scores], axis=-1)[0]


def similarity(colours: NDArray[np.float32], edges: NDArray[np.int32]) -> NDArray[np.float32]:
    """Edge weights exp(-‖cᵢ − cⱼ‖² / 2σ²), with σ the mean colour difference across an edge (1 or more)."""
    distance = np.linalg.norm(colours[edges[:, 0]] - colours[edges[:, 1]], axis=1)
    sigma = max(1.0, float(distance.mean())) if len(edges) else 1.0
    return np.exp(-(distance**2) / (2 * sigma**2)).astype(np.float32)
