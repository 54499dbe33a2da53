import numpy as np
import pytest

from engine.errors import EvidiaError
from engine.jobs import Job
from engine.nuclei.table import TYPES, centres
from engine.project.entries import Kind
from engine.workflows.core.retraining import Target
from engine.workflows.nuclei import analysis, corrections, runs
from engine.workflows.nuclei.count import NOT_A_NUCLEUS
from engine.workflows.nuclei.table import add_records_table
from engine.workflows.retraining import candidates
from engine.workflows.retraining.jobs import retrain
from engine.workflows.review.giving import give
from engine.workflows.review.items import Items
from engine.workflows.review.rounds import start_round


def other_type(count, row):
    return TYPES[(count.nuclei["type"][row] + 1) % 3]


def outlined_in_a_gap(project, count):
    gap = centres(count.nuclei)[np.hypot(*(centres(count.nuclei) - (200, 150)).T).argsort()[0]] + 16
    return analysis.outline_at(Job(), runs.request_of(project, count), [gap])


def test_corrections_count_and_survive_another_pixel_size(project, counted):
    count = counted(positive_share=0.5)
    negative = int(np.flatnonzero(count.grades == 0)[5])
    retyped, deleted = np.flatnonzero(count.grades > 0)[:2]
    new, before = outlined_in_a_gap(project, count), count.result().score
    corrections.correct(project, count, "Ana", [deleted], NOT_A_NUCLEUS)
    corrections.correct(project, count, "Ana", [retyped], label := other_type(count, retyped))
    corrections.correct(project, count, "Ana", [negative], positive=True)
    corrections.add(project, count, "Ana", new, "stromal")
    now = runs.with_corrections(project, count)
    assert now.result().score.total == before.total and now.corrected.sum() == 4
    assert now.result().score.positive == before.positive + (now.grades[-1] > 0)
    with pytest.raises(EvidiaError, match="there already"):
        corrections.add(project, now, "Ana", new)

    project.images.set_mpp([count.entry.id], 0.55)
    entry = project.images.get(count.entry.id)
    list(runs.analyse_project(Job(), project, [entry]))
    later = runs.read_count(project, entry)
    assert later.run.id != count.run.id and later.stale is None

    def row_at(row):
        return np.hypot(*(centres(later.nuclei) - centres(now.nuclei)[row]).T).argmin()

    assert len(later.nuclei) == len(later.model_types) + 1  # Only the added one is not the model's.
    assert not later.kept[row_at(deleted)] and later.grades[row_at(negative)] == 1
    assert [TYPES[later.nuclei["type"][row_at(row)]] for row in (retyped, -1)] == [label, "stromal"]
    assert later.nuclei["area_um2"][-1] == pytest.approx(new["area_um2"][0] * 1.1**2)


def test_undo_and_redo_go_through_each_step_also_over_another_reviewers(project, counted):
    count, states, steps = counted(), [], []

    def state():
        now = runs.with_corrections(project, count)
        return now.kept.tolist(), now.nuclei["type"].tolist()

    new = outlined_in_a_gap(project, count)
    for step in (
        lambda now: corrections.correct(project, now, "Ana", [0], other_type(now, 0)),
        lambda now: corrections.correct(project, now, "Ana", [0, 1], NOT_A_NUCLEUS),
        lambda now: corrections.add(project, now, "Ana", new),
        lambda now: corrections.correct(project, now, "Ben", [0, len(count.nuclei)], other_type(now, -1)),
    ):
        states.append(state())
        steps.append(step(runs.with_corrections(project, count)))
        assert state() != states[-1]
    states.append(state())
    undone = []
    for step, expected in zip(steps[::-1], states[-2::-1], strict=True):
        undone.append(corrections.undo(project, step))
        assert state() == expected
    for step, expected in zip(undone[::-1], states[1:], strict=True):
        corrections.undo(project, step)
        assert state() == expected
    assert "Delete 2 nuclei" in [each.description for each in project.history.entries(count.entry.id)]


def test_one_nucleus_can_be_split_in_two(project, counted):
    count = counted()
    corrections.correct(project, count, "Ana", [20], NOT_A_NUCLEUS)
    halves = count.nuclei[[20, 20]]
    halves["x"] += (-4, 4)
    halves["radii"] /= 2
    corrections.add(project, runs.with_corrections(project, count), "Ana", halves)
    assert runs.with_corrections(project, count).result().nuclei == count.result().nuclei + 1


def test_a_round_of_review_corrects_the_count_and_a_difference_is_said(project, counted):
    count = counted()
    slots = start_round(Job(), project, "Ana", Kind.NUCLEI, size=5, seed=0).slots
    item = Items(project).of(slots[0].anchor)
    assert item.said.label in TYPES and corrections.outline_of(item).shape == (32, 2)
    give(project, item, "Ana", "n")
    assert runs.read_count(project, count.entry).result().nuclei == count.result().nuclei - 1
    give(project, item, "Ben", "stromal")
    result = runs.read_count(project, count.entry).result()
    assert result.nuclei == count.result().nuclei and "Reviewers differ on 1 nucleus" in result.notes[0]
    assert project.verdicts.all(Kind.TISSUE) == []


def test_corrections_retrain_the_types_for_a_new_patient(project, counted):
    """In this laboratory small nuclei are stromal, and large ones lymphocytes: no starter says so."""
    kinds = [(3.0, "stromal"), (5.5, "lymphocyte")] * 3
    counts = [
        counted(f"{n}.png", f"P{n}", radius_um=radius, seed=n, width=260, height=200)
        for n, (radius, _) in enumerate(kinds)
    ]
    for count, (_, label) in zip(counts[:4], kinds, strict=False):
        corrections.correct(project, count, "Ana", range(len(count.nuclei)), label)
    target = Target(Kind.NUCLEI)
    comparison = candidates.keep(project, retrain(Job(), project.folder, target)).comparison
    assert comparison.candidate.accuracy.value > 0.9 > 0.5 > comparison.active.accuracy.value
    candidates.promote(project, target)
    lines = runs.analyse_project(Job(), project, [count.entry for count in counts[4:]])
    for line, count, (_, label) in zip(lines, counts[4:], kinds, strict=False):
        assert line.row["counts"][label] > 0.9 * len(count.nuclei) > 2 * count.result().counts[label]


def test_a_purge_takes_the_count_and_its_corrections(project, counted, command):
    count = counted(patient="P1")
    corrections.correct(project, count, "Ana", [0], NOT_A_NUCLEUS)
    folder = project.folder
    assert b"haematoxylin" in b"".join(file.read_bytes() for file in folder.glob("project.sqlite*"))
    project.close()
    assert command("project", "purge", folder, "--case", "S-section.png", "--yes")[0] == 0
    left = b"".join(file.read_bytes() for file in folder.glob("project.sqlite*"))
    assert b"haematoxylin" not in left and NOT_A_NUCLEUS.encode() not in left


def test_a_few_deletions_do_not_teach_the_model_to_delete_nuclei_like_them(project, counted):
    counts = [counted(f"{n}.png", f"P{n}", seed=n, width=260, height=200) for n in range(3)]
    for count in counts[:2]:
        corrections.correct(project, count, "Ana", [3, 12, 21, 30, 39], NOT_A_NUCLEUS)
    target = Target(Kind.NUCLEI)
    candidates.keep(project, retrain(Job(), project.folder, target))
    candidates.promote(project, target)
    (line,) = runs.analyse_project(Job(), project, [counts[2].entry])
    assert line.row["nuclei"] > 0.9 * len(counts[2].nuclei)
    assert "different models" in add_records_table(Job(), project)[1][0]
