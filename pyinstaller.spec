# Builds dist/evidia/, and on macOS dist/Evidia.app. `bash scripts/bundle.sh` runs this, packs it and proves it.
import os
import sys
from pathlib import Path

from PyInstaller.utils.hooks import collect_dynamic_libs

sys.path.insert(0, SPECPATH)
import engine
from scripts.bundling import contents, identity, libraries, notices

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # PyInstaller loads packages to examine them.
work = Path(workpath)
analysis = Analysis(
    ["scripts/bundling/start.py"],
    pathex=[SPECPATH],
    datas=contents.data_files(),
    binaries=collect_dynamic_libs("openslide_bin", search_patterns=["*.so*", "*.dll", "*.dylib"]),
    hiddenimports=contents.hidden_modules(),
    excludes=contents.unused_modules(),
    runtime_hooks=["scripts/startup/evidia_torchvision.py"],
    hooksconfig={"matplotlib": {"backends": ["Agg", "PDF", "SVG"]}},
    # torch-geometric reads its own sources, and those of our layers, to learn their signatures.
    module_collection_mode={"torch_geometric": "pyz+py", "engine.tissue": "pyz+py"}
    | dict.fromkeys(contents.LGPL_PACKAGES, "py"),
)
scripts = [script for script in analysis.scripts if script[0] != "pyi_rth_mplconfig"]  # See start.py.
binaries, datas = contents.used(analysis.binaries), contents.used(analysis.datas)
if sys.platform == "linux":
    binaries = libraries.linked_to(binaries)
datas = notices.with_licences(analysis.pure, binaries, datas, work / "licences.txt")
if sys.platform == "linux":
    binaries = libraries.slimmed(binaries, work / "stripped")

modules = PYZ(analysis.pure)
icon = None if sys.platform == "linux" else identity.draw_icon(work / "icon.png")


def program(name, console):
    version = identity.windows_version() if sys.platform == "win32" else None
    return EXE(
        modules, scripts, name=name, console=console, icon=icon, version=version, exclude_binaries=True, upx=False
    )


# On Windows a program either has a console or has none. On macOS a windowed one still prints in a terminal.
programs = [program("evidia", console=sys.platform != "darwin")]
if sys.platform == "win32":
    programs.append(program("evidia-window", console=False))

folder = COLLECT(*programs, libraries.without_broken_links(binaries + datas), name="evidia", upx=False)
if sys.platform == "darwin":
    BUNDLE(
        folder,
        name="Evidia.app",
        icon=icon,
        bundle_identifier="org.evidia.Evidia",
        version=engine.__version__,
        info_plist=identity.MACOS_PROPERTIES,
    )
