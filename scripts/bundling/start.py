"""The executable's first lines, in every process: what a frozen program needs before `main`."""

import os
import sys
from pathlib import Path

from engine.folders import cache_folder
from main import main

# A windowed program has no standard streams, and libraries write to them unasked.
for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
    if getattr(sys, name) is None:
        setattr(sys, name, Path(os.devnull).open(mode, encoding="utf-8"))  # noqa: SIM115

# PyInstaller would give matplotlib a new folder, and so a new search for fonts, in every process.
os.environ["MPLCONFIGDIR"] = str(cache_folder() / "matplotlib")
os.environ["NUMBA_CACHE_LOCATOR_CLASSES"] = "scripts.bundling.numba_cache.Locator"

# The PDF viewer and the file manager that the window starts must not load our libraries.
for name in ("QT_PLUGIN_PATH", "QML2_IMPORT_PATH"):
    os.environ.pop(name, None)
if sys.platform == "linux":
    os.environ.pop("LD_LIBRARY_PATH", None)
    if theirs := os.environ.pop("LD_LIBRARY_PATH_ORIG", None):
        os.environ["LD_LIBRARY_PATH"] = theirs
    os.environ["PYINSTALLER_RESET_ENVIRONMENT"] = "1"  # So our own workers set the path anew.

main()
