import json
import os
from pathlib import Path

import pytest
from PIL import Image

from cli.app import run
from engine.project.project import Project

SQUARE = {"type": "Polygon", "coordinates": [[[0, 0], [10, 0], [10, 10], [0, 10], [0, 0]]]}


@pytest.fixture
def evidia(tmp_path, monkeypatch, capsys):
    """Runs a command on a project beside scans/a.png and scans/b.png; gives its rows, or its error lines."""
    monkeypatch.chdir(tmp_path)
    Path("scans").mkdir()
    for name, colour in (("a", "pink"), ("b", "purple")):
        Image.new("RGB", (40, 30), colour).save(f"scans/{name}.png")
    Path("one.geojson").write_text(json.dumps({"type": "Feature", "geometry": SQUARE}))

    def command(name, *arguments, folder="study", fails=False):
        code = run(["project", name, folder, *arguments, "--json"])
        out, err = capsys.readouterr()
        assert code == fails, err
        rows = [json.loads(line) for line in out.splitlines()]
        return (rows, err.splitlines()) if fails else rows

    command("create")
    return command


def column(rows, name):
    return [row[name] for row in rows]


def test_add_does_the_rest_of_a_batch(evidia):
    Path("scans/0.png").write_text("not a picture")
    rows, errors = evidia("add", "scans", "gone.png", "--mpp", "0.5", "--kind", "cells", fails=True)
    assert column(rows, "status") == ["error", "ok", "ok", "error"]
    assert len(errors) == 2 and "0.png" in errors[0] and "gone.png" in errors[1]
    assert [(row["name"], row["kind"], row["mpp"]) for row in evidia("list")] == [
        ("a.png", "cells", 0.5),
        ("b.png", "cells", 0.5),
    ]


def test_cases_labels_profiles_and_search(evidia):
    evidia("profile", "Zeiss 40x", "--mpp", "0.25")
    evidia("add", "scans/a.png", "--case", "B-1", "--label", "Benign", "--profile", "Zeiss 40x")
    evidia("add", "scans")
    evidia("case", "b-1", "--patient", "Müller", "--collected", "2024-02-29")
    (case,) = evidia("case")
    given = {name: value for name, value in case.items() if value}
    assert given == {"accession": "B-1", "patient": "Müller", "collected": "2024-02-29"}
    (a,) = evidia("list", "--search", "MÜLLER png")
    assert (a["name"], a["case"], a["label"], a["mpp"]) == ("a.png", "B-1", "benign", 0.25)
    assert column(evidia("list", "--label", ""), "name") == ["b.png"]
    (a,), errors = evidia("set", "a", "c", "--case", "", "--label", "", "--mpp", "0", fails=True)
    assert (a["case"], a["label"], a["mpp"], len(errors)) == (None, None, None, 1)
    evidia("case", "B-1", "--remove")
    evidia("profile", "Zeiss 40x", "--remove")
    assert evidia("case") == evidia("profile") == []


def test_import_export_history_and_undo(evidia):
    evidia("add", "scans")
    assert [evidia("import", "one.geojson", "--image", "A")[0]["imported"] for _ in range(2)] == [1, 0]
    evidia("export", "out/a.geojson", "--image", "a.png")
    assert json.loads(Path("out/a.geojson").read_text())["features"][0]["geometry"] == SQUARE
    evidia("remove", "a")
    evidia("add", "scans")
    assert column(evidia("list"), "annotations") == [1, 0]
    assert evidia("undo", "--image", "a")[0]["undone"] == "Import 1 annotation from one.geojson"
    assert "no change" in evidia("undo", "--image", "a", fails=True)[1][0]
    assert column(evidia("list"), "annotations") == [0, 0]
    changes = column(evidia("history", "--image", "a"), "change")
    assert [change.split()[0] for change in changes] == ["Add", "Import", "Remove", "Add", "Undo:"]


def test_check_and_relink(evidia):
    evidia("add", "scans")
    Path("scans/a.png").rename("moved.png")
    Image.new("RGB", (50, 30)).save("scans/b.png")
    (row,), _ = evidia("check", fails=True)
    assert (row["ok"], len(row["problems"])) == (False, 2)
    assert column(evidia("list"), "file") == ["missing", "replaced"]
    rows, errors = evidia("relink", ".", fails=True)
    assert column(rows, "name") == ["a.png"] and "b.png was not found" in errors[-1]
    assert evidia("relink", "scans/b.png", "--accept")[0]["width"] == 50
    assert evidia("check")[0]["ok"]


def test_while_the_window_is_open_readers_work_and_writers_are_told(evidia):
    evidia("add", "scans")
    with Project.open(Path("study")):
        assert "open in another" in evidia("remove", "a", fails=True)[1][0]
        evidia("export", "a.csv", "--image", "a")
        copies = column(evidia("backup") + evidia("backup", "--out", "copy"), "backup")
        for folder in ("study", *copies):
            assert evidia("check", folder=folder)[0]["ok"]
            assert len(evidia("list", folder=folder)) == 2


_MISSING = "" if os.name == "nt" else "No such file"  # Windows has its own words.


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["create"], "already a project"),
        (["add", "scans", "--mpp", "352"], "pixel size"),
        (["add", "scans", "--profile", "x"], "no microscope profile x"),
        (["set", "a"], "Say what to set"),
        (["import", "gone.xml", "--image", "a"], f"gone.xml: {_MISSING}"),
        (["import", "scans/a.png", "--image", "a"], "a.png: it is not UTF-8"),
        (["import", "one.geojson", "--image", "z"], "It has a.png, b.png"),
        (["export", "scans/b.png", "--image", "a"], "own files"),
        (["relink", "scans/a.png", "--accept"], "has not replaced"),
        (["profile", "x"], "--mpp or --remove"),
        (["case", "x", "--remove"], "no case x"),
    ],
)
def test_a_bad_input_is_one_line(evidia, arguments, cause):
    evidia("add", "scans")
    rows, (line,) = evidia(*arguments, fails=True)
    assert rows == [] and cause in line


def test_files_go_to_the_engine_that_can_read_them(evidia):
    Path("scans/lab.CSV").write_text("a,b\n1,2\n")
    added = evidia("add", "scans", "scans/lab.CSV", "--kind", "cells")
    assert [row["kind"] for row in added] == ["cells", "cells", "records"]
    with Project.open(Path("study")) as project:
        project.runs.start(project.images.find("a").id, "key", "ab", {}, 1)
    assert evidia("set", "a", "--kind", "tissue")[0]["kind"] == "tissue"
    assert evidia("results", "--kind", "tissue") == []  # The other engine's run would not be readable.
    assert "cannot become tissue" in evidia("set", "lab", "--kind", "tissue", fails=True)[1][0]


def test_a_project_keeps_the_model_that_it_is_told_to_use(evidia):
    assert evidia("use", "tissue-texture")[0]["engine"] == "tissue"
    assert "self-contained" in evidia("history")[-1]["change"]
    assert len(list(Path("study/models").glob("*/card.json"))) == 1
