from pathlib import Path

import pytest
from PIL import Image

from engine.errors import EvidiaError
from engine.imaging.discovery import left_out
from engine.imaging.reader import find_images, open_image


def found_among(folder, names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).touch()
    return [path.relative_to(folder).as_posix() for path in find_images([folder])]


def test_folders_are_searched_to_any_depth_in_natural_order(tmp_path):
    names = ["1.bmp", "a2.PNG", "A10.jpg", "case9/x/é.SVS", "case10/1.tif"]
    assert found_among(tmp_path, names[::-1]) == names


def test_what_is_hidden_or_no_image_is_skipped(tmp_path):
    assert found_among(tmp_path, ["a.png", "._a.png", ".cache/b.png", "notes.txt", "Thumbs.db"]) == ["a.png"]


def test_the_data_folder_of_an_mrxs_slide_is_not_searched(tmp_path):
    assert found_among(tmp_path, ["a.1.mrxs", "a.1/preview.jpg", "b/1.jpg"]) == ["a.1.mrxs", "b/1.jpg"]


def test_unreadable_dicom_files_are_each_listed(tmp_path):
    assert found_among(tmp_path, ["a.dcm", "b.dcm"]) == ["a.dcm", "b.dcm"]


def test_files_and_empty_folders_are_passed_on_in_order_and_once(tmp_path):
    (tmp_path / "notes.txt").touch()
    paths = [tmp_path / "notes.txt", tmp_path / "missing.png", tmp_path]
    assert find_images(paths + paths) == paths


def test_a_dicom_series_is_one_image(shared_data):
    names = [path.name for path in find_images([shared_data / "slides"]) if path.suffix == ".dcm"]
    assert names == ["boxes_0.dcm", "small_dicom.dcm"]


def test_images_are_found_by_any_usual_extension_or_by_their_content(tmp_path):
    Image.new("RGB", (4, 4)).save(tmp_path / "IMG0001", "JPEG")
    (tmp_path / "bmi.csv").write_text("BMI,age,diagnosis\n21,40,benign\n")
    names = ["a.jfif", "b.webp", "c.jp2", "d.qptiff", "e.bif", "f.czi", "g.gif", "h.btf"]
    assert found_among(tmp_path, names) == [*names, "IMG0001"]


def test_all_that_is_not_taken_from_a_folder_is_named(tmp_path, link):
    found_among(tmp_path, ["a.png", "._a.png", "Thumbs.db", ".b.png", "x/notes.txt", ".old/c.png"])
    link(tmp_path / "more", tmp_path / "x")
    assert left_out([tmp_path, tmp_path / "a.png"]) == [
        f"{tmp_path}: left out as hidden: .b.png, .old.",
        f"{tmp_path}: left out as links to folders: more.",
        f"{tmp_path}: left out as not images: {Path('x/notes.txt')}.",
    ]


@pytest.mark.parametrize(
    ("name", "start", "advice"),
    [
        ("a.vsi", b"II*\0", "Olympus VSI slide.*OME-TIFF"),
        ("a.isyntax", b"<DataObject", "iSyntax.*as TIFF"),
        ("a.HEIC", b"\0\0\0\x18ftypheic", "HEIF.*JPEG"),
        ("a.jpg", b"\0\0\0\x18ftypheic", "HEIF.*JPEG"),
        ("a.nef", b"MM\0*", "raw file.*JPEG"),
        ("a.ome.zarr/0/0", b"x", "OME-Zarr.*OME-TIFF"),
    ],
)
def test_an_image_that_is_not_read_is_found_and_says_how_to_convert_it(name, start, advice, tmp_path):
    found_among(tmp_path, [name])
    (tmp_path / name).write_bytes(start)
    (found,) = find_images([tmp_path])
    with pytest.raises(EvidiaError, match=f"{found.name}: this is .*{advice}"):
        open_image(found)
