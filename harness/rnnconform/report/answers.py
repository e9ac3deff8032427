"""The data of the page's first screens: which route is right, and what is wrong."""

import base64
import zlib
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from rnnconform.report.needs import MEANINGS, TAG, NeedsTable
from rnnconform.report.probes import probes_page
from rnnconform.report.problems import HEADINGS, Problem, find_problems, known_totals
from rnnconform.report.reproducing import install_line, install_lines, proved_with, script_of
from rnnconform.report.wording import release
from rnnconform.results.records import FAILING, KINDS, Result, Run
from rnnconform.results.storage import to_json
from rnnconform.targets import all_targets


def answers(run: Run, results: Sequence[Result]) -> dict[str, Any]:
    """A result is named by its place in `results`."""
    positions = {id(result): index for index, result in enumerate(results)}
    problems = find_problems(run)
    titles = {target: _title(target) for target in dict.fromkeys(result.target for result in results)}
    return {
        "kinds": KINDS,
        "known": known_totals(problems),
        "headings": HEADINGS,
        "ledger": run.ledger,
        "problems": [_problem(problem, positions) for problem in problems],
        "titles": titles,
        "needs": _needs(NeedsTable(results), titles, positions),
        "probes": probes_page(results),
        "installs": _installs(results),
        "scripts": _scripts(problems),
    }


def _title(target: str) -> str:
    route = all_targets().get(target)
    return route.title if route else target


def _problem(problem: Problem, positions: dict[int, int]) -> dict[str, Any]:
    examples = problem.examples
    remedies = (each.remedy for finding in examples[0].findings for each in finding.explanations)
    return {
        "title": problem.title,
        "group": problem.group,
        "silent": problem.silent,
        "bug": problem.bug and problem.bug.id,
        "remedy": next(remedies, ""),
        "targets": problem.targets,
        "package": problem.package,
        "releases": problem.releases,
        "results": [positions[id(result)] for result in examples],
    }


def _needs(table: NeedsTable, titles: dict[str, str], positions: dict[int, int]) -> dict[str, Any] | None:
    def cell(target: str, need: str) -> dict[str, Any]:
        results = table.rows[target].of(need)
        return {
            "answers": [{"outcome": answer.outcome, "text": answer.text} for answer in table.answers(target, need)],
            "fails": any(result.verdict in FAILING for result in results),
            "results": [positions[id(result)] for result in results],
        }

    rows = [
        {
            "target": target,
            "versions": _main_releases(row.results[0]),
            "device": row.results[0].device,
            "handedOver": bool(row.results[0].export_again),
            "dropped": row.dropped_in and {"versions": _main_releases(row.dropped_in), "reason": row.dropped_in.reason},
            "cells": [cell(target, need) for need in table.models],
        }
        for target, row in sorted(table.rows.items(), key=lambda pair: titles[pair[0]].lower().split(", "))
    ]
    needs = [{"name": need, "meaning": MEANINGS.get(need, "")} for need in table.models]
    return {"tag": TAG, "needs": needs, "rows": rows} if needs else None


def _main_releases(result: Result) -> dict[str, str]:
    names = result.route.values() or result.versions
    return {name: release(result.versions[name]) for name in names if name in result.versions}


def _installs(results: Sequence[Result]) -> dict[str, dict[str, dict[str, str]]]:
    """By target and environment."""
    lines: defaultdict[str, dict[str, dict[str, str]]] = defaultdict(dict)
    for result in results:
        if result.verdict != "unavailable" and result.environment not in lines[result.target]:
            lines[result.target][result.environment] = install_lines(result)
    return lines


def _scripts(problems: Sequence[Problem]) -> str:
    """By the id of the bug, and packed together: they have most of their lines in common."""
    texts = {problem.bug.id: script_of(problem.bug) for problem in problems if problem.bug}
    scripts = {bug: {"text": text, "install": install_line(proved_with(text))} for bug, text in texts.items() if text}
    return base64.b64encode(zlib.compress(to_json(list(scripts.items())))).decode()
