#!/usr/bin/env bash
# Builds dist/evidia/ and its archive, then proves the archive. On Windows, run it in Git Bash.
set -euo pipefail
cd "$(dirname "$0")/.."
bash scripts/setup.sh bundle
python=.venv/bin/python
[ -x $python ] || python=.venv/Scripts/python

if [ "$($python -c 'import torch; print(torch.version.cuda is not None)')" = True ]; then
  echo "The PyTorch in .venv is built for CUDA, which adds several GB of libraries under NVIDIA's own" \
    "terms. docs/administration.md says how to build with the CPU one." >&2
fi

$python -m PyInstaller --noconfirm --log-level WARN pyinstaller.spec
$python -m scripts.bundling.pack
if [ "$(uname)" = Linux ]; then
  exec xvfb-run --auto-servernum --server-args '-screen 0 1366x768x24' $python -m scripts.bundling.prove
fi
exec $python -m scripts.bundling.prove
