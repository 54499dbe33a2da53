import pytest
from PIL import Image

from engine.jobs import Job
from engine.project.project import Project
from engine.workflows.nuclei import runs
from tests.made_nuclei import drawn_section


@pytest.fixture
def project(tmp_path):
    with Project.create(tmp_path / "project") as made:
        yield made


@pytest.fixture
def counted(project, tmp_path):
    """Draws a section, adds it as tissue, and counts it."""

    def count(name="section.png", patient=None, **drawing):
        Image.fromarray(drawn_section(**drawing).pixels).save(tmp_path / name)
        case = project.cases.add(f"S-{name}", patient=patient).id if patient else None
        entry = project.images.add(tmp_path / name, case_id=case, mpp=0.5)
        (line,) = runs.analyse_project(Job(), project, [entry])
        assert not line.error
        return runs.read_count(project, project.images.get(entry.id))

    return count
