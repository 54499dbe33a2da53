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
        # A Linux build needs a glibc as new as its builder's, which here is 2.39.
        # macOS is left out: OpenCV's wheel for it holds GPL libraries, on which the build stops.
        system: [ubuntu-24.04, windows-latest]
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
      - name: Allow the namespaces that cut the proof off from the network
        if: runner.os == 'Linux'
        run: |
          sudo sysctl --write kernel.apparmor_restrict_unprivileged_userns=0
          unshare -rnm true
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
