"""Files that ship with Evidia."""

from pathlib import Path

FOLDER = Path(__file__).resolve().parent
