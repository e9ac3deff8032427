"""The data of the page's first screens: what is wrong, and on which route."""

from collections.abc import Sequence
from typing import Any

from rnnconform.report.problems import HEADINGS, Problem, find_problems, known_totals
from rnnconform.results.records import KINDS, Result, Run
from rnnconform.targets import all_targets


def answers(run: Run, results: Sequence[Result]) -> dict[str, Any]:
    """A result is named by its place in `results`."""
    positions = {id(result): index for index, result in enumerate(results)}
    problems = find_problems(run)
    return {
        "kinds": KINDS,
        "known": known_totals(problems),
        "headings": HEADINGS,
        "ledger": run.ledger,
        "problems": [_problem(problem, positions) for problem in problems],
        "titles": {target: _title(target) for target in dict.fromkeys(result.target for result in results)},
    }


def _title(target: str) -> str:
    route = all_targets().get(target)
    return route.title if route else target


def _problem(problem: Problem, positions: dict[int, int]) -> dict[str, Any]:
    findings = problem.results[0].findings
    remedies = (each.remedy for finding in findings for each in finding.explanations)
    return {
        "title": problem.title,
        "group": problem.group,
        "silent": problem.silent,
        "bug": problem.bug and problem.bug.id,
        "finding": findings[0].message if findings else "",
        "remedy": next(remedies, ""),
        "targets": problem.targets,
        "package": problem.package,
        "releases": problem.releases,
        "results": [positions[id(result)] for result in problem.results],
    }
