#!/usr/bin/env bash
# Trains resources/models/records-wdbc on the WDBC records that the demo does not show.
set -euo pipefail
cd "$(dirname "$0")/../.."
folder=$(mktemp -d)
trap 'rm -r "$folder"' EXIT
.venv/bin/python - "$folder/wdbc.csv" <<'PYTHON'
import sys
from pathlib import Path

from engine.records.wdbc import write_wdbc

write_wdbc(Path(sys.argv[1]), held_out=False)
PYTHON
.venv/bin/evidia records train "$folder/wdbc.csv" --positive malignant \
    --out resources/models/records-wdbc --about scripts/starters/records-wdbc.json
