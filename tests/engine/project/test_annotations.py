import math
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from shapely import LineString, MultiPoint, box

from engine.errors import EvidiaError
from engine.project.annotation import Annotation, AnnotationClass, Edit, Measurement, Shape, measure

RING = box(0, 0, 10, 10).difference(box(4, 4, 6, 6))


def square(x, **fields):
    return Annotation(box(x, 0, x + 1, 1), Shape.RECTANGLE, **fields)


def test_every_field_is_kept_and_history_says_who_and_when(project, image):
    full = Annotation(RING, Shape.AREA, "肿瘤", "é", "two\nlines", "#010203", True, "file.json")
    project.author = "Dr Ødegård"
    project.annotations.apply(image.id, Edit("Draw", added=(full,)))
    assert project.annotations.load(image.id) == [full]
    assert project.annotations.counts() == {image.id: 1}
    latest, _ = project.history.entries(image.id)
    assert (latest.author, latest.description) == ("Dr Ødegård", "Draw")
    assert abs(latest.when - datetime.now(UTC)) < timedelta(minutes=1)


def test_order_survives_a_change_and_an_undone_deletion(project, image):
    a, b, c = drawn = [square(x) for x in range(3)]
    project.annotations.apply(image.id, Edit("Draw", added=tuple(drawn)))
    change = Edit("Change", removed=(a, b), added=(replace(a, name="first"),))
    project.annotations.apply(image.id, change)
    assert project.annotations.load(image.id) == [replace(a, name="first"), c]
    project.annotations.apply(image.id, change.reversed("Undo"))
    assert project.annotations.load(image.id) == drawn


def test_repeating_an_edit_doubles_nothing_and_images_do_not_share_objects(project, picture, image):
    other = project.images.add(picture("b.bmp", seed=1))
    edit = Edit("Draw", added=(square(0),))
    for image_id in (image.id, image.id, other.id):
        project.annotations.apply(image_id, edit)
    project.annotations.apply(other.id, edit.reversed("Delete"))
    assert project.annotations.counts() == {image.id: 1}


def test_a_failed_edit_leaves_no_trace(project, image):
    edit = Edit("Draw", added=(square(0, label="new"), square(1, name="\ud800")))
    classes, history = project.classes.all(), project.history.entries()
    with pytest.raises(EvidiaError, match="not valid text"):
        project.annotations.apply(image.id, edit)
    assert project.annotations.load(image.id) == []
    assert (project.classes.all(), project.history.entries()) == (classes, history)


@settings(max_examples=25, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    st.lists(st.tuples(st.sampled_from(["add", "move", "delete", "undo"]), st.integers(0, 99)), max_size=12)
)
def test_undo_walks_back_through_every_state(project, image, steps):
    store, states = project.annotations, [[]]
    for verb, number in steps:
        now = states[-1]
        if verb == "undo" and len(states) > 1:
            store.undo(image.id)
            states.pop()
        elif verb in ("move", "delete") and now:
            at = number % len(now)
            new = [replace(now[at], geometry=box(0, 0, 1, number + 2))] if verb == "move" else []
            store.apply(image.id, Edit(verb, removed=(now[at],), added=tuple(new)))
            states.append(now[:at] + new + now[at + 1 :])
        else:
            states.append([*now, square(number)])
            store.apply(image.id, Edit("add", added=(states[-1][-1],)))
        assert store.load(image.id) == states[-1]
    for state in reversed(states[:-1]):
        assert store.undo(image.id)
        assert store.load(image.id) == state
    assert store.undo(image.id) is None


def test_classes_keep_their_order_and_new_labels_get_colours_of_their_own(project, image):
    project.annotations.apply(image.id, Edit("Draw", added=(square(0, label="z"), square(1, label="a"))))
    project.classes.put(AnnotationClass("benign", "#ABCDEF"))
    classes = project.classes.all()
    assert classes[0] == AnnotationClass("benign", "#abcdef")
    assert [each.name for each in (classes[1], *classes[-2:])] == ["malignant", "z", "a"]
    assert len({each.colour for each in classes}) == len(classes)
    with pytest.raises(EvidiaError, match="not a colour"):
        project.classes.put(AnnotationClass("x", "red"))


def test_a_renamed_class_is_followed_and_one_in_use_stays(project, image):
    draw = Edit("Draw", added=(square(0, label="benign"),))
    project.annotations.apply(image.id, draw)
    with pytest.raises(EvidiaError, match="in use"):
        project.classes.remove("benign")
    project.annotations.apply(image.id, draw.reversed("Delete"))
    project.images.set_label([image.id], "benign")
    with pytest.raises(EvidiaError, match="in use"):
        project.classes.remove("benign")
    with pytest.raises(EvidiaError, match="already a class"):
        project.classes.rename("benign", "malignant")
    project.classes.rename("benign", "normal")
    project.annotations.undo(image.id)
    assert project.annotations.load(image.id)[0].label == project.images.get(image.id).label == "normal"
    assert project.classes.all()[0].name == "normal"


def test_measures():
    assert measure(Annotation(RING, Shape.AREA), 0.5) == Measurement("µm", 2.5, 2.5, area=24, perimeter=24)
    ruler = Annotation(LineString([(0, 0), (3, 4)]), Shape.LINE)
    assert measure(ruler, None) == Measurement("px", 1.5, 2, length=math.hypot(3, 4))
    assert measure(Annotation(MultiPoint([(0, 0), (2, 2)]), Shape.POINTS), 2) == Measurement(
        "µm", 2, 2, points=2
    )
