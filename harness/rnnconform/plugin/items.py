"""One pytest item for each case and target, over the same runner as the command."""

from collections.abc import Generator, Iterator
from pathlib import Path
from typing import Any

import pytest

from rnnconform.plugin import NOT_JUDGED_BECAUSE
from rnnconform.plugin.reporter import attach
from rnnconform.report.terminal import describe, printable
from rnnconform.results.errors import InputError
from rnnconform.results.records import FAILING, NOT_JUDGED, Result
from rnnconform.runner.jobs import Check, jobs_of
from rnnconform.runner.plan import Settings
from rnnconform.runner.session import Session
from rnnconform.suite.loading import LocatedCase, load_file
from rnnconform.suite.mistakes import FaultyFiles, Mistakes
from rnnconform.targets import matching


class CollectedCases:
    """The cases of a pytest run. It joins as a plugin when the first case file is met."""

    NAME = "rnnconform-collection"

    def __init__(self, config: pytest.Config) -> None:
        here = config.invocation_params.dir
        self.session = Session(
            Settings(
                targets=config.getoption("rnn_target"),
                known=[here / file for file in config.getoption("rnn_known")],
                cache=not config.getoption("rnn_no_cache"),
            )
        )
        self._cases: dict[str, LocatedCase] = {}
        self._files: dict[Path, list[LocatedCase]] = {}
        self._listed: set[str] = set()  # mistakes
        self._in_xdist = hasattr(config, "workerinput")
        self._coming: Iterator[Result] | None = None
        self._arrived: dict[tuple[str, str], Result] = {}

    @classmethod
    def of(cls, config: pytest.Config) -> "CollectedCases":
        if not config.pluginmanager.has_plugin(cls.NAME):
            config.pluginmanager.register(cls(config), cls.NAME)
        found = config.pluginmanager.get_plugin(cls.NAME)
        assert isinstance(found, cls)
        return found

    def checks_of(self, file: Path) -> list[Check]:
        try:
            with Mistakes() as mistakes:
                if file not in self._files:
                    with mistakes.gathering():
                        self._files[file] = load_file(file, self._cases, matching)
                self.session.plan.read_ledgers([file])
        except FaultyFiles as error:
            # One ledger serves many files.
            new = [line for line in error.lines if line not in self._listed]
            self._listed.update(new)
            raise FaultyFiles(new or ["its ledger has the mistakes listed above"], stopped=error.stopped) from None
        return self.session.plan.checks(self._files[file])

    def result_of(self, item: "CaseItem") -> Result:
        # An xdist worker learns its items one by one, and keeps one worker process. Alone, pytest lets the runner
        # work ahead on every core, and each item waits for its own result.
        if self._in_xdist:
            return self.session.check(item.check)
        if self._coming is None:
            self._coming = self.session.run([one.check for one in item.session.items if isinstance(one, CaseItem)])
        key = item.check.case.name, item.check.target.name
        while key not in self._arrived and (result := next(self._coming, None)):
            self._arrived[result.case, result.target] = result
        return self._arrived.pop(key, None) or self.session.check(item.check)

    @pytest.hookimpl(trylast=True)
    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> None:
        """xdist hands out runs of neighbours, so items that share an export or a framework are put side by side."""
        if self._in_xdist:
            ours = {id(item.check): item for item in items if isinstance(item, CaseItem)}
            ordered = (ours[id(check)] for job in jobs_of(item.check for item in ours.values()) for check in job.checks)
            items[:] = [next(ordered) if isinstance(item, CaseItem) else item for item in items]

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_makereport(self, item: pytest.Item) -> Generator[None, Any, Any]:
        report = yield
        if not isinstance(item, CaseItem):
            return report
        setattr(report, NOT_JUDGED_BECAUSE, report.outcome)  # without a result: a mark skipped it, say
        if result := item.result:
            setattr(report, NOT_JUDGED_BECAUSE, result.verdict if result.verdict in NOT_JUDGED else "")
            if result.verdict == "fixed" and report.passed:
                report.wasxfail = f"no longer shows {', '.join(result.known)}"
            if item.config.getoption("rnn_report"):
                attach(report, self.session.record([result], [item.check]))
            item.result = None
        return report

    def pytest_sessionfinish(self) -> None:
        self.session.close()


class CaseFile(pytest.File):
    def collect(self) -> Iterator[pytest.Item]:
        try:
            checks = CollectedCases.of(self.config).checks_of(self.path)
        except InputError as error:
            raise self.CollectError(printable(str(error))) from None
        for check in checks:
            name = printable(f"{check.case.name}[{check.target.name}]").replace("\n", "\\n")
            yield CaseItem.from_parent(self, name=name, check=check)


class CaseItem(pytest.Item):
    def __init__(self, *, check: Check, **arguments: Any) -> None:
        super().__init__(**arguments)
        self.check = check
        self.result: Result | None = None
        self.extra_keyword_matches.update(check.case.tags)

    def runtest(self) -> None:
        collection = CollectedCases.of(self.config)
        result = self.result = collection.result_of(self)
        if result.verdict in NOT_JUDGED:
            raise pytest.skip.Exception(printable(f"{result.verdict}: {result.reason}"), _use_item_location=True)
        if result.verdict == "known":
            # Without a traceback, which pytest is slow to render.
            raise pytest.xfail.Exception(printable(f"known: {', '.join(result.known)}"), pytrace=False)
        if result.verdict in FAILING or (result.verdict == "fixed" and self.config.getoption("rnn_strict")):
            pytest.fail(describe(result, collection.session.plan.bugs(result.known)), pytrace=False)

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, self.check.written.line - 1, self.name
