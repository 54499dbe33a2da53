def test_choices_are_kept_apart_by_owner_and_undone_step_by_step(project, image):
    choices = project.choices
    choices.put(None, {"edit a": "the project's"}, "Project")
    choices.put(image.id, {"edit a": 1, "edit%": [2], "role": "id"}, "First")
    choices.put(image.id, {"edit a": 3, "role": None, "new": False}, "Second")
    assert choices.all(image.id) == {"edit%": [2], "edit a": 3, "new": False}
    assert choices.all(image.id, "edit%") == {"edit%": [2]}
    assert choices.undo(image.id) == "Second"
    assert choices.all(image.id) == {"edit a": 1, "edit%": [2], "role": "id"}
    assert (choices.undo(image.id), choices.undo(image.id)) == ("First", None)
    assert (choices.all(image.id), choices.get(None, "edit a")) == ({}, "the project's")
    assert project.history.entries(image.id)[0].description == "Undo: First"


def test_undoing_an_annotation_leaves_choices_alone(project, image):
    project.choices.put(image.id, {"role": "id"}, "Set a role")
    assert project.annotations.undo(image.id) is None
    assert project.choices.get(image.id, "role") == "id"


def test_undo_can_keep_to_one_sort_of_choice(project):
    project.choices.put(None, {"patient 1": "A"}, "Type a patient")
    project.choices.put(None, {"tissue model": "ab"}, "Use a model")
    assert project.choices.undo(None, "patient ") == "Type a patient"
    assert project.choices.all(None) == {"tissue model": "ab"}
