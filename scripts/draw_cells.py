"""Draws the data set of the synthetic cell model: python scripts/draw_cells.py FOLDER"""

import sys
from pathlib import Path

from engine.cells.synthetic import save_dataset

save_dataset(Path(sys.argv[1]), fields=90, cells=300)
