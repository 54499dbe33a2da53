"""Finishes what PyInstaller built, and packs it: `python -m scripts.bundling.pack`."""

import hashlib
import platform
import shutil
import sys
import tarfile
from collections import Counter
from pathlib import Path

import engine
from scripts.bundling import ROOT

_SYSTEM = {"linux": "linux", "win32": "windows", "darwin": "macos"}[sys.platform]
_NAME = f"evidia-{engine.__version__}-{_SYSTEM}-{platform.machine().lower()}"

FOLDER = ROOT / "dist" / ("Evidia.app" if _SYSTEM == "macos" else "evidia")
ARCHIVE = ROOT / "dist" / (f"{_NAME}.zip" if _SYSTEM == "windows" else f"{_NAME}.tar.gz")

_READ_ME = """\
Evidia {version}: an offline pathology workstation.
For research use only. It is not a medical device.

{start}

The manual is in the Help menu, and in _internal/docs: administration.md covers installing and backups.
The code is under Apache-2.0. _internal/licences/README.txt gives the terms of all that is bundled. Some
trained weights are for non-commercial research only.
"""
_START = {
    "linux": """\
./evidia            opens the window
./evidia doctor     checks that each engine runs here
./add-to-menu.sh    adds it to your menu of applications""",
    "windows": """\
evidia-window.exe    opens the window
evidia.exe doctor    checks that each engine runs here, from a command prompt""",
}


def finish() -> None:
    """An application for macOS is signed as it is, and takes no more files."""
    if _SYSTEM in _START:
        text = _READ_ME.format(version=engine.__version__, start=_START[_SYSTEM])
        (FOLDER / "README.txt").write_text(text, encoding="utf-8")
    if _SYSTEM == "linux":
        shutil.copy(Path(__file__).with_name("add-to-menu.sh"), FOLDER)


def _unowned(member: tarfile.TarInfo) -> tarfile.TarInfo:
    return member.replace(uid=0, gid=0, uname="", gname="", deep=False)


def pack() -> None:
    if _SYSTEM == "windows":
        shutil.make_archive(str(ARCHIVE).removesuffix(".zip"), "zip", FOLDER.parent, FOLDER.name)
    else:
        with tarfile.open(ARCHIVE, "w:gz", compresslevel=4) as archive:
            archive.add(FOLDER, FOLDER.name, filter=_unowned)
    with ARCHIVE.open("rb") as file:
        digest = hashlib.file_digest(file, "sha256").hexdigest()
    Path(f"{ARCHIVE}.sha256").write_bytes(f"{digest}  {ARCHIVE.name}\n".encode())


def sizes() -> list[str]:
    """Rows of a Markdown table."""
    parts: Counter[str] = Counter()
    for file in FOLDER.rglob("*"):
        if file.is_file() and not file.is_symlink():
            inside = file.relative_to(FOLDER).parts
            part = next(name for name in inside if name not in ("_internal", "Contents", "Frameworks"))
            parts[part.removesuffix(".libs").replace("opencv_python_headless", "cv2")] += file.stat().st_size
    largest = dict(parts.most_common(10))
    rest = parts.total() - sum(largest.values())
    rows = largest | {"The rest": rest, "Unpacked": parts.total(), "Archive": ARCHIVE.stat().st_size}
    return ["| Part | MB |", "|---|---|", *(f"| {name} | {size / 1e6:,.0f} |" for name, size in rows.items())]


if __name__ == "__main__":
    finish()
    pack()
    print(*sizes(), sep="\n")
