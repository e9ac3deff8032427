"""A run: jobs shared out among the slots, each in a thread that waits on its worker."""

import queue
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Self, TypeVar

from rnnconform.results.errors import InputError
from rnnconform.results.records import Result, Run
from rnnconform.runner.cache import Cache
from rnnconform.runner.jobs import Check, Job, jobs_of
from rnnconform.runner.nursery import START_SECONDS, Nursery, Stopped
from rnnconform.runner.plan import Plan, Settings
from rnnconform.runner.resources import Room, default_workers
from rnnconform.runner.sharing import Board
from rnnconform.runner.slot import Slot

T = TypeVar("T")


class Session:
    """Use it in a `with` block, which ends every worker."""

    def __init__(self, settings: Settings) -> None:
        self.plan = Plan(settings)
        self.cache = Cache() if settings.cache else None
        self._workers = settings.workers or default_workers()
        self._nursery, self._room = Nursery(), Room(self._workers)
        self._own_slot = self._new_slot()  # for the calling thread
        self._slots = [self._own_slot]
        self._threads: list[threading.Thread] = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        for slot in self._slots:
            slot.refuse_work()
        self._nursery.close()
        for slot in self._slots:
            slot.stop()
        for thread in self._threads:
            thread.join()
        for slot in self._slots:
            slot.close()
        if self.cache:
            self.cache.trim()

    def check(self, check: Check, *, diagnose: bool = True) -> Result:
        """One result, from a worker that is kept for the next."""
        if settled := self.plan.settled(check):
            return settled
        (job,) = jobs_of([check])
        if diagnose:
            return next(self._own_slot.run(job))
        return self._own_slot.result_of(check, job.usages, diagnose=False)

    def run(self, checks: Sequence[Check]) -> Iterator[Result]:
        """Every result, as it comes."""
        settled = [self.plan.settled(check) for check in checks]
        jobs = jobs_of(check for check, result in zip(checks, settled, strict=True) if not result)
        self.require_device(checks)
        yield from filter(None, settled)
        yield from self.spread(jobs, Slot.run)

    def record(self, results: Iterable[Result], checks: Sequence[Check]) -> Run:
        """The results in the order of the checks. If some are missing, it says so."""
        by_check = {(result.case, result.target): result for result in results}
        ordered = [found for check in checks if (found := by_check.get((check.case.name, check.target.name)))]
        return Run(
            environments=[replace(self.plan.environment, interrupted=len(ordered) < len(checks))],
            ledger=self.plan.bugs(id for result in ordered for id in result.known),
            results=ordered,
        )

    def spread(self, jobs: Sequence[Job], work: Callable[[Slot, Job], Iterable[T]]) -> Iterator[T]:
        """Do that work on every job, in as many slots as are allowed."""
        exporting = {job for job in jobs if not self._is_exported(job)}
        for job in jobs:
            if job in exporting:  # so that the host imports the exporter before its workers are copied from it
                self._nursery.expect(job.host, job.target.preloads)
        board = Board([(job.host if job in exporting else job.target.path[-1].host, job) for job in jobs])
        # Each item is a list of one value, an empty list when a job is done, or an error of our own.
        done: queue.SimpleQueue[list[T] | Exception] = queue.SimpleQueue()

        def serve(slot: Slot) -> None:
            try:
                while job := board.next_for(slot):
                    for value in work(slot, job):
                        done.put([value])
                    done.put([])
            except Stopped:
                pass
            except Exception as error:
                done.put(error)

        for thread in self._threads:  # of an earlier call, whose slots are used again
            thread.join()
        wanted = min(len(jobs), self._workers)
        self._slots += [self._new_slot() for _ in range(1 + wanted - len(self._slots))]
        for slot in self._slots[1 : 1 + wanted]:
            self._threads.append(threading.Thread(target=serve, args=[slot], daemon=True))
            self._threads[-1].start()
        left = len(jobs)
        while left:
            if isinstance(item := done.get(), Exception):
                raise item
            left -= not item
            yield from item

    def _new_slot(self) -> Slot:
        return Slot(self.plan, self.cache, self._nursery, self._room)

    def _is_exported(self, job: Job) -> bool:
        """Then it needs only its loader, which most often any worker can import."""
        if not job.target.loader:
            return False
        keys = (Cache.key(job.target, job.checks[0].case, usage) for usage in job.usages)
        return bool(self.plan.handover or (self.cache and all(map(self.cache.has, keys))))

    def require_device(self, checks: Sequence[Check]) -> None:
        if self.plan.settings.device == "cpu":
            return
        targets = {check.target.name: check.target for check in checks if not self.plan.missing(check.target)}
        movable = [target for target in targets.values() if target.path[-1].moves]
        if not movable:
            raise InputError("--device cuda: none of these targets can move to a GPU")
        for target in movable:
            if (
                self._own_slot.call(target.path[-1].host, "cuda", "has_gpu", target.name, timeout=START_SECONDS)
                is not True
            ):
                raise InputError(
                    f"--device cuda: {target.name} sees no GPU, and nothing falls back to the CPU; "
                    "install a CUDA build on a machine with one, choose other targets with -t, or drop --device"
                )
        self._own_slot.discard("cuda")
