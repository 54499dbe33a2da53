import pytest

from engine.errors import EvidiaError
from engine.jobs import Job
from engine.project.entries import Kind
from engine.project.project import Project
from engine.workflows.review.giving import give
from engine.workflows.review.importing import Request, import_verdicts
from engine.workflows.review.items import Items, as_kind
from engine.workflows.review.listing import export_verdicts
from tests import made_cells


def test_a_nucleus_on_a_tissue_image_comes_back_from_a_sheet_as_a_nucleus(tmp_path):
    image, sheet = made_cells.field(tmp_path / "tile.png"), tmp_path / "verdicts.csv"
    with Project.create(tmp_path / "one") as one, Project.create(tmp_path / "other") as other:
        entry, _ = (project.images.add(image, Kind.TISSUE) for project in (one, other))
        give(one, Items(one).find(as_kind(entry, Kind.NUCLEI), 100, 80, add=True), "Ada", "epithelial")
        export_verdicts(Job(), one, sheet)
        assert not import_verdicts(Job(), other, Request(sheet, add=True)).problems
        (given,) = other.verdicts.all()
        assert (given.anchor.kind, given.anchor.at, given.label) == (Kind.NUCLEI, (100, 80), "epithelial")
        with pytest.raises(EvidiaError, match="is a tissue image, which has no rows"):
            as_kind(entry, Kind.RECORDS)
