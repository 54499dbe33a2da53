"""Verdicts into and out of tables."""

import pytest

from engine.errors import EvidiaError
from engine.jobs import Job
from engine.workflows.review import listing
from engine.workflows.review.giving import give
from engine.workflows.review.importing import Request, import_verdicts
from engine.workflows.review.items import Items
from tests import made_case


def load(project, text, encoding="utf-8", **more):
    path = project.folder.parent / "verdicts.csv"
    path.write_text(text, encoding)
    return import_verdicts(Job(), project, Request(path, **{"reviewer": "A"} | more))


def held(project):
    return sorted((each.anchor.at, each.label) for each in project.verdicts.all())


@pytest.mark.parametrize(
    "text",
    [
        "image,x,y,verdict\nfield.png,101.5,99,ASC-US\nfield.png,300,100,NILM\n",
        "Our review\n\n"
        "File Name;X (px);Y (px);Diagnosis\nFIELD;101,5;99; ascus\n;;;\nfield.PNG;300;100;negative\n",
        "Image\tClassification\tCentroid X µm\tCentroid Y µm\n"
        "field.png\tASC-US\t25.2\t25\nfield.png\tNILM\t75\t25\n",
        "path,label,x,y,verdict\nC:\\pap\\field.png,SCC,100,100,Asc-Us\n./field.png,SCC,300,100,nilm\n",
    ],
)
def test_a_table_as_people_save_it(project, text):
    assert load(project, text, "utf-8-sig").problems == {}
    assert held(project) == [((100, 100), "ASC-US"), ((300, 100), "NILM")]


def test_rows_that_match_nothing_are_named_and_the_rest_is_one_step(project):
    steps = len(project.history.entries())
    done = load(
        project,
        "image,x,y,row,verdict\nfield.png,100,100,,HSIL\nfield.png,115,100,,LSIL\nfield.png,800,700,,HSIL\n"
        "other.png,1,1,,HSIL\nfield.png,300,100,,HSIL\nfield.png,301,100,,NILM\nfield.png,500,500,,\n"
        "field.png,5000,1,,NILM\nfna.csv,,,4,benign\nfna.csv,,,3,B\ntile.png,,,,tumour\ntile.png,,,,Benign\n",
    )
    causes = {2: "that of row 1", 3: "no cell was found", 4: "no image called other.png", 5: "Rows 5, 6"}
    causes |= {6: "Rows 5, 6", 8: "lies outside", 9: "no row 4", 11: "not one of benign, malignant"}
    assert list(done.problems) == list(causes)
    assert all(words in done.problems[row] for row, words in causes.items())
    assert (done.added, done.empty, len(project.history.entries())) == (3, 1, steps + 1)


def test_a_second_import_neither_doubles_nor_undoes_an_amendment(project):
    text = "image,x,y,verdict\nfield.png,100,100,HSIL\nfield.png,115,100,LSIL\nfield.png,800,700,SCC\n"
    assert load(project, text, add=True).added == 3
    give(project, Items(project).find(project.images.find("field.png"), 100, 100), "A", "NILM", note="mine")
    assert load(project, text, add=True).unchanged == 3
    assert held(project) == [((100, 100), "NILM"), ((115, 100), "LSIL"), ((800, 700), "SCC")]
    assert load(project, text.replace("HSIL", "AGC")).amended == 1
    assert project.verdicts.all()[-1].content[:2] == ("AGC", "mine")


@pytest.mark.parametrize("name", ["out.csv", "out.xlsx"])
def test_an_export_carries_verdicts_to_another_project(project, tmp_path, name):
    def contents(each):
        return [(v.anchor, v.reviewer, v.settles, v.content) for v in each.verdicts.all()]

    tile, field, table = project.images.all()
    cell, ring = Items(project).find(field, 100, 100), [(90.123456, 90), (110, 90), (100, 110)]
    give(project, cell, "A", "NILM")
    give(project, cell, "A", "LSIL", note="=1+1\nMüller", findings={"N/C": "nc_l"}, nucleus=ring)
    give(project, cell, "B", "SCC", settles=True)
    give(project, Items(project).find(tile), "B", "benign")
    give(project, Items(project).find(table, row=2), "B", "malignant")
    lines = list(listing.verdict_lines(project, project.verdicts.all(ended=True)))
    assert [line.row["standing"] for line in lines] == ["ended", "overruled", "counts", "counts", "counts"]
    listing.write_lines(project, tmp_path / name, lines, listing.VERDICT_COLUMNS)
    assert import_verdicts(Job(), project, Request(tmp_path / name)).unchanged == 4
    (tmp_path / "other").mkdir()
    with made_case.create(tmp_path / "other") as other:
        import_verdicts(Job(), other, Request(tmp_path / name))
        assert contents(other) == contents(project)
    with pytest.raises(EvidiaError, match="never altered"):
        listing.write_lines(project, table.path, lines, listing.VERDICT_COLUMNS)


@pytest.mark.parametrize(
    ("text", "more", "words"),
    [
        ("image,x,y,A\nfield.png,1,1,NILM\n", {}, "--column"),
        ("x,y,verdict\n1,1,NILM\n", {}, "--image"),
        ("image,verdict\ntile.png,benign\n", {"reviewer": None}, "--reviewer"),
        ("image,verdict,Verdict\ntile.png,benign,malignant\n", {}, "could each be the verdict"),
    ],
)
def test_a_table_that_lacks_something_says_what(project, text, more, words):
    with pytest.raises(EvidiaError, match=words):
        load(project, text, **more)
