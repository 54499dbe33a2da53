#!/usr/bin/env bash
# Trains the models in resources/models: bash scripts/train_starters.sh BREAKHIS UCSB HERLEV CRIC NUCLEI.
# The first four are manifests, and the last is a folder that holds m2c, monuseg and tnbc.
# Git keeps every version of them, so do this only when the features or the networks change.
set -euo pipefail
breakhis=$(realpath "$1") ucsb=$(realpath "$2") herlev=$(realpath "$3") cric=$(realpath "$4") nuclei=$(realpath "$5")
cd "$(dirname "$0")/.."
train() { .venv/bin/evidia "${1%%-*}" train "${@:2}" --out "resources/models/$1" --about "scripts/starters/$1.json"; }
drawn=$(mktemp -d)
trap 'rm -r "$drawn"' EXIT

train nuclei-breast "$nuclei"/{m2c,monuseg,tnbc} --from-scratch --test-site AC

.venv/bin/python scripts/breast_manifest.py "${breakhis%/*}" "$nuclei/m2c" "${ucsb%/*}" >"$drawn/breast.csv"
train tissue-backbone "$drawn/breast.csv" --preset breast --atlas
train tissue-nuclei "$drawn/breast.csv" --preset breast --no-atlas
train tissue-texture "$breakhis" --features texture --epochs 8
.venv/bin/python scripts/draw_tiles.py "$drawn/tiles"
train tissue-synthetic "$drawn/tiles" --features texture --epochs 24 --learning-rate 0.003

train cells-backbone "$herlev" "$cric" --from-scratch
train cells-measures "$herlev" "$cric" --from-scratch --classifier measures
.venv/bin/python scripts/draw_cells.py "$drawn/cells"
train cells-synthetic "$drawn/cells" --from-scratch --classifier measures --no-cross-validate --steps 600

bash scripts/starters/records-wdbc.sh
