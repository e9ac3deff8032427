"""The pytest plugin. It loads in every project, so it imports nothing more until it meets a case file."""

from collections import Counter
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

import pytest

from rnnconform.suite.naming import is_case_file, is_yaml_or_json

NOT_JUDGED_BECAUSE = "rnnconform_not_judged"  # an attribute of the reports of our items; empty where one was judged


class JudgedTally:
    """A run that has only cases, and judges none of them, must not pass."""

    def __init__(self) -> None:
        self.reasons: Counter[str] = Counter()  # the empty one counts judged cases and other people's tests

    @property
    def nothing_judged(self) -> bool:
        return bool(self.reasons) and "" not in self.reasons

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if report.when == "call" or not report.passed:
            self.reasons[getattr(report, NOT_JUDGED_BECAUSE, "")] += 1

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        if self.nothing_judged and session.exitstatus == pytest.ExitCode.OK:
            session.exitstatus = pytest.ExitCode.NO_TESTS_COLLECTED

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        if self.nothing_judged:
            counts = ", ".join(f"{count} {reason}" for reason, count in sorted(self.reasons.items()))
            terminalreporter.write_line(f"rnnconform: nothing was judged ({counts}); -rs shows why", red=True)


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("rnnconform")
    group.addoption("--rnn-target", action="append", default=[], metavar="TARGET", help="run cases on this target")
    group.addoption("--rnn-report", metavar="DIR", help="write results.json and the reports to this folder")
    group.addoption("--rnn-known", action="append", default=[], metavar="FILE", help="a ledger of bugs to excuse")
    group.addoption("--rnn-strict", action="store_true", help="fail when a known bug no longer shows")
    group.addoption("--rnn-no-cache", action="store_true", help="neither read nor write cached exports")


def pytest_configure(config: pytest.Config) -> None:
    # Under xdist, the controller gathers what travels with the test reports.
    if hasattr(config, "workerinput"):
        return
    config.pluginmanager.register(JudgedTally())
    if folder := config.getoption("rnn_report"):
        from rnnconform.plugin.reporter import Reporter

        config.pluginmanager.register(Reporter(config.invocation_params.dir / folder))


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_node_collection_finished(node: Any, ids: Sequence[str]) -> None:
    """The controller collects nothing, so only now can it tell whether there are cases."""
    if any(map(is_case_id, ids)):
        from rnnconform.plugin.scheduling import schedule_by_host

        schedule_by_host(node.config, ids)


def pytest_collect_file(file_path: Path, parent: pytest.Collector) -> pytest.Collector | None:
    named = is_yaml_or_json(file_path) and parent.session.isinitpath(file_path)
    if not (is_case_file(file_path) or (named and _lists_cases(file_path))):
        return None
    from rnnconform.plugin.items import CaseFile

    return CaseFile.from_parent(parent, path=file_path)


def is_case_id(id: str) -> bool:
    return id.endswith("]") and _names_a_file_of_ours(id.partition("::")[0])


@cache  # a large project has many ids for each file, and every worker sends them all
def _names_a_file_of_ours(file: str) -> bool:
    return is_yaml_or_json(Path(file))


def _lists_cases(path: Path) -> bool:
    """Other plugins have YAML and JSON files of their own."""
    return b"cell" in path.read_bytes().replace(b"\0", b"")
