#!/usr/bin/env bash
# Sets up what is missing, then runs the tests. Arguments go to pytest.
set -euo pipefail
cd "$(dirname "$0")/.."
bash scripts/setup.sh dev
# One thread each, or the two test processes and their workers fight over the cores.
OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 exec .venv/bin/python -m pytest -n 2 --dist loadfile "$@"
