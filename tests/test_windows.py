"""What Windows does differently, acted out on any system."""

import io
import sys
from pathlib import Path

import pytest

from cli.app import run
from engine.errors import explain
from engine.files import replacing


def test_output_in_a_code_page_loses_only_the_letters_that_it_lacks(monkeypatch):
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(written := io.BytesIO(), encoding="cp1252"))
    assert run(["records", "compare", "--help"]) == 0
    assert b"Also try ? from 0 to 5" in b" ".join(written.getvalue().split())


def test_a_file_that_another_program_holds_is_named_and_kept(monkeypatch, tmp_path):
    def refuse(draft, _):
        error = PermissionError(13, "Access is denied", str(draft))
        error.winerror = 5
        raise error

    (target := tmp_path / "results.csv").write_text("old")
    monkeypatch.setattr(Path, "replace", refuse)
    with pytest.raises(PermissionError) as caught, replacing(target) as draft:
        draft.write_text("new")
    assert explain(caught.value).startswith(f"{target}: it is open in another program")
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]
