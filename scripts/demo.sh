#!/usr/bin/env bash
# Sets up what is missing, then opens the demo. Arguments go to `evidia demo`.
set -euo pipefail
bash "$(dirname "$0")/setup.sh"
exec "$(dirname "$0")/../.venv/bin/evidia" demo "$@"
