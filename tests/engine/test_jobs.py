import pytest

from engine.errors import Cancelled, EvidiaError, explain
from engine.files import replacing
from engine.jobs import Job, Progress


def test_time_left_follows_the_pace(monkeypatch):
    clock, seen = iter([0.0, 2.0, 4.0, 6.0]), []
    monkeypatch.setattr("engine.jobs.time.monotonic", lambda: next(clock))
    assert list(Job(seen.append).each("Work", "abc")) == ["a", "b", "c"]
    assert seen == [Progress("Work", done, 3, left) for done, left in enumerate([None, 4, 2, 0])]


def test_a_cancel_stops_between_items():
    done = []
    with pytest.raises(Cancelled):
        for item in Job(is_cancelled=lambda: len(done) == 2).silent().each("Work", range(9)):
            done.append(item)
    assert done == [0, 1]


def test_errors_are_one_sentence_and_surprises_are_logged(caplog):
    assert explain(EvidiaError("a.png: cut\nshort.")) == "a.png: cut short."
    assert explain(PermissionError(13, "Permission denied", "a.png")) == "a.png: Permission denied."
    assert not caplog.records
    assert "KeyError" in explain(KeyError("x")) and caplog.records[0].exc_info


def test_a_failed_write_leaves_the_old_file(tmp_path):
    (tmp_path / "a").write_text("old")
    with pytest.raises(OSError, match=r"[/\\]a'"), replacing(tmp_path / "a") as draft:
        draft.write_text("half")
        raise OSError(28, "No space left on device")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]
