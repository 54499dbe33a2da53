"""What the backbone's 8-bit integers do to the tissue starter's verdicts, against float32."""

import csv
from collections.abc import Iterator
from pathlib import Path
from unittest.mock import patch

import cv2
import numpy as np

from benchmarks.driving import BIOPSY
from benchmarks.row import Row
from benchmarks.tiles import read_tile
from engine.imaging.reader import open_image
from engine.imaging.source import Pixels
from engine.learning.backbone import Backbone
from engine.learning.backbone_files import require_backbone
from engine.learning.card import Scale
from engine.nuclei.table import EPITHELIAL, WORKING_MPP
from engine.tissue.findings import LEAST_EPITHELIAL, measure
from engine.tissue.graph import backbone_depth, build_graph
from engine.tissue.library import DEFAULT, choose_model, scale_of, settings_of
from engine.tissue.model import load_classifier
from engine.tissue.nuclei_finder import NucleiFinder
from engine.tissue.opinion import MALIGNANT, accuracy_for_rules
from engine.tissue.scaling import fit_to_model
from engine.tissue.verdicts import TileJudge
from scripts.breast_manifest import BREAKHIS_MPP_AT_1X

_MOST_DIFFERENT = 0.005


def rows(data: Path) -> Iterator[Row]:
    model = choose_model(DEFAULT).model
    classifier, settings, finder = load_classifier(model), settings_of(model), NucleiFinder.starter()
    folder, malignant = require_backbone(settings.backbone), model.card.classes.index(MALIGNANT)
    backbones = [Backbone(folder, backbone_depth(settings), exact=exact) for exact in (False, True)]
    measurements, chances = [], []
    for tile in _tiles(data, scale_of(model)):
        nuclei = finder.find(tile)
        if np.count_nonzero(nuclei["type"] == EPITHELIAL) < LEAST_EPITHELIAL:
            continue  # The backbone has no say.
        measurements.append(measure(nuclei, WORKING_MPP, tile))
        for backbone in backbones:
            with patch("engine.tissue.graph.load_backbone", return_value=backbone):
                graph = build_graph(tile, settings, nuclei=nuclei)[0]
            chances.append(classifier.read(graph).probabilities[malignant])
    integers, floats, judge = chances[0::2], chances[1::2], TileJudge.default(accuracy_for_rules(model.card))
    differ = judge.fused(integers, measurements).label != judge.fused(floats, measurements).label
    moved = np.abs(np.subtract(integers, floats))
    yield Row(
        f"Verdicts on {len(differ)} tiles with epithelium, of BreaKHis and the core biopsy",
        "8-bit integers",
        "float32",
        f"{differ.sum()} differ ({differ.mean():.2%}); the network's probabilities by {moved.mean():.4f}, "
        f"at most {moved.max():.3f}",
        f"under {_MOST_DIFFERENT:.1%}",
        bool(differ.mean() < _MOST_DIFFERENT),
    )


def _tiles(data: Path, scale: Scale) -> Iterator[Pixels]:
    """A tile of each BreaKHis image that is fine enough for nuclei, and all those of the biopsy."""
    with (data / "breakhis" / "manifest.csv").open(encoding="utf-8") as manifest:
        items = [item for item in csv.DictReader(manifest) if item["magnification"] != "40"]
    for item in items:
        zoom = BREAKHIS_MPP_AT_1X / int(item["magnification"]) / WORKING_MPP
        pixels = cv2.resize(read_tile(data / "breakhis" / item["path"]), None, fx=zoom, fy=zoom)
        yield np.ascontiguousarray(pixels[: scale.tile_height, : scale.tile_width], np.uint8)
    with open_image(data / BIOPSY) as source:
        yield from (tile.read(source)[0] for tile in fit_to_model(source, scale, None).tiles)
