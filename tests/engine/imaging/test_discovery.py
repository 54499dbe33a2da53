from engine.imaging.reader import find_images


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
