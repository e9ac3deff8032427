"""Which faults can a set of cases see? Each is planted in the reference, and judged as a target's result would be."""

import random
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace
from queue import SimpleQueue
from threading import TIMEOUT_MAX

import numpy as np

from rnnconform.faults import FAULTS, Fault
from rnnconform.judge.diagnosis import diagnose
from rnnconform.judge.numbers import compare_all
from rnnconform.judge.trial import expectation_of
from rnnconform.network.kernels import COARSE
from rnnconform.network.precision import Array, rounded
from rnnconform.network.stimulus import Setup
from rnnconform.reference.forward import run
from rnnconform.results.errors import InputError
from rnnconform.runner.resources import Room, case_bytes
from rnnconform.runner.worker import Lost, Worker
from rnnconform.suite.case import Case
from rnnconform.suite.setups import setup_of

# Results that differ by no more than this share of their size are the same but for the order of float64 sums.
SAME = 1e-13


@dataclass
class Tally:
    name: str
    planted: int = 0  # in cases whose result it changes
    caught: int = 0  # the case would diverge
    named: int = 0  # and the fault would be among the causes
    inconclusive: int = 0  # not caught, in a case that would not pass on this run alone either


def selfcheck(cases: Sequence[Case], times: int, workers: int) -> list[Tally]:
    """Each fault is planted in a fixed sample of that many cases, and in more until one catches it."""
    hosts: dict[str, list[Case]] = {name: [] for name in sorted(FAULTS)}
    for case in _distinct(cases):
        setups = _setups(case)
        for name, fitting in hosts.items():
            if any(any(FAULTS[name].ways(setup)) for setup in setups):
                fitting.append(case)
    room, idle = Room(workers), SimpleQueue[Worker]()

    def in_worker(name: str) -> Tally:
        if not (fitting := hosts[name]):
            return Tally(name)
        worker = idle.get()
        try:
            with room.for_case(max(fitting, key=case_bytes)):
                tally: Tally = worker.call(f"{__name__}:_tally", name, fitting, times, timeout=TIMEOUT_MAX)
        except Lost as lost:
            raise InputError(f"{name} could not be planted: {lost.failure.message}") from None
        finally:
            idle.put(worker)
        return tally

    with ExitStack() as ending:
        started = [ending.enter_context(closing(Worker(None, "cpu"))) for _ in range(min(workers, len(hosts)))]
        threads = ending.enter_context(ThreadPoolExecutor(len(started)))
        for worker in started:
            ending.callback(worker.kill)  # first, so that no thread is left waiting for it
            idle.put(worker)
        return list(threads.map(in_worker, hosts))


def _tally(name: str, fitting: Sequence[Case], times: int) -> Tally:
    tally, pick = Tally(name), random.Random(name)
    for case in sorted(fitting, key=lambda _: pick.random()):
        if tally.planted < times or not tally.caught:
            _plant(FAULTS[name], case, pick, tally)
    return tally


def _distinct(cases: Sequence[Case]) -> list[Case]:
    """One of each set that differ only in how a framework is driven. A case that must raise has no numbers."""
    return list({case.number_fields: case for case in cases if case.malformed or not case.expect.error}.values())


def _setups(case: Case) -> list[Setup]:
    """Some faults need a target whose padded steps repeat the previous output, as Keras' do."""
    setup = replace(setup_of(case), arithmetic=COARSE)  # the widest calibrated one
    return [setup, setup.behaving(fill="previous")] if case.lengths else [setup]


@np.errstate(all="ignore")
def _plant(fault: Fault, case: Case, pick: random.Random, tally: Tally) -> None:
    setup, variants = next((setup, variants) for setup in _setups(case) if (variants := fault.variants(setup)))
    right = run(setup)
    # A variant at random; or the broadest, where that one changes nothing.
    results = (run(variant.apply(setup)) for variant in (variants[int(pick.random() * len(variants))], variants[0]))
    if wrong := next((one for one in results if not all(_same(one[name], right[name]) for name in right)), None):
        observed = {name: rounded(a, case.dtype) for name, a in wrong.items() if a.shape == right[name].shape}
        expectation = expectation_of(setup, case.tolerance)
        caught = len(observed) < len(wrong) or not all(one.agrees for one in compare_all(observed, expectation))
        tally.planted += 1
        tally.caught += caught
        tally.inconclusive += not caught and bool(expectation.amplified or expectation.blunt)
        tally.named += any(fault.name in one.faults for one in diagnose(setup, observed, expectation).explanations)


def _same(a: Array, b: Array) -> bool:
    size = np.abs(b).max(initial=0, where=np.isfinite(b))
    return a.shape == b.shape and np.allclose(a, b, rtol=0, atol=SAME * size, equal_nan=True)
