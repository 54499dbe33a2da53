import hashlib
import shutil

import pytest

from engine.errors import EvidiaError
from engine.imaging.fingerprint import WHOLE_FILE_BYTES, fingerprint


def test_a_small_file_is_hashed_whole(tmp_path):
    (tmp_path / "a.png").write_bytes(b"pixels")
    assert fingerprint(tmp_path / "a.png") == hashlib.sha256(b"pixels").hexdigest()


def test_a_large_file_is_told_by_its_size_its_ends_and_its_middle(tmp_path):
    size = WHOLE_FILE_BYTES + 1

    def of(name, length=size, offset=0, data=b""):
        with (tmp_path / name).open("wb") as file:
            file.truncate(length)
            file.seek(offset)
            file.write(data)
        return fingerprint(tmp_path / name)

    assert of("a.svs") == of("b.svs")
    changes = [(size, 0, b""), (size + 1, 0, b""), (size, 0, b"x"), (size, size - 1, b"x")]
    changes.append((size, size // 2, b"x" * (size // 200)))
    assert len({of("a.svs", *change) for change in changes}) == len(changes)


def test_an_mrxs_slide_is_told_by_its_data_under_any_name(tmp_path):
    def of(name, data):
        (tmp_path / name).mkdir()
        (tmp_path / name / "Data0000.dat").write_bytes(data)
        (tmp_path / name / "._Data0000.dat").write_text(name)
        (tmp_path / f"{name}.mrxs").write_bytes(b"preview")
        return fingerprint(tmp_path / f"{name}.mrxs")

    assert of("a", b"one") == of("b", b"one") != of("c", b"two")


def test_any_file_of_a_dicom_series_gives_the_same(shared_data, tmp_path):
    for name in ("boxes_0.dcm", "boxes_1.dcm"):
        shutil.copy(shared_data / "slides" / name, tmp_path / f"copy of {name}")
    assert fingerprint(shared_data / "slides" / "boxes_0.dcm") == fingerprint(
        tmp_path / "copy of boxes_1.dcm"
    )


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(EvidiaError, match=r"gone\.png"):
        fingerprint(tmp_path / "gone.png")
