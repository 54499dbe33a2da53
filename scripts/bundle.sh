#!/usr/bin/env bash
# Builds dist/evidia/, then has it diagnose a drawn tile and run the demo, from another folder, with an empty home.
set -euo pipefail
cd "$(dirname "$0")/.."
bash scripts/setup.sh
.venv/bin/pip install --quiet --editable '.[bundle]'
.venv/bin/pyinstaller --noconfirm --log-level WARN pyinstaller.spec

program=$PWD/dist/evidia/evidia
trial=$(mktemp -d)
trap 'rm -r "$trial"' EXIT
.venv/bin/python -c 'import sys, pathlib
from engine.tissue.synthetic import draw_tile, save_tile
save_tile(draw_tile(1_000_001, malignant=True), pathlib.Path(sys.argv[1]))' "$trial/tile.png"
cd "$trial"
run() { env -i HOME="$trial" PATH=/nonexistent "$program" "$@"; }
run tissue predict tile.png --out overlays --json | grep '"label": "malignant"'
run doctor
run demo --headless --out demo >/dev/null
run project report "demo/Demo project"
