import threading
from contextlib import closing

import pytest
import torch

from engine.jobs import Job
from engine.learning.overlap import overlapped
from engine.tissue.library import SYNTHETIC, choose_model
from engine.workflows.tissue.analysis import STEPS, Request


@pytest.fixture
def cores():
    before = torch.get_num_threads()
    torch.set_num_threads(3)
    yield
    torch.set_num_threads(before)


def test_items_run_side_by_side_on_one_core_each_and_come_in_order(cores):
    together = threading.Barrier(3, timeout=30)

    def meet(item):
        together.wait()
        return item, torch.get_num_threads()

    assert list(overlapped(meet, range(9))) == [(item, 1) for item in range(9)]
    later = []
    thread = threading.Thread(target=lambda: later.append(torch.get_num_threads()))
    thread.start()
    thread.join()
    assert later == [3] and list(overlapped(lambda _: torch.get_num_threads(), [0])) == [3]


def test_little_is_done_ahead_and_closing_ends_the_threads(cores):
    begun = []
    with closing(overlapped(begun.append, range(1000))) as results:
        next(results)
    assert len(begun) <= 7 and not any(thread.name.startswith("tile") for thread in threading.enumerate())


def test_what_precedes_a_failure_is_kept(cores):
    kept = []
    with pytest.raises(ZeroDivisionError):
        kept.extend(overlapped(lambda item: 6 // (3 - item), range(20)))
    assert kept == [2, 3, 6]


@pytest.mark.parametrize(("model", "parts"), [(SYNTHETIC, 8), ("tissue-backbone", 11)])
def test_a_slide_gives_bit_for_bit_what_one_thread_does(cores, drawn, model, parts, request):
    if model != SYNTHETIC:
        request.getfixturevalue("real_backbone")
    asked = Request(drawn / "slide.tif", choose_model(model))
    together = list(STEPS.analysis(Job(), asked))
    torch.set_num_threads(1)
    assert len(together) == parts and together == list(STEPS.analysis(Job(), asked))
