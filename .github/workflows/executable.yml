name: Executable

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

jobs:
  build:
    strategy:
      fail-fast: false
      matrix:
        # A Linux build needs a glibc as new as its builder's, and later Ubuntus forbid the proof's namespaces.
        system: [ubuntu-22.04, windows-latest, macos-latest]
    runs-on: ${{ matrix.system }}
    timeout-minutes: 60
    env:
      PYTHON: python
      PYTHONUTF8: "1"
      # A variable of the repository: PyTorch's index of CPU builds. See docs/administration.md.
      TORCH_INDEX: ${{ vars.TORCH_INDEX }}
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - name: Build, pack and prove
        shell: bash
        run: bash scripts/bundle.sh
      - uses: actions/upload-artifact@v4
        with:
          name: evidia-${{ matrix.system }}
          path: dist/evidia-*
          compression-level: 0
          if-no-files-found: error
      - name: Keep the picture of the window
        if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v4
        with:
          name: window-${{ matrix.system }}
          path: dist/window.png
