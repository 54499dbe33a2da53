from dataclasses import replace

import pytest

from engine.box import Box
from engine.errors import EvidiaError
from engine.project.anchor import Anchor
from engine.project.entries import Kind
from engine.project.project import Project
from engine.project.verdict import ExpertVerdict, ModelAnswer

SAID = ModelAnswer("benign", "ok", {"benign": 0.8, "malignant": 0.2}, "Starter", "ab12", 3, "benign")


@pytest.fixture
def verdict(image):
    anchor = Anchor.of_tile(image.id, Box(0, 0, 32, 32))
    return ExpertVerdict(anchor, "Dr. Öz", "malignant", "粘液", said=SAID, blind=True, chance=0.25)


def test_a_verdict_comes_back_whole(project, verdict):
    verdict = replace(verdict, findings={"N/C": "nc_l"}, nucleus=((0.5, 0.0), (4.0, 0.0), (0.0, 3.0)))
    (stored,) = project.verdicts.give([verdict])
    with Project.open(project.folder, read_only=True) as again:
        assert (
            again.verdicts.all()
            == [stored]
            == [replace(verdict, id=1, when=stored.when, blind_label="malignant")]
        )
        assert again.history.entries()[0].author == "Dr. Öz"


def test_amending_ends_the_old_one_and_keeps_how_the_item_was_chosen(project, verdict):
    later = replace(verdict, reviewer=" dr  öZ", blind=False, chance=None, said=replace(SAID, version=4))
    for each in (verdict, replace(later, note="second look"), replace(later, label="benign")):
        project.verdicts.give([each])
    found = [(v.ended, v.blind, v.said.version, v.chance) for v in project.verdicts.all(ended=True)]
    assert found == [(True, True, 3, 0.25), (True, True, 3, 0.25), (False, False, 4, 0.25)]
    assert project.reviewers.all() == ["Dr. Öz"]
    project.verdicts.withdraw([3])
    assert project.verdicts.all() == []
    with pytest.raises(EvidiaError, match="no verdict 3"):
        project.verdicts.withdraw([3])


def test_a_step_is_stored_whole_or_not_at_all(project, verdict):
    with pytest.raises(EvidiaError, match="limit is"):
        project.verdicts.give([verdict, replace(verdict, reviewer="B", note="x" * 30_000)])
    assert project.verdicts.all(ended=True) == project.reviewers.all() == []


def test_only_somebody_elses_verdict_answers_a_flag(project, verdict):
    project.flags.put(verdict.anchor, "Dr. Öz", "crowded")
    project.verdicts.give([verdict])
    assert [flag.note for flag in project.flags.all()] == ["crowded"]
    project.verdicts.give([replace(verdict, reviewer="B")])
    assert project.flags.all() == []


def test_verdicts_leave_and_return_with_their_image(project, image, verdict):
    project.verdicts.give([verdict])
    project.images.set_kind([image.id], Kind.CELLS)
    assert project.verdicts.all() == []
    project.images.remove([image.id])
    project.images.add(image.path, Kind.TISSUE)
    assert len(project.verdicts.all()) == 1
