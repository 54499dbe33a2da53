#!/usr/bin/env bash
# Trains the models in resources/models: bash scripts/train_starters.sh BREAKHIS_MANIFEST
# Git keeps every version of them, so do this only when the features or the network change.
set -euo pipefail
data=$(realpath "$1")
cd "$(dirname "$0")/.."
train() { .venv/bin/evidia tissue train "$2" --out "resources/models/$1" --about "scripts/starters/$1.json" "${@:3}"; }

train tissue-backbone "$data" --features backbone
train tissue-texture "$data" --features texture --epochs 16
drawn=$(mktemp -d)
trap 'rm -r "$drawn"' EXIT
.venv/bin/python scripts/draw_tiles.py "$drawn"
train tissue-synthetic "$drawn" --features texture --networks 2 --epochs 16 --learning-rate 0.003
bash scripts/starters/records-wdbc.sh
