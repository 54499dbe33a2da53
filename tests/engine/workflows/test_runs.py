import shutil
from dataclasses import replace

import numpy as np
import pytest
import shapely
from PIL import Image

from engine.errors import Cancelled
from engine.jobs import Job
from engine.project.annotation import Annotation, Edit, Shape
from engine.project.project import Project
from engine.tissue import priority
from engine.tissue.library import SYNTHETIC
from engine.tissue.model import TissueModel
from engine.tissue.synthetic import draw_tile
from engine.workflows.admin.catalogue import Query, read_catalogue
from engine.workflows.tissue import runs
from engine.workflows.tissue.outline import outline_finding
from engine.workflows.tissue.training_data import load_dataset


@pytest.fixture
def project(tmp_path):
    with Project.create(tmp_path / "project") as made:
        yield made


def analyse(project, entry, job=None, **options):
    return next(runs.analyse_project(job or Job(), project, [entry], SYNTHETIC, **options)).finding


def cancelled_after(tiles):
    class Stopping(Job):
        def step(self, count=1):
            super().step(count)
            if self._done == tiles:
                raise Cancelled

    return Stopping()


def mark(project, entry, *regions):
    added = tuple(Annotation(shape, Shape.AREA, label) for shape, label in regions)
    project.annotations.apply(entry.id, Edit("Draw", added=added))


def test_a_cancelled_run_resumes_without_redoing_a_stored_tile(project, drawn, monkeypatch):
    entry, judged, judge = project.images.add(drawn / "slide.tif"), [], TissueModel.judge
    with pytest.raises(Cancelled), monkeypatch.context() as patch:
        patch.setattr(priority, "likeliest_first", lambda tiling, _: range(len(tiling.tiles)))  # Benign ones.
        analyse(project, entry, cancelled_after(2))
    assert project.runs.latest(entry.id).done == 2
    monkeypatch.setattr(TissueModel, "judge", lambda *arguments: judged.append(1) or judge(*arguments))
    (partial,) = runs.results(project)
    assert (partial.finding.label, partial.finding.status, partial.finding.complete) == (
        None,
        "review",
        False,
    )
    assert analyse(project, entry) == analyse(project, entry)
    assert len(judged) == 5 and runs.results(project)[0].finding.label == "malignant"
    assert project.check() == []


def test_a_finished_slide_is_not_read_again(project, drawn, monkeypatch):
    entry = project.images.add(drawn / "slide.tif")
    first = analyse(project, entry)
    monkeypatch.setattr("engine.workflows.core.worker_pool.open_specimen", None)
    assert analyse(project, entry) == first


def test_a_result_goes_out_of_date_with_its_scale_or_its_file(project, drawn, tmp_path):
    path = shutil.copy(drawn / "malignant.png", tmp_path)
    entry = project.images.add(path)
    assert analyse(project, entry).status == "ok"
    project.images.set_mpp([entry.id], 0.4)
    assert "pixel size has changed" in runs.results(project)[0].finding.notes[0]
    project.images.set_mpp([entry.id], None)
    assert runs.results(project)[0].finding.status == "ok"
    shutil.copy(drawn / "benign.png", path)
    assert runs.results(project)[0].finding.status == "review"
    assert "is replaced" in analyse(project, entry).notes[0]


def test_a_benign_region_does_not_hide_a_malignant_slide(project, drawn):
    entry = project.images.add(drawn / "slide.tif")
    mark(project, entry, (shapely.box(0, 0, 700, 920), "Stroma"))
    analyse(project, entry)
    region = analyse(project, entry, within="stroma")
    assert (region.label, region.tiles) == ("benign", 2) and region.unanalysed_area > 4 * 700 * 460
    assert runs.results(project)[0].finding.label == read_catalogue(project)[0].finding.label == "malignant"


def test_a_benign_region_hides_neither_an_unfinished_run_nor_another_region(project, drawn, tmp_path):
    slide = project.images.add(drawn / "slide.tif")
    mark(project, slide, (shapely.box(0, 0, 700, 920), "Stroma"), (shapely.box(700, 460, 1400, 920), "Focus"))
    with pytest.raises(Cancelled):
        analyse(project, slide, cancelled_after(5))
    analyse(project, slide, within="stroma")
    found = runs.results(project)[0].finding
    assert (found.label, found.complete) == ("malignant", False)
    project.runs.remove(project.runs.for_image(slide.id)[-1].id)
    analyse(project, slide, within="focus")
    analyse(project, slide, within="stroma")
    found = runs.results(project)[0].finding
    assert (found.label, found.tiles) == ("malignant", 1)


def test_outlines_lie_on_the_lesion(project, drawn):
    slide, tile = project.images.add(drawn / "slide.tif"), project.images.add(drawn / "malignant.png")
    for entry in (slide, tile):
        analyse(project, entry)
    assert outline_finding(project, project.runs.latest(slide.id)).geometry.equals(
        shapely.box(700, 460, 2100, 920)
    )
    made = outline_finding(project, project.runs.latest(tile.id))
    ys, xs = draw_tile(6001, True).lesion.nonzero()
    hits = shapely.contains_xy(made.geometry, xs, ys).sum()
    assert made.geometry.is_valid and made.label == "malignant" and made.origin.startswith("model")
    assert hits / made.geometry.area > 0.6 and hits / len(xs) > 0.5


def test_a_slides_outline_leaves_out_the_glass(project, tmp_path):
    pixels = np.tile(draw_tile(6001, True).pixels, (1, 4, 1))
    pixels[:200] = 255
    Image.fromarray(pixels).save(tmp_path / "edge.png")
    entry = project.images.add(tmp_path / "edge.png")
    project.images.set_mpp([entry.id], 0.8)
    assert analyse(project, project.images.get(entry.id)).tiles == 4
    made = outline_finding(project, project.runs.latest(entry.id)).geometry
    assert made.is_valid and made.bounds[1] > 150 and made.area > 0.7 * 2800 * 260


def test_only_what_people_marked_is_training_data(project, drawn):
    case = project.cases.add("S1", patient="P7")
    slide = project.images.add(drawn / "slide.tif", case_id=case.id)
    labelled = project.images.add(drawn / "benign.png")
    project.images.add(drawn / "malignant.png")
    project.images.set_label([labelled.id, slide.id], "benign")
    regions = [(shapely.box(0, 0, 100, 100), "benign"), (shapely.box(50, 0, 200, 100), "malignant")]
    mark(
        project,
        slide,
        *regions,
        (shapely.box(300, 0, 400, 100), None),
        (shapely.box(150, 0, 250, 100), "Ignore*"),
    )
    found = [
        (i.path.name, i.label, i.patient, i.region and i.region.bounds)
        for i in load_dataset(project.folder).items
    ]
    assert found == [
        ("slide.tif", "benign", "P7", (0, 0, 50, 100)),
        ("slide.tif", "malignant", "P7", (100, 0, 150, 100)),
        ("benign.png", "benign", None, None),
    ]


def test_the_catalogue_is_searched_filtered_and_sorted(project, drawn):
    case = project.cases.add("S-12", patient="Zoë", site="breast")
    benign = project.images.add(drawn / "benign.png", case_id=case.id)
    project.images.add(drawn / "slide.tif")
    malignant = project.images.add(drawn / "malignant.png")
    project.images.set_label([benign.id], "benign")
    for entry in (benign, malignant):
        analyse(project, entry)
    listings = read_catalogue(project)

    def names(**asked):
        return [one.entry.path.stem for one in replace(Query(), **asked).select(listings)]

    assert names(words="ZOË breast") == names(label="benign") == names(case=case.id) == ["benign"]
    assert names(status="not analysed") == ["slide"]
    assert names(finding="malignant", case=0, label="") == ["malignant"]
    assert names(order="Most suspicious") == ["malignant", "benign", "slide"]
    assert names(order="Status")[0] == "slide"


def test_a_class_that_lies_wholly_under_another_is_named(project, drawn, command, tmp_path):
    slide = project.images.add(drawn / "slide.tif")
    mark(project, slide, (shapely.box(0, 0, 900, 900), "Stroma"), (shapely.box(0, 0, 700, 460), "Tumor"))
    code, _, err = command("tissue", "train", project.folder, "--out", tmp_path / "model")
    assert code == 1 and "“Tumor” is left out, as all of it lies under another class" in err
