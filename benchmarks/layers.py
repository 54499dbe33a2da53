"""CA-GAT on torch-geometric's layers, in processor time."""

import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from unittest.mock import patch

import torch

from benchmarks.row import Row, faster, median_seconds, spoken
from benchmarks.tiles import one_thread, some_tiles
from engine.learning.model_folder import STARTERS
from engine.tissue.cagat import CAGAT
from engine.tissue.graph import build_graph
from engine.tissue.library import DEFAULT, open_tissue_model
from engine.tissue.model import load_classifier
from engine.tissue.network import Batch
from engine.tissue.nuclei_finder import NucleiFinder
from engine.tissue.settings import PRESETS

_TILES = 16


def rows(data: Path) -> Iterator[Row]:
    one_thread()
    classifier, tiles = load_classifier(open_tissue_model(STARTERS / DEFAULT)), some_tiles(data, _TILES)
    graphs = {name: [build_graph(tile, PRESETS[name])[0] for tile in tiles] for name in ("default", "paper")}
    nuclei = NucleiFinder.starter().find(tiles[0])
    reading = partial(classifier.read, build_graph(tiles[0], PRESETS["breast"], nuclei=nuclei)[0])
    [seconds] = median_seconds(reading, repeats=15, clock=time.process_time)
    yield Row("The default model's networks on a tile", spoken(seconds))

    for name, own in graphs.items():
        batch = Batch.of(own, torch.device("cpu"))
        network = CAGAT(batch.x.shape[1], 2, PRESETS[name])
        steps = (partial(step, network, batch) for step in (_step, _step_at_once))
        ours, at_once = median_seconds(*steps, clock=time.process_time)
        yield faster(
            f"A training step on {_TILES} tiles, preset `{name}`", ours, "All tiles at once", at_once
        )


def _step(network: CAGAT, batch: Batch) -> None:
    network.loss(batch, torch.arange(batch.graphs) % 2).backward()


def _step_at_once(network: CAGAT, batch: Batch) -> None:
    with patch("engine.tissue.network._MOST_MESSAGE_VALUES", 2**40):
        _step(network, batch)
