import sqlite3
import time
from contextlib import closing
from pathlib import Path

import pytest

from engine.errors import EvidiaError
from engine.project.project import Project
from engine.project.signing import LONGEST_TEXT


@pytest.fixture
def signed(tmp_path):
    with Project.create(tmp_path / "signed") as project:
        project.signatures.add(
            project.cases.add("B-1").id, 0, " Dr  Ng ", "Benign.\r\nNo atypia. ", b"frozen"
        )
        yield project


def test_a_signature_is_in_the_history_and_in_a_backup(signed):
    (signature,) = signed.signatures.of(1)
    assert (signature.signer, signature.text, signature.content) == (
        "Dr Ng",
        "Benign.\nNo atypia.",
        b"frozen",
    )
    assert signed.history.entries()[0].description == "Sign the report of case B-1 as Dr Ng"
    with Project.open(signed.backup(), read_only=True) as copy:
        assert (copy.signatures.of(1), copy.signatures.counts()) == ([signature], {1: 1})


@pytest.mark.parametrize(
    ("number", "signer", "text", "cause"),
    [
        (0, "Dr Ng", "Again.", "the report is signed already"),
        (2, "Dr Ng", "Early.", "addendum 2 has nothing to follow"),
        (1, " \u200b- ", "Text.", "type your name"),
        (1, "Dr Ng", " \n", "Write the addendum"),
        (1, "Dr Ng", "x" * (LONGEST_TEXT + 1), "the limit is 20,000"),
        (1, "Dr Ng", "M\udcfcller", "encoding"),
    ],
    ids=range(6),
)
def test_what_cannot_be_signed_leaves_no_trace(signed, number, signer, text, cause):
    history = signed.history.entries()
    with pytest.raises(EvidiaError, match=cause):
        signed.signatures.add(1, number, signer, text, b"")
    assert (signed.signatures.counts(), signed.history.entries()) == ({1: 1}, history)


def test_a_signed_case_cannot_be_removed(signed):
    with pytest.raises(EvidiaError, match="a case with a signed report cannot be removed"):
        signed.cases.remove(1)
    signed.cases.remove(signed.cases.add("B-2").id)
    assert [case.accession for case in signed.cases.all()] == ["B-1"]


@pytest.mark.parametrize(
    "change",
    ["UPDATE signature SET text = 'Other'", "UPDATE signature SET content = x'00'", "DELETE FROM signature"],
)
def test_an_altered_report_is_refused(signed, change):
    signed.signatures.add(1, 1, "Dr Ng", "More.", b"")
    with closing(sqlite3.connect(signed.folder / "project.sqlite")) as connection, connection:
        connection.execute(f"{change} WHERE number = 0")
    with pytest.raises(EvidiaError, match="B-1 is damaged or was altered"):
        signed.signatures.of(1)


@pytest.mark.skipif(not hasattr(time, "tzset"), reason="the time zone cannot be set")
def test_the_time_stays_in_the_zone_where_it_was_signed(signed, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv("TZ", "IST-5:30")
        time.tzset()
        signed.signatures.add(1, 1, "Dr Rao", "More.", b"")
    time.tzset()
    assert signed.signatures.of(1)[1].when.tzname() == "UTC+05:30"


def test_a_signature_of_format_1_still_holds(tmp_path):
    with closing(sqlite3.connect(tmp_path / "project.sqlite")) as connection:
        connection.executescript(Path(__file__).with_name("format_1.sql").read_text(encoding="utf-8"))
    with Project.open(tmp_path, read_only=True) as project:
        (signature,) = project.signatures.of(1)
    assert (signature.when.isoformat(), signature.content) == (
        "2026-12-26T02:58:07.162000+08:00",
        b"\0frozen",
    )
