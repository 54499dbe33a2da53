"""The names inside a project's folder, and in its database."""

from pathlib import Path

from engine.errors import EvidiaError
from engine.files import is_link

DATABASE = "project.sqlite"
LOCK = "project.lock"
CLAIM = "project.in-use"  # On a share, it names the computer that is writing.
MODELS = "models"
CACHE = "cache"
BACKUPS = "backups"
REPORTS = "reports"
TABLES = "tables"
CANDIDATES = "candidates"  # Among the models.

# The beginnings of keys that hold something of a patient. A purge must find them all.
# Among the project's own choices:
TYPED_KEY, TYPED_NAME = "typed patient ", "Typed patient"
DRAFT_KEY, CASE_KEY = "report draft ", "of case "  # Each followed by the case's id and a space.
# Among an image's choices:
PICTURE_KEY = "report picture "
# Among a table's choices:
EDIT_KEY, CASE_ROW_KEY = "edit ", "case row "
# In the view state, followed by the table's id:
MARKS_KEY, PURGED_KEY = "row marks ", "purged rows "
# Also there: the fingerprint of the table in `TABLES` that Evidia wrote, and may write again.
OWN_TABLE_KEY = "own table"


def inside(folder: Path, name: str) -> Path:
    """A part of a project. A link is refused: through one, a stranger's project could reach any file."""
    path = folder / name
    if is_link(path):
        raise EvidiaError(f"{path} is a link to somewhere else. A project must hold its own files.")
    return path
