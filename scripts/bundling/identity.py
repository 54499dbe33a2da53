"""The executable's icon and version, in the form that each system wants."""

from pathlib import Path
from typing import Any

import engine
import resources

SUMMARY = "Pathology workstation, for research use only"


def draw_icon(file: Path) -> str:
    """PyInstaller makes the .ico and the .icns from this PNG."""
    from PySide6.QtCore import QSize
    from PySide6.QtGui import QImageReader

    reader = QImageReader(str(resources.FOLDER / "icon.svg"))
    reader.setScaledSize(QSize(1024, 1024))
    if not reader.read().save(str(file)):
        raise SystemExit(f"The icon could not be drawn: {reader.errorString()}")
    return str(file)


def windows_version() -> Any:
    from PyInstaller.utils.win32 import versioninfo as info

    numbers = (*map(int, engine.__version__.split(".")[:3]), 0)
    texts = {
        "ProductName": "Evidia",
        "FileDescription": "Evidia",
        "Comments": SUMMARY,
        "ProductVersion": engine.__version__,
        "FileVersion": engine.__version__,
    }
    english, unicode = 0x409, 1200
    table = info.StringTable(f"{english:04X}{unicode:04X}", [info.StringStruct(*t) for t in texts.items()])
    return info.VSVersionInfo(
        info.FixedFileInfo(filevers=numbers, prodvers=numbers),
        [info.StringFileInfo([table]), info.VarFileInfo([info.VarStruct("Translation", [english, unicode])])],
    )


MACOS_PROPERTIES = {
    "CFBundleVersion": engine.__version__,
    "LSApplicationCategoryType": "public.app-category.medical",
    "NSHighResolutionCapable": True,
    "NSPrincipalClass": "NSApplication",
}
