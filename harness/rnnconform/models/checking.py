"""`check`: a user's model down every route that starts from its framework."""

import os
import tempfile
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from rnnconform.judge.conclusion import overall
from rnnconform.models import check_output
from rnnconform.models.checker import ORIGINAL, Checker, CheckRequest, RouteCheck, converters_of, failed
from rnnconform.models.isolation import Crashed, call_in
from rnnconform.results.observation import Failure
from rnnconform.results.records import Verdict
from rnnconform.runner.worker import Worker
from rnnconform.targets import all_targets

Progress = Callable[[RouteCheck, int, int], None]  # a row that is finished, its number from 1, and how many there are
GRACE = 1.25  # times the timeout: a route's own worker is given up first, which keeps the original loaded


@dataclass(eq=False, repr=False)
class Checked:
    """What `check` found."""

    name: str
    rows: list[RouteCheck]  # the original's comes first
    request: CheckRequest

    def __getitem__(self, route: str) -> RouteCheck:
        return {row.route: row for row in self.rows}[route]

    def __bool__(self) -> bool:
        return self.verdict == "pass"

    def __repr__(self) -> str:
        return check_output.as_text(self)

    @property
    def verdict(self) -> Verdict:
        """A route that could not be tried leaves it in doubt only if it was named, or if no other could be."""
        own, *routes = self.rows
        counted = [row for row in routes if row.applies or self.request.names(row.route)]
        return overall(row.verdict for row in (own, *(counted or routes)))


def check(
    model: object,
    request: CheckRequest,
    *,
    out: Path | None = None,
    force: bool = False,
    again: str = "",
    progress: Progress = lambda row, number, total: None,
) -> Checked:
    """A file or a function is loaded in a worker, and a live model stays in this process."""
    if out:
        check_output.check_out(out, force=force)
    with tempfile.TemporaryDirectory(prefix="rnnconform-") as folder:
        arguments = model, request, Path(folder), dict(os.environ)
        with closing(_Apart(*arguments) if isinstance(model, str | os.PathLike) else _Here(*arguments)) as checker:
            rows = []
            for row, total in _rows(checker):
                rows.append(row)
                progress(row, len(rows), total)
        own = rows[0].comparison
        assert own
        checked = Checked(own.names[0], rows, request)
        kept = check_output.write(checked, out, again) if out else {}
    checked.rows = [replace(row, files=kept.get(row.route, [])) for row in rows]
    return checked


class _Here:
    def __init__(self, model: object, request: CheckRequest, folder: Path, environment: dict[str, str]) -> None:
        self.checker = Checker(model, request, folder, environment)
        self.name = self.checker.name

    def ask(self, method: str, *arguments: Any, remembered: bool = False) -> Any:
        return getattr(self.checker, method)(*arguments)

    def close(self) -> None:
        self.checker.close()


class _Apart:
    """After a crash, the next question loads the model again."""

    def __init__(self, model: Any, request: CheckRequest, folder: Path, environment: dict[str, str]) -> None:
        self.name, self._timeout = Path(model).name, request.timeout
        self._arguments = model, request, folder, environment
        self._worker: Worker | None = None

    def ask(self, method: str, *arguments: Any, remembered: bool = False) -> Any:
        """What is `remembered` needs a process that has exported nothing of the kind. Raises `Crashed`."""
        if self._worker and remembered and self._worker.has_exported:
            self.close()
        self._worker = worker = self._worker or Worker(None, "cpu")
        worker.has_exported |= remembered
        timeout = self._timeout * GRACE if method == "judge" else self._timeout
        try:
            return call_in(worker, _answer, self._arguments, method, arguments, timeout=timeout)
        except Crashed:
            self.close()
            raise

    def close(self) -> None:
        if self._worker:
            self._worker.close()
        self._worker = None


def _rows(checker: _Here | _Apart) -> Iterator[tuple[RouteCheck, int]]:
    """Each with the number of rows that there will be."""
    names: list[str] = []
    try:
        names = checker.ask("routes")
        own: RouteCheck = checker.ask("own_row")
    except Crashed as crash:
        own = failed(ORIGINAL, crash.failure, (checker.name, checker.name))
    total = 1 + len(names)
    yield own, total
    probes = own.comparison.probes if own.comparison else []
    if not any(row.compared or any(one.code == "layer-wrong" for one in row.findings) for row in probes):
        reason = "the original could not be probed, so there is nothing to compare an export with"
        yield from ((RouteCheck(name, "inconclusive", reason=reason), total) for name in names)
        return
    exports: dict[object, Path | Failure | RouteCheck] = {}
    for name in sorted(names, key=lambda name: _first_alike(name, names)):
        yield _row(checker, name, exports), total


def _row(checker: _Here | _Apart, name: str, exports: dict[object, Path | Failure | RouteCheck]) -> RouteCheck:
    converters, row = converters_of(all_targets()[name]), None
    try:
        row = checker.ask("refusal", name)
        if not row and converters not in exports:
            exports[converters] = checker.ask("export", name, remembered=any(step.remembers for step in converters))
    except Crashed as crash:
        exports[converters] = crash.failure
    made = row or exports[converters]
    if isinstance(made, RouteCheck):
        return replace(made, route=name)
    # After a crash, a new worker is asked for the ledger's word on it.
    for _ in range(2):
        try:
            judged: RouteCheck = checker.ask("judge", name, made)
        except Crashed as crash:
            made = made if isinstance(made, Failure) else crash.failure
        else:
            return judged
    assert isinstance(made, Failure)
    return failed(name, made, (checker.name, name))


def _first_alike(name: str, names: list[str]) -> int:
    """Routes that share an export follow each other."""
    return [converters_of(all_targets()[other]) for other in names].index(converters_of(all_targets()[name]))


_checkers: list[Checker] = []  # in a worker: the one that it has loaded


def _answer(made_of: tuple[Any, ...], method: str, arguments: tuple[Any, ...]) -> Any:
    if not _checkers:
        _checkers.append(Checker(*made_of))
    return getattr(_checkers[0], method)(*arguments)
