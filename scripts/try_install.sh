#!/usr/bin/env bash
# Installs the last commit as a wheel and by its git URL, outside the checkout, and runs the demo from each.
# Both borrow their dependencies from the environment of PYTHON, by default .venv's.
set -euo pipefail
checkout=$(cd "$(dirname "$0")/.." && pwd)
python=${PYTHON:-$checkout/.venv/bin/python}
packages() { "$1" -c 'import sysconfig; print(sysconfig.get_path("purelib"))'; }
borrowed=$(packages "$python")
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
unset PYTHONPATH

git -C "$checkout" archive --prefix source/ HEAD | tar -x
"$python" -m pip wheel --quiet --no-deps --wheel-dir wheels ./source
rm -r source

try() {
  "$python" -m venv --without-pip "$1"
  "$python" -m pip --python "$1/bin/python" install --quiet --no-deps "$2"
  # A folder that is added in this way has its own .pth files ignored, so the checkout stays out of reach.
  echo "$borrowed" >"$(packages "$1/bin/python")/borrowed.pth"
  "$1/bin/evidia" --version
  "$1/bin/evidia" demo --headless --out "$1/demo" >/dev/null
  QT_QPA_PLATFORM=offscreen "$1/bin/python" -c '
import sys, evidia, timm, gui.app
from gui.help.manual import read_manual
assert evidia.__file__.startswith(sys.prefix) and read_manual(), evidia.__file__'
  echo "The demo ran from the $1 install."
}
try wheel wheels/evidia-*.whl
try git "git+file://$checkout@$(git -C "$checkout" rev-parse HEAD)"
