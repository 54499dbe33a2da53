"""Which files a command may write over: its own results, and nothing that a person made or changed.

Each output gets a seal, a digest of its bytes and its subject. Seals are listed in the data folder and, where
the file system can, kept in an attribute of the file. They hold no name or path.
"""

import hashlib
import os
import sys
import zipfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

from engine.errors import Aborted
from engine.files import file_stamp, last_checks
from engine.folders import data_folder

_ATTRIBUTE = "user.evidia.seal"
_DATED_MEMBER = "docProps/core.xml"  # Of a workbook: it says when the file was written.
_END_RECORD_BYTES = 22

FileTest = Callable[[Path], bool]


@contextmanager
def guarded(
    targets: Iterable[Path | None],
    replace: bool,
    subject: str,
    *,
    earlier: Sequence[str] = (),
    recognised: FileTest = lambda _: False,
    alike: FileTest = lambda _: False,
) -> Iterator[None]:
    """Refuse at once if a target must be kept. Do the work, and write with `replacing`, inside the block.

    `subject` says what the output is of, such as one image's annotations in one project: an output of another
    subject is kept, unless that is among the `earlier` states to which the project can still go back.

    The two tests are for files with no seal, as an earlier release wrote them. A file that is `recognised`
    is replaced, so that test must prove that it holds nothing of a person's. If all are `alike`, the work
    goes ahead, and is refused at its end unless it gives the same content.
    """
    wanted = list(dict.fromkeys(target for target in targets if target))
    seals = _listed_seals()

    def is_foreign(target: Path) -> bool:
        if _is_own(target, [subject, *earlier], seals):
            return False
        # Where a seal was set, only a seal counts: an edit may leave a file's form as it was.
        return _attribute(target) is not None or _place(target, subject) in seals or not recognised(target)

    foreign = [] if replace else list(filter(is_foreign, wanted))
    if foreign and not (len(foreign) == len(wanted) and all(map(alike, foreign))):
        raise _refusal(foreign[0])
    stamps = {target: file_stamp(target) for target in wanted}
    doubted = set(foreign)

    def check(target: Path, draft: Path) -> None:
        # A person may have saved the file during the work.
        unproven = target in doubted or file_stamp(target) != stamps[target]
        if unproven and not replace and target.is_file() and not _same_content(target, draft):
            raise _refusal(target)
        _keep_seal(draft, subject, seals)
        doubted.discard(target)
        stamps[target] = file_stamp(draft)

    last_checks.update({target.absolute(): partial(check, target) for target in wanted})
    try:
        yield
    finally:
        for target in wanted:
            last_checks.pop(target.absolute(), None)


def _refusal(target: Path) -> Aborted:
    return Aborted(
        f"{target}: it exists, and is not an unchanged result of this command. "
        "Choose another name, or add --replace."
    )


def _is_own(target: Path, subjects: Sequence[str], seals: set[bytes]) -> bool:
    """Whether a target is missing, empty, or an unchanged output for one of `subjects`."""
    if not target.is_file() or not target.stat().st_size:
        return True
    content, attribute = _content(target), _attribute(target)
    return any(seal in seals or seal == attribute for seal in (_digest(content, each) for each in subjects))


def _attribute(file: Path) -> bytes | None:
    if sys.platform == "linux":
        with suppress(OSError):
            return os.getxattr(file, _ATTRIBUTE)
    return None


def _content(file: Path) -> bytes:
    with file.open("rb") as opened:
        return hashlib.file_digest(opened, "sha256").digest()


def _place(file: Path, subject: str) -> bytes:
    """A digest of the file's folder and suffix. Its name is left out, as it could be guessed from one."""
    folder = file.parent.stat()
    return _digest(f"{folder.st_dev} {folder.st_ino} {file.suffix}".encode(), subject)


def _digest(content: bytes, subject: str) -> bytes:
    return hashlib.sha256(content + subject.encode(errors="backslashreplace")).hexdigest()[:32].encode()


def _keep_seal(file: Path, subject: str, seals: set[bytes]) -> None:
    """Record a file's seal. If that fails, it costs no more than a refusal the next time."""
    seal = _digest(_content(file), subject)
    if sys.platform == "linux":
        with suppress(OSError):
            os.setxattr(file, _ATTRIBUTE, seal)
    with suppress(OSError):
        _seal_list().parent.mkdir(parents=True, exist_ok=True)
        with _seal_list().open("ab") as listed:
            new = {seal, _place(file, subject)} - seals
            listed.write(b"".join(each + b"\n" for each in new))
            seals |= new


def _listed_seals() -> set[bytes]:
    try:
        return set(_seal_list().read_bytes().split())
    except OSError:
        return set()


def _seal_list() -> Path:
    return data_folder() / "output-seals.txt"


def _same_content(old: Path, new: Path) -> bool:
    if zipfile.is_zipfile(new):  # A workbook or a transfer file, whose bytes differ with the time.
        with suppress(zipfile.BadZipFile):
            return _ends_as_archive(old) and _members(old) == _members(new)
    return _content(old) == _content(new)


def _ends_as_archive(file: Path) -> bool:
    """Whether a zip archive has no comment or other bytes after its last record."""
    with file.open("rb") as opened:
        opened.seek(max(0, file.stat().st_size - _END_RECORD_BYTES))
        return opened.read(4) == b"PK\5\6"


def _members(workbook: Path) -> dict[str, tuple[int, int]]:
    with zipfile.ZipFile(workbook) as archive:
        return {m.filename: (m.CRC, m.file_size) for m in archive.infolist() if m.filename != _DATED_MEMBER}
