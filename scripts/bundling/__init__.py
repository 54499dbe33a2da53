"""What `pyinstaller.spec` and `scripts/bundle.sh` build the executable with."""

from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]

# As PyInstaller lists a file: its name in the bundle, where it comes from, and its kind.
Entry = tuple[str, str, str]
