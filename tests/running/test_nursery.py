"""Workers that start as copies of a template, and large cases that wait for memory."""

import sys
import threading

import pytest

from rnnconform.runner.resources import WORKER_BYTES, Room
from rnnconform.runner.worker import ONE_THREAD
from rnnconform.suite.case import Case

# The third case ends its worker, and so does the second try at it: three workers run cases.
CASES = "name: a, cell: gru, targets: torch, matrix: {features: [1, 2, 3, 4, 5]}"
COUNTING = """
    import os, threading, time, torch
    with open("imports", "a") as file:
        file.write("x")
    {start}
    forward = torch.nn.GRU.forward

    def dying(self, x, state=None):
        {use}
        if self.input_size == 3:
            os._exit(7)
        return forward(self, x, state)

    torch.nn.GRU.forward = dying
"""


def imports_for(project, start="pass", use="pass"):
    for name in ONE_THREAD:  # the tests set them for themselves, and here the runner must
        project.environment.pop(name, None)
    project.cases(CASES)
    project.sabotage(COUNTING.format(start=start, use=use))
    outcome = project.run("my.rnn.yaml", "-j", "1", "--timeout", "30")
    assert list(outcome.verdicts.values()) == ["pass", "pass", "error", "pass", "pass"]
    assert outcome.results["a[features:3]", "torch"]["findings"][0]["status"] == 7
    return len((project.folder / "imports").read_text())


@pytest.mark.skipif(sys.platform != "linux", reason="workers are forked only on Linux")
def test_a_framework_is_imported_once_for_all_its_workers(project):
    assert imports_for(project) == 1


def test_a_framework_that_starts_threads_as_it_loads_is_not_forked(project):
    start = "from concurrent.futures import ThreadPoolExecutor; pool = ThreadPoolExecutor(1); pool.submit(int).result()"
    assert imports_for(project, start, "pool.submit(int).result()") == 3


def enters(room, case):
    """An event that is set once another thread has had room for the case."""
    entered = threading.Event()

    def enter():
        with room.for_case(case):
            entered.set()

    threading.Thread(target=enter, daemon=True).start()
    return entered


def test_a_large_case_waits_for_another_and_a_small_one_does_not(tmp_path):
    (tmp_path / "memory.max").write_text(str(2 * WORKER_BYTES))
    room = Room(2, tmp_path)
    small, large = Case(name="a", cell="lstm"), Case(name="b", cell="lstm", units=100, batch=100, steps=1000)
    with room.for_case(large):
        assert enters(room, small).wait(10)
        second = enters(room, large)
        assert not second.wait(0.2)
    assert second.wait(10)
