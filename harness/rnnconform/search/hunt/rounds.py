"""A hunt goes in rounds: the workers share some cases, and then the failures are looked into in a fixed order.

While they work on one round, the failures of the one before are looked into, and the next is drawn.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from itertools import chain, islice

from rnnconform.results.records import FAILING, Result, Verdict
from rnnconform.runner.jobs import Check, Job, jobs_of
from rnnconform.runner.plan import Plan
from rnnconform.runner.session import Session
from rnnconform.runner.slot import Slot
from rnnconform.search.hunt.grouping import Suspect, Suspects
from rnnconform.search.hunt.sequence import Drawn, seconds, sequence
from rnnconform.targets import all_targets

ROUND_SECONDS = 10  # by estimate, for each framework that a worker may have to import


class Hunt:
    """Its attributes say how far it has come, whenever it is stopped."""

    def __init__(self, session: Session, seed: int, show: Callable[[str], None]) -> None:
        self.session, self.seed, self.show = session, seed, show
        self.routes = [all_targets()[name] for name in session.plan.names if not all_targets()[name].missing]
        self.cases = 0
        self.verdicts: defaultdict[str, Counter[Verdict]] = defaultdict(Counter)  # by target
        self.known: Counter[str] = Counter()  # the ledger's entries that were met
        self.doubts: Counter[str] = Counter()  # why results were inconclusive
        self.suspects = Suspects(session)
        self.waiting: list[tuple[Check, Result]] = []  # the failures that are not yet put down to a suspect

    def run(self, cases: int | None, go_on: Callable[[], bool]) -> Iterator[Suspect]:
        """Each new suspect. It ends after that many cases, or after a round if it is not to go on."""
        if not self.routes:
            return
        # A user's ledgers excuse failures, but leave the sequence as it is.
        plain = Plan(replace(self.session.plan.settings, known=()))
        rounds = self._rounds(islice(sequence(self.routes, plain, self.seed), cases))
        drawn = next(rounds, [])
        while drawn:
            results = self._started([check for one in drawn for check in one.checks])
            yield from self._look_into_failures()
            following = next(rounds, []) if go_on() else []
            self._count(results)
            self.cases += len(drawn)
            drawn = following if go_on() else []
        yield from self._look_into_failures()

    def _rounds(self, drawn: Iterable[Drawn]) -> Iterator[list[Drawn]]:
        most = ROUND_SECONDS * len({route.host for route in self.routes}) * (3 if len(self.routes) > 1 else 1)
        batch, cost = [], 0.0
        for one in drawn:
            batch.append(one)
            cost += one.seconds
            if cost >= most:
                yield batch
                batch, cost = [], 0.0
        if batch:
            yield batch

    def _started(self, checks: list[Check]) -> Iterator[tuple[Check, Result]]:
        """The results, which the workers go on with while nothing reads them."""

        def undiagnosed(slot: Slot, job: Job) -> Iterator[tuple[Check, Result]]:
            return ((check, slot.result_of(check, job.usages, diagnose=False)) for check in job.checks)

        results = self.session.spread(jobs_of(checks), undiagnosed)
        return chain(list(islice(results, 1)), results)

    def _look_into_failures(self) -> Iterator[Suspect]:
        self.waiting.sort(key=lambda failure: _order(failure[0]))
        while self.waiting:
            self.show(f"{self.cases:,} cases; looking into {len(self.waiting):,} failures")
            yield from self.suspects.add(*self.waiting[0])
            del self.waiting[0]

    def _count(self, results: Iterable[tuple[Check, Result]]) -> None:
        names = set()
        for check, result in results:
            self.verdicts[result.target][result.verdict] += 1
            if result.verdict in FAILING:
                self.waiting.append((check, result))
            elif result.verdict == "known":
                self.known.update(result.known)
            elif result.verdict == "inconclusive":
                self.doubts[result.reason] += 1
            names.add(result.case)
            self.show(f"{self.cases + len(names):,} cases; {len(self.waiting):,} failures to look into")


def _order(check: Check) -> tuple[str, int, float, str, str]:
    """A framework at a time, to spare imports; then short routes and small cases, which shrink fastest."""
    route = check.target
    return repr(route.host), len(route.path), seconds(check.case, [route]), check.case.name, route.name
