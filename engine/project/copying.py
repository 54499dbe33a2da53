"""Making folders so that a crash leaves a whole one or none."""

import filecmp
import os
import shutil
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path

from engine.errors import EvidiaError
from engine.files import put_in_place
from engine.scratch import noted, scratch_folder


@contextmanager
def new_folder(target: Path, mode: int = 0o777) -> Iterator[Path]:
    """Yield a folder to fill; it becomes `target` only if the block ends well."""
    try:
        with scratch_folder(target.parent, mode) as draft, noted(draft.parent):
            yield draft
            if target.is_dir():
                target.rmdir()  # Only an empty one goes. Windows cannot rename over it.
            put_in_place(draft, target)
    except OSError as error:
        raise EvidiaError(f"{target} cannot be written: {error.strerror or error}.") from error


def copy_verified(source: Path, target: Path, names: Collection[str] | None = None) -> None:
    """Copy a folder's content, but not its permissions: an installed model may be read-only.

    With `names`, only those files are copied: the rest of a stranger's folder may link to anything.
    """
    target.mkdir(parents=True, exist_ok=True)
    for path in sorted(source.iterdir() if names is None else map(source.joinpath, names)):
        copy = target / path.name
        if path.is_dir():
            copy_verified(path, copy)
        else:
            copy_file(path, copy)


def copy_file(path: Path, copy: Path) -> None:
    shutil.copyfile(path, copy)
    with copy.open("r+b") as file:
        os.fsync(file.fileno())
    if not filecmp.cmp(path, copy, shallow=False):
        raise EvidiaError(f"The copy of {path} differs from it. It is being changed, or the disk is failing.")
