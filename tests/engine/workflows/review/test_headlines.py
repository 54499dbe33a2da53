"""In a list, the experts' verdicts on tissue stand over the model's."""

import pytest

from engine.box import Box
from engine.project.anchor import Anchor
from engine.project.project import Project
from engine.project.verdict import ExpertVerdict
from engine.status import Status
from engine.workflows.core.service import Headline
from engine.workflows.tissue.service import with_experts
from tests.made_case import add_tissue

WHOLE, TILE = Box(0, 0, 200, 100), Box(0, 0, 100, 100)
BENIGN, INVASIVE = (
    Headline(Status.OK, label, label, share, share > 0.5)
    for label, share in (("benign", 0.1), ("invasive", 0.9))
)


@pytest.mark.parametrize(
    ("model", "box", "labels", "listed"),
    [
        (BENIGN, WHOLE, [], ("benign", "benign", 0.1, Status.OK)),
        (BENIGN, WHOLE, ["invasive"], ("invasive", "expert: invasive", 1, Status.OK)),
        (INVASIVE, WHOLE, ["benign"], ("benign", "expert: benign", 0, Status.OK)),
        (BENIGN, TILE, ["invasive"], ("invasive", "expert: 1 invasive tile", 1, Status.OK)),
        (INVASIVE, TILE, ["benign"], ("invasive", "invasive", 0.9, Status.OK)),
        (INVASIVE, WHOLE, ["benign", "normal"], (None, "reviewers differ", 0, Status.REVIEW)),
        (BENIGN, WHOLE, ["in situ", "invasive"], (None, "reviewers differ", 1, Status.REVIEW)),
        (BENIGN, TILE, ["in situ", "invasive"], ("benign", "benign", 1, Status.REVIEW)),
    ],
)
def test_what_the_experts_say_is_listed(tmp_path, model, box, labels, listed):
    with Project.create(tmp_path / "project") as project:
        entry = add_tissue(project, "image.png")
        anchor = Anchor.of_tile(entry.id, box)
        project.verdicts.give(
            [ExpertVerdict(anchor, f"Reviewer {n}", label) for n, label in enumerate(labels)]
        )
        found = with_experts(project, entry, model, "invasive")
    assert (found.label, found.text, found.suspicion, found.status) == listed
