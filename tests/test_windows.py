"""What Windows does differently, acted out on any system."""

import io
import multiprocessing
import stat
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

from cli.app import run
from cli.output import show, tell
from engine.errors import EvidiaError, explain
from engine.files import replacing
from engine.imaging.discovery import left_out
from engine.imaging.reader import find_images
from engine.project.copying import new_folder
from engine.project.entries import Kind
from engine.project.layout import CACHE, inside
from engine.project.places import files_to_add
from gui.jobs.worker import Worker
from main import with_wildcards
from scripts.bundling.trial import Trial


def hold(monkeypatch, tries):
    """Refuse so many renamings, as Windows does while a file is open."""
    rename, left = Path.replace, iter(range(tries))

    def refuse(draft, target):
        if next(left, None) is None:
            return rename(draft, target)
        error = PermissionError(13, "Access is denied", str(draft))
        error.winerror = 5
        raise error

    monkeypatch.setattr(Path, "replace", refuse)
    monkeypatch.setattr("time.sleep", lambda _: None)


def test_help_in_a_code_page_names_the_greek_letters(monkeypatch):
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(written := io.BytesIO(), encoding="cp1252"))
    assert run(["records", "compare", "--help"]) == 0
    assert b"Also try alpha from 0 to 5" in b" ".join(written.getvalue().split())


@pytest.mark.parametrize(
    ("code_page", "expected"),
    [
        ("cp1252", r"Review > Validate: é\u75c5.png, >= 5 µm²"),
        ("cp936", "Review > Validate: é病.png, ≥ 5 um^2"),
    ],
)
def test_a_code_page_spells_out_only_what_it_lacks(monkeypatch, code_page, expected):
    for name in ("stdout", "stderr"):
        monkeypatch.setattr(sys, name, io.TextIOWrapper(io.BytesIO(), encoding=code_page))
    assert run(["--version"]) == 0
    text = "Review ▸ Validate: é病.png, ≥ 5 µm²"
    show(False, {}, text)
    tell(text)
    for stream in (sys.stdout, sys.stderr):
        assert stream.buffer.getvalue().decode(code_page).splitlines()[-1] == expected


def test_a_file_that_another_program_holds_is_named_and_kept(monkeypatch, tmp_path):
    (target := tmp_path / "results.csv").write_text("old")
    hold(monkeypatch, 1000)
    with pytest.raises(PermissionError) as caught, replacing(target) as draft:
        draft.write_text("new")
    assert explain(caught.value).startswith(f"{target}: it is open in another program")
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


def test_a_virus_scanner_that_holds_a_new_file_or_folder_is_waited_for(monkeypatch, tmp_path):
    hold(monkeypatch, 3)
    with replacing(tmp_path / "results.csv") as draft:
        draft.write_text("new")
    hold(monkeypatch, 3)
    with new_folder(tmp_path / "backup") as draft:
        (draft / "copy").write_text("new")
    assert (tmp_path / "results.csv").read_text() == (tmp_path / "backup" / "copy").read_text() == "new"


def test_a_read_only_file_leaves_no_draft_beside_it(monkeypatch, tmp_path):
    def unlink_if_writable(file, missing_ok=False, unlink=Path.unlink):
        if file.exists() and not file.stat().st_mode & stat.S_IWUSR:
            raise PermissionError(13, "Access is denied", str(file))
        unlink(file, missing_ok)

    (target := tmp_path / "results.csv").write_text("old")
    target.chmod(0o444)
    hold(monkeypatch, 1000)
    monkeypatch.setattr(Path, "unlink", unlink_if_writable)
    with pytest.raises(PermissionError, match="may not be changed"), replacing(target) as draft:
        draft.write_text("new")
    assert list(tmp_path.iterdir()) == [target]


def test_a_junction_in_a_project_is_refused_as_a_link_is(monkeypatch, tmp_path):
    folder = SimpleNamespace(st_mode=stat.S_IFDIR, st_reparse_tag=0x9000001A)  # One of OneDrive's.
    monkeypatch.setattr(Path, "lstat", lambda _: folder)
    assert inside(tmp_path, CACHE) == tmp_path / CACHE
    folder.st_reparse_tag = 0xA0000003
    with pytest.raises(EvidiaError, match="is a link to somewhere else"):
        inside(tmp_path, CACHE)


def test_what_was_deleted_from_a_drive_is_not_added_with_it(tmp_path):
    for folder in (tmp_path, tmp_path / "$Recycle.Bin" / "S-1-5-21"):
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "a.png").touch()
        (folder / "a.csv").touch()
    assert find_images([tmp_path]) == [tmp_path / "a.png"]
    assert f"{tmp_path}: left out as hidden: $Recycle.Bin." in left_out([tmp_path])
    assert files_to_add([tmp_path], Kind.RECORDS) == [(tmp_path / "a.csv", Kind.RECORDS)]


def test_wildcards_stand_for_their_files(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    for name in ("b.svs", "a.svs", "1.png", "[1] a.png"):
        Path(name).touch()
    assert with_wildcards(["predict", "*.svs", "--json"]) == ["predict", "a.svs", "b.svs", "--json"]
    assert with_wildcards(["[1]*", "[1].png", "Ignore*"]) == ["[1] a.png", "[1].png", "Ignore*"]


def test_a_worker_that_dies_as_it_starts_is_not_waited_for(monkeypatch):
    class Dead(SimpleNamespace):
        start = kill = join = is_alive = staticmethod(lambda: False)

    ours, still_open = multiprocessing.Pipe()
    context = SimpleNamespace(Process=Dead, Pipe=lambda: (ours, io.BytesIO()))
    monkeypatch.setattr(multiprocessing, "get_context", lambda _: context)
    with still_open, pytest.raises(EvidiaError, match="The engine stopped"):
        Worker("batch", 0).run(len, (bytes(10**7),), print, print, lambda: False)


def test_the_proof_reads_a_command_whose_remarks_are_in_a_code_page(monkeypatch, tmp_path):
    code = r"import os; os.write(1, b'{}'); os.write(2, b'\x93benign\x94')"
    process = subprocess.Popen([sys.executable, "-c", code], stdout=subprocess.PIPE, stderr=subprocess.PIPE)
    trial = object.__new__(Trial)
    trial.home = tmp_path
    monkeypatch.setattr(trial, "start", lambda *_, **__: process)
    assert trial.rows("doctor") == [{}]
