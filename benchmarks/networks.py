"""The frozen networks in ONNX Runtime beside eager float32 PyTorch, in processor time on one thread."""

import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import torch

from benchmarks.row import Row, faster, median_seconds
from benchmarks.tiles import one_thread, some_tiles
from engine.imaging.resample import resized
from engine.learning.backbone import Backbone
from engine.learning.backbone_files import DEFAULT_BACKBONE, require_backbone
from engine.learning.model_folder import STARTERS, open_model
from engine.nuclei.detection import Detector
from engine.nuclei.network import as_input
from engine.tissue.graph import BACKBONE_SCALE, USUAL_MPP, at_mpp

_PEER = "Eager PyTorch"
_timed = partial(median_seconds, repeats=11, clock=time.process_time)


def rows(data: Path) -> Iterator[Row]:
    one_thread()
    tile, folder = resized(some_tiles(data, 1)[0], (800, 800)), require_backbone(DEFAULT_BACKBONE)
    backbones = [Backbone(folder, 12, **way) for way in ({}, {"exact": True}, {"eager": True})]
    usual, has = at_mpp(tile, USUAL_MPP), torch.cpu.get_capabilities()
    integers, floats, eager = _timed(
        *(partial(each.feature_map, usual, BACKBONE_SCALE) for each in backbones)
    )
    vnni, target = ("with", 2.6) if has.get("avx512_vnni") or has.get("avx_vnni") else ("without", 1.5)
    yield faster(f"The backbone on a tile, in 8-bit integers {vnni} VNNI", integers, _PEER, eager, target)
    yield faster("The same in float32", floats, _PEER, eager)

    windows = np.stack([tile[start : start + 98, :98] for start in range(0, 640, 40)])
    backbones = [Backbone(folder, 9, **{way: True}) for way in ("exact", "eager")]
    floats, eager = _timed(*(partial(each.batch_maps, windows, [9]) for each in backbones))
    yield faster(f"Nine layers on {len(windows)} cells' windows, in float32", floats, _PEER, eager)

    detector = Detector(open_model(STARTERS / "nuclei-breast").weights())
    floats, eager = _timed(lambda: detector.look(tile), lambda: detector.network(as_input(tile[None])))
    yield faster("The nuclei network on a tile, in float32", floats, _PEER, eager)
