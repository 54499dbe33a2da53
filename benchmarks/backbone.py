"""The backbone beside eager float32 PyTorch: its speed, and what its rounding does to verdicts."""

import csv
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from unittest.mock import patch

import cv2
import numpy as np
import torch

from benchmarks.row import Row, faster, median_seconds
from benchmarks.tiles import one_thread, read_tile, some_tiles
from engine.learning.backbone import Backbone
from engine.learning.backbone_files import require_backbone
from engine.learning.device import backbone_arithmetic
from engine.nuclei.table import WORKING_MPP
from engine.tissue.graph import BACKBONE_SCALE, backbone_depth, build_graph
from engine.tissue.library import DEFAULT, choose_model, settings_of
from engine.tissue.model import load_classifier
from engine.tissue.nuclei_finder import NucleiFinder
from scripts.breast_manifest import BREAKHIS_MPP_AT_1X

_EVERY = 3  # Of the BreaKHis sample's tiles. With far fewer, one verdict alone would be a point.


def rows(data: Path) -> Iterator[Row]:
    settings, threads = settings_of(choose_model(DEFAULT).model), torch.get_num_threads()
    folder, depth = require_backbone(settings.backbone), backbone_depth(settings)
    ours, eager = Backbone(folder, depth), Backbone(folder, depth, eager=True)
    works = [partial(each.feature_map, some_tiles(data, 1)[0], BACKBONE_SCALE) for each in (ours, eager)]
    work, peer = f"Backbone of a tile, {depth} layers in {backbone_arithmetic()}", "Eager float32 PyTorch"

    shared = median_seconds(*works, repeats=9)
    one_thread()
    fast, same = median_seconds(*works, repeats=15)
    yield faster(f"{work}, one thread", fast, f"{peer}, the same layers", same, target=1.7)
    if threads > 1:
        yield faster(f"The same on {threads} threads", shared[0], f"{peer}, the same layers", shared[1])
    torch.set_num_threads(threads)
    yield from verdicts(data / "breakhis", ours, eager, _EVERY)


def verdicts(folder: Path, ours: Backbone, eager: Backbone, every: int) -> Iterator[Row]:
    model = choose_model(DEFAULT).model
    classifier, settings, classes = load_classifier(model), settings_of(model), model.card.classes
    with (folder / "manifest.csv").open() as manifest:
        items = [item for item in csv.DictReader(manifest) if item["magnification"] != "40"][::every]
    finder, found = NucleiFinder.starter(), []
    tiles = [read_tile(folder / item["path"]) for item in items]
    zooms = [BREAKHIS_MPP_AT_1X / int(item["magnification"]) / WORKING_MPP for item in items]
    tiles = [cv2.resize(tile, None, fx=zoom, fy=zoom) for tile, zoom in zip(tiles, zooms, strict=True)]
    seen = [(tile, finder.find(tile)) for tile in tiles]
    for backbone in (ours, eager):
        with patch("engine.tissue.graph.load_backbone", return_value=backbone):
            graphs = (build_graph(tile, settings, nuclei=nuclei)[0] for tile, nuclei in seen)
            found.append(classifier.probabilities(graphs))
    labels, truth = np.argmax(found, axis=2), [classes.index(item["label"]) for item in items]
    right, usual = (labels == truth).mean(axis=1)
    moved = np.abs(found[0] - found[1]).max(axis=1)
    yield Row(
        f"The starter's accuracy with it, on {len(items)} tiles that it learned from",
        f"{right:.1%}",
        f"Eager float32 PyTorch, {usual:.1%}",
        f"{(labels[0] != labels[1]).sum()} verdicts differ; probabilities by {moved.mean():.3f}, "
        f"at most {moved.max():.3f}",
        "within 1 point",
        bool(abs(right - usual) <= 0.01),
    )
