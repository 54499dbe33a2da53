"""Draw the synthetic model's training tiles, a folder a class: python scripts/draw_tiles.py FOLDER"""

import sys
from pathlib import Path

from engine.tissue.synthetic import draw_tile, save_tile

for seed in range(240):
    folder = Path(sys.argv[1], "malignant" if seed % 2 else "benign")
    folder.mkdir(parents=True, exist_ok=True)
    save_tile(draw_tile(seed, malignant=bool(seed % 2)), folder / f"synthetic-{seed}.png")
