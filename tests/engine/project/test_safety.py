"""Kills, full and read-only disks, other writers, and backups."""

import itertools
import multiprocessing
import os
import random
import shutil
import tempfile
import threading
import time
import traceback
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import pytest
from shapely import Point

from engine.errors import EvidiaError
from engine.project.annotation import Annotation, Edit, Shape
from engine.project.project import Project, ProjectInUse, ProjectReadOnly, is_project

CAN_FORK = hasattr(os, "fork")
forking = pytest.mark.skipif(not CAN_FORK, reason="it limits a forked process, which Windows cannot")

DISC = Point(0, 0).buffer(5)


def edit(number, objects=3):
    return Edit(
        str(number), added=tuple(Annotation(DISC, Shape.AREA, name=str(number)) for _ in range(objects))
    )


def whole_edits(project, image):
    """How many of edit(0), edit(1)... are stored, each whole and with its history."""
    names = [each.name for each in project.annotations.load(image.id)]
    count = len(names) // 3
    assert names == [str(number) for number in range(count) for _ in range(3)]
    assert len(project.history.entries(image.id)) == count + 1
    return count


def forked(work):
    """SQLite's connections must not cross a fork, so close the project first."""
    if pid := os.fork():
        return pid
    try:
        work()
        os._exit(0)
    except BaseException:
        traceback.print_exc()
    finally:
        os._exit(1)


def succeeds_in_child(work):
    return os.waitpid(forked(work), 0)[1] == 0


def started(work, *arguments):
    """A process that runs `work`, and the pipe on which it reports. Close the project first."""
    context = multiprocessing.get_context("fork" if CAN_FORK else "spawn")
    reader, writer = context.Pipe(duplex=False)
    process = context.Process(target=work, args=(writer, *arguments), daemon=True)
    process.start()
    writer.close()
    return process, reader


def edit_for_ever(pipe, folder, image_id, first):
    numbers = itertools.count(first)
    while True:  # Opening, recovering and closing are hit as well as editing.
        with Project.open(folder) as child:
            for number in itertools.islice(numbers, 5):
                child.annotations.apply(image_id, edit(number))
                pipe.send(number)


def hold_open(pipe, folder):
    with Project.open(folder):
        pipe.send("open")
        time.sleep(60)


def test_kills_lose_no_acknowledged_edit(project, image):
    project.close()
    chance, stored = random.Random(0), 0
    kills = 100 if CAN_FORK else 10  # A spawned process takes a second to start.
    for kill in range(kills):
        process, acknowledgements = started(edit_for_ever, project.folder, image.id, stored)
        with acknowledgements, suppress(EOFError, BrokenPipeError):
            # Most wait for a first edit, so that a slow machine does not kill every child as it starts.
            acknowledgements.poll(None if kill % 5 else 0)
            time.sleep(chance.uniform(0, 0.02))
            process.kill()
            process.join()
            assert process.exitcode < 0
            acknowledged = stored
            while acknowledgements.poll():
                acknowledged = acknowledgements.recv() + 1
        with Project.open(project.folder, read_only=bool(kill % 2)) as survivor:
            stored = whole_edits(survivor, image)
            assert stored in (acknowledged, acknowledged + 1)
            assert survivor.check() == []
    assert stored >= 0.8 * kills


@forking
def test_a_full_disk_is_a_sentence_and_damages_nothing(project, image, tmp_path):
    import resource

    project.annotations.apply(image.id, edit(0))
    project.close()

    def work():
        usual = resource.getrlimit(resource.RLIMIT_FSIZE)
        with Project.open(project.folder) as full:
            resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, usual[1]))
            with pytest.raises(EvidiaError, match=r"not saved in .*study: the disk is full"):
                full.annotations.apply(image.id, edit(1, objects=500))
            with pytest.raises(EvidiaError, match="the disk is full"):
                full.backup()
            assert whole_edits(full, image) == 1
            resource.setrlimit(resource.RLIMIT_FSIZE, usual)
            full.annotations.apply(image.id, edit(1))
        resource.setrlimit(resource.RLIMIT_FSIZE, (0, usual[1]))
        try:
            with pytest.raises(EvidiaError, match="the disk is full"):
                Project.open(project.folder)
            with pytest.raises(EvidiaError, match="the disk is full"):
                Project.create(tmp_path / "new")
            with Project.open(project.folder, read_only=True) as full:
                assert whole_edits(full, image) == 2
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, usual)

    assert succeeds_in_child(work)
    assert not is_project(tmp_path / "new")
    assert list((project.folder / "backups").iterdir()) == []
    with Project.open(project.folder) as after:
        assert (whole_edits(after, image), after.check()) == (2, [])


@forking
@pytest.mark.parametrize("was_open", [False, True])
def test_a_read_only_project_refuses_writers_and_opens_for_reading(project, image, was_open):
    project.annotations.apply(image.id, edit(0))
    if not was_open:
        project.close()
    with tempfile.TemporaryDirectory() as disk:  # Other users cannot enter pytest's folders.
        folder = shutil.copytree(project.folder, Path(disk, "study"))
        project.close()
        for path in (Path(disk), folder, *folder.iterdir()):
            path.chmod(0o555)

        def work():
            if os.getuid() == 0:  # Permissions do not bind root.
                os.setuid(65534)
            with pytest.raises(ProjectReadOnly, match="read-only"):
                Project.open(folder)
            with pytest.raises(ProjectReadOnly):
                Project.create(Path(disk, "new"))
            with Project.open(folder, read_only=True) as reader:
                assert whole_edits(reader, image) == 1

        assert succeeds_in_child(work)


def test_there_is_one_writer_and_readers_follow_it(project, image):
    with pytest.raises(ProjectInUse, match="open in another"):
        Project.open(project.folder)
    with Project.open(project.folder, read_only=True) as reader:
        project.annotations.apply(image.id, edit(0))
        assert whole_edits(reader, image) == 1
        with pytest.raises(EvidiaError, match="reading only"):
            reader.annotations.apply(image.id, edit(1))
    with ThreadPoolExecutor(1) as other_thread:
        other_thread.submit(project.close).result()
    with pytest.raises(EvidiaError, match="closed"):
        project.images.all()
    Project.open(project.folder).close()


def test_a_writer_in_another_process_holds_the_project_until_it_is_killed(project):
    project.close()
    process, reader = started(hold_open, project.folder)
    try:
        assert reader.recv() == "open"
        with pytest.raises(ProjectInUse):
            Project.open(project.folder)
    finally:
        process.kill()
        process.join()
    Project.open(project.folder).close()


def test_a_write_in_progress_neither_blocks_nor_shows_to_readers(project, image):
    with ThreadPoolExecutor(1) as other_thread:

        def ids():  # Consumed inside the transaction.
            yield image.id
            assert other_thread.submit(project.images.all).result(timeout=5) == [image]

        project.images.set_label(ids(), "benign")
    assert project.images.get(image.id).label == "benign"


def test_backups_made_during_writes_are_whole_projects(project, image, tmp_path):
    (tmp_path / "model").mkdir()
    for name in ("card.json", "weights.safetensors"):
        (tmp_path / "model" / name).write_text("{}")
    project.models.keep("ab", tmp_path / "model")
    project.runs.start(image.id, "key", "ab", {}, 1)
    project.annotations.apply(image.id, edit(0))
    stop = threading.Event()

    def write():
        for number in itertools.takewhile(lambda _: not stop.is_set(), itertools.count(1)):
            project.annotations.apply(image.id, edit(number))

    with ThreadPoolExecutor(1) as pool, Project.open(project.folder, read_only=True) as reader:
        writing = pool.submit(write)
        try:
            copies = [reader.backup(), project.backup(), reader.backup(tmp_path / "far/away/copy")]
        finally:
            stop.set()
        writing.result()
    assert [copy.parent.name for copy in copies] == ["backups", "backups", "away"]
    for copy in copies:
        with Project.open(copy) as restored:
            assert whole_edits(restored, image) >= 1
            assert (restored.images.all(), restored.check()) == ([image], [])


def test_a_backup_or_a_new_project_overwrites_nothing(project, image):
    with pytest.raises(EvidiaError, match="already exists"):
        project.backup(image.path.parent)
    with pytest.raises(EvidiaError, match="already a project"):
        Project.create(project.folder)


def test_damage_is_reported_and_is_not_backed_up(project, image):
    project.annotations.apply(image.id, edit(0, objects=300))
    project.close()
    with (project.folder / "project.sqlite").open("r+b") as file:
        file.seek(-40_960, os.SEEK_END)
        file.write(b"\xff" * 20_480)
    with Project.open(project.folder, read_only=True) as damaged:
        assert "damaged" in damaged.check()[0]
        with pytest.raises(EvidiaError, match="damaged"):
            damaged.backup()
