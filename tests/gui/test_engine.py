import os
import threading
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from engine.errors import Cancelled
from gui.jobs.engine import Engine, Lane, Task
from gui.jobs.job_bar import JobBar
from tests.gui import sample_jobs


@pytest.fixture
def engine(qtbot):
    threads = set(threading.enumerate())
    made = Engine()
    yield made
    made.close()
    assert set(threading.enumerate()) <= threads


def submit(engine, function, *arguments, **options):
    events = []
    task = Task(
        "Test",
        Lane.BATCH,
        function,
        lambda: arguments,
        on_error=lambda sentence: events.append(("error", sentence)),
        on_done=lambda result: events.append(("done", result)),
        on_partial=events.append,
        on_end=lambda: events.append("end"),
        **options,
    )
    return engine.submit(task), events


def finish(qtbot, engine):
    qtbot.waitUntil(lambda: not engine.tasks, timeout=60_000)


def test_jobs_run_in_one_warm_process_and_answer_in_order(qtbot, engine):
    (_, first), (_, second), (_, third) = (
        submit(engine, *job)
        for job in ((sample_jobs.count, 3), (sample_jobs.refuse,), (sample_jobs.count, 0))
    )
    finish(qtbot, engine)
    pid = engine.workers[Lane.BATCH].pid
    assert first == [0, 1, 2, ("done", pid), "end"] and pid != os.getpid()
    assert second == [("error", "a.png: it is empty."), "end"]
    assert third == [("done", pid), "end"]


def test_after_the_cancel_button_nothing_reaches_the_view(qtbot, engine):
    bar = JobBar(engine, Lane.BATCH)
    qtbot.addWidget(bar)
    _, events = submit(engine, sample_jobs.count, 10**6)
    _, following = submit(engine, sample_jobs.count, 1)
    qtbot.waitUntil(lambda: "left" in bar.label.text(), timeout=60_000)
    bar.cancel.click()
    seen = list(events)
    finish(qtbot, engine)
    assert events == [*seen, "end"] and following[0] == 0 and bar.isHidden()


def test_the_window_survives_a_workers_death(qtbot, engine):
    (_, dead), (_, next_one) = submit(engine, sample_jobs.die), submit(engine, sample_jobs.count, 1)
    finish(qtbot, engine)
    assert "The engine stopped" in dead[0][1] and next_one[1][0] == "done"


def test_a_result_that_cannot_be_stored_fails_its_job_and_no_other(qtbot, engine):
    def full(_):
        raise OSError(28, "No space left on device")

    (_, failed), (_, next_one) = (
        submit(engine, sample_jobs.count, 50, record=full),
        submit(engine, sample_jobs.count, 1),
    )
    finish(qtbot, engine)
    assert failed == [("error", "No space left on device."), "end"]
    assert next_one[0] == 0 and len(next_one) == 3


def test_a_job_that_ignores_a_cancel_is_ended(qtbot, engine, monkeypatch):
    monkeypatch.setattr("gui.jobs.worker._GRACE_S", 0.1)
    task, events = submit(engine, sample_jobs.hang)
    qtbot.waitUntil(lambda: bool(events), timeout=60_000)
    pid = engine.workers[Lane.BATCH].pid
    task.cancel()
    finish(qtbot, engine)
    assert events == ["hanging", "end"] and not psutil.pid_exists(pid)


def test_work_on_another_thread_shows_in_the_bar_and_is_cancelled_from_it(qtbot, engine):
    bar, pressed = JobBar(engine, Lane.FILES), threading.Event()
    qtbot.addWidget(bar)

    def work():
        with engine.following("Importing") as job:
            job.begin("Reading", 100_000)
            pressed.wait(60)
            job.step()

    with ThreadPoolExecutor(1) as pool:
        outcome = pool.submit(work)
        qtbot.waitUntil(lambda: bar.label.text() == "Importing · Reading · 0 of 100,000")
        bar.cancel.click()
        pressed.set()
        assert isinstance(outcome.exception(), Cancelled)
    finish(qtbot, engine)
