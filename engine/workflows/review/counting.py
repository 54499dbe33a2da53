"""The verdicts of a project that count. Whatever learns from experts, or reports them, starts here."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress

from engine.errors import EvidiaError
from engine.learning.model_folder import open_model
from engine.project.anchor import Anchor
from engine.project.entries import Kind
from engine.project.project import Project
from engine.project.verdict import ExpertVerdict
from engine.review.consensus import Difference, Judgement, conclude
from engine.workflows.core.review import ItemState, Review
from engine.workflows.core.service import service_of


def counted(project: Project, kind: Kind, image_id: int | None = None) -> list[Judgement]:
    """A judgement for each item on which the experts agree."""
    return service_of(kind).review.counted(project, kind, image_id)


def differences(project: Project, kind: Kind | None = None) -> list[Difference]:
    """The items that wait to be settled. Until then none of their verdicts counts."""
    given = project.verdicts.all(kind)
    gone = {number for review, own in _by_engine(given) for number in review.gone(project, own)}
    return conclude([each for each in given if each.id not in gone]).differences


def states_of(project: Project, verdicts: Sequence[ExpertVerdict]) -> dict[int, ItemState]:
    """What has become of each verdict's item, by the verdict's id, where items can change."""
    found: dict[int, ItemState] = {}
    for review, own in _by_engine(verdicts):
        found |= review.states(project, own)
    return found


def learned_from(project: Project, verdicts: Iterable[ExpertVerdict]) -> set[Anchor]:
    """The items that the model which answered had learned from. Those are no measure of its accuracy."""
    anchors: dict[str, dict[int, list[Anchor]]] = {}
    for each in verdicts:
        if each.said:
            by_image = anchors.setdefault(each.said.model_id, {})
            by_image.setdefault(each.anchor.image_id, []).append(each.anchor)
    found: set[Anchor] = set()
    for model_id, by_image in anchors.items():
        with suppress(EvidiaError, OSError):  # The project has lost its copy of the model, or a table.
            model = open_model(project.models.folder(model_id))
            for image_id, theirs in by_image.items():
                entry = project.images.get(image_id).for_engine(theirs[0].kind)
                found.update(service_of(entry.kind).review.learned(project, entry, model, theirs))
    return found


def _by_engine(verdicts: Sequence[ExpertVerdict]) -> Iterator[tuple[Review, list[ExpertVerdict]]]:
    for kind in Kind:
        if own := [each for each in verdicts if each.anchor.kind is kind]:
            yield service_of(kind).review, own
