"""What `check` found, as text, as JSON, and as a folder of reports and artifacts."""

import os
import platform
import shutil
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rnnconform.judge.conclusion import overall
from rnnconform.judge.models.checks import ModelCheck
from rnnconform.judge.models.probes import PROBES
from rnnconform.models import rendering
from rnnconform.models.checker import ORIGINAL, RouteCheck
from rnnconform.report.output import check_folder, write_report
from rnnconform.report.probes import KEY, Standing
from rnnconform.report.terminal import describe, printable
from rnnconform.report.wording import plural
from rnnconform.results.errors import InputError
from rnnconform.results.records import FAILING, Environment, Result, Run
from rnnconform.results.storage import NAMES
from rnnconform.targets import all_targets
from rnnconform.targets.versions import versions_of

if TYPE_CHECKING:
    from rnnconform.models.checking import Checked

ENVIRONMENT = "check"
_MARKS = {"pass": "ok", "diverges": "FAIL", "error": "FAIL", "inconclusive": "?"}


def as_text(checked: "Checked") -> str:
    blocks = [*_failures(checked), "\n".join(_table(checked)), "\n".join([*_remarks(checked), _ending(checked)])]
    return printable("\n\n".join(blocks))


def as_json(checked: "Checked") -> dict[str, Any]:
    routes = [
        (rendering.as_json(row.comparison) if row.comparison else {"summary": row.reason})
        | {"route": row.route, "verdict": row.verdict, "versions": _versions(row), "files": list(map(str, row.files))}
        for row in checked.rows
    ]
    return {"verdict": checked.verdict, "summary": _summary(checked), "model": checked.name, "routes": routes}


def check_out(folder: Path, *, force: bool) -> None:
    """Before any work. Creates nothing."""
    check_folder(folder)
    for name in () if force else (*NAMES, *all_targets()):
        if os.path.lexists(folder / name):
            raise InputError(
                f"{folder / name}: it exists already; pass --force to replace it, or choose another folder"
            )


def write(checked: "Checked", folder: Path, again: str) -> dict[str, list[Path]]:
    """The reports, and a folder for each route that passed. Gives each route's files."""
    kept = {row.route: row.files for row in checked.rows if row.verdict == "pass" and row.files}
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".", dir=folder) as scratch:
        for route, files in kept.items():
            Path(scratch, route).mkdir()
            for file in files:
                copy = shutil.copytree if file.is_dir() else shutil.copyfile
                copy(file, Path(scratch, route, file.name))
        results = [result for row in checked.rows for result in _results(checked, row, again)]
        versions = {package: version for result in results for package, version in result.versions.items()}
        environment = Environment(
            name=ENVIRONMENT, versions=versions, python=platform.python_version(), device=checked.request.device
        )
        write_report(Run(environments=[environment], results=results), folder)
        for route in (row.route for row in checked.rows[1:] if row.applies):
            if os.path.lexists(folder / route):  # if the route has failed now, it would pass for one that passed
                (folder / route).rename(Path(scratch, f"old {route}"))
            if route in kept:
                Path(scratch, route).rename(folder / route)
    return {route: [folder / route / file.name for file in files] for route, files in kept.items()}


def _versions(row: RouteCheck) -> dict[str, str]:
    return {} if row.route == ORIGINAL else versions_of(all_targets()[row.route].packages)


def _results(checked: "Checked", row: RouteCheck, again: str = "") -> list[Result]:
    untried = Result(case=next(iter(PROBES)), target="", environment="", verdict=row.verdict, reason=row.reason)
    results = rendering.as_run(row.comparison, again).results if row.comparison else [untried]
    for result in results:
        result.resolved = {KEY: _standing(checked, row, result.resolved.get(KEY))}
    steps = {} if row.route == ORIGINAL else all_targets()[row.route].steps
    shared: dict[str, Any] = {"environment": ENVIRONMENT, "file": checked.name, "versions": _versions(row)}
    return [replace(result, target=row.route, route=steps, **shared) for result in results]


def _standing(checked: "Checked", row: RouteCheck, compared: Standing | None) -> Standing:
    summary = compared["summary"] if compared else row.reason
    return Standing(
        command="check",
        conclusion=_ending(checked),
        verdict=row.verdict,
        summary=f"{checked.name} by itself, before any route" if row.route == ORIGINAL else summary,
        is_probe=not compared or compared["is_probe"],
        ran=bool(compared and compared["ran"]),
        shown=compared["shown"] if compared else row.reason,
    )


def _failures(checked: "Checked") -> Iterator[str]:
    """Routes that fail in the same words are told of once."""
    alike: dict[tuple[str, ...], list[Result]] = defaultdict(list)
    for row in checked.rows:
        for result in (result for result in _results(checked, row) if result.findings):
            words = (finding.message.replace(row.route, "") for finding in result.findings)
            alike[result.case, *words].append(replace(result, notes=[]))
    for first, *others in alike.values():
        yield describe(first) + (f"\n  the same on {', '.join(other.target for other in others)}" if others else "")


def _table(checked: "Checked") -> list[str]:
    rows = [["route", "verdict", *PROBES, "weights", "shown on"]]
    for row in (row for row in checked.rows if row.verdict != "unavailable"):  # a remark tells of those
        probes = row.comparison.probes if row.comparison else []
        marks = [_mark([one for one in probes if one.name == name]) for name in PROBES]
        weights = _mark(row.comparison.layers if row.comparison and probes else [])
        shown = ", and ".join(probes[0].compared) if row.verdict == "pass" and probes else ""
        rows.append([row.route, row.verdict, *marks, weights, shown])
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["  ".join(map(str.ljust, cells, widths)).rstrip() for cells in rows]


def _mark(checks: list[ModelCheck]) -> str:
    ran = [check for check in checks if check.compared or check.findings or check.doubts]
    return _MARKS[overall(check.verdict for check in ran)] if ran else "-"


def _remarks(checked: "Checked") -> Iterator[str]:
    remarks: dict[tuple[str, str], list[str]] = defaultdict(list)
    for row in checked.rows:
        texts: list[tuple[str, str]] = [(row.verdict, row.reason)] if row.reason else []
        if (comparison := row.comparison) and row.verdict not in FAILING:
            texts += [("in doubt", text) for text in comparison.doubts[:1]]
            texts += [("convention", text) for text in comparison.conventions]
            texts += [(str(comparison.rounding), rendering.error_text(error)) for error in comparison.errors]
        for text in dict.fromkeys(texts):
            remarks[text].append(row.route)
    return (f"{kind} ({', '.join(routes)}): {text}" for (kind, text), routes in remarks.items())


def _ending(checked: "Checked") -> str:
    return f"{checked.verdict.upper()}: {_summary(checked)}"


def _summary(checked: "Checked") -> str:
    own, *routes = checked.rows
    name, passed = checked.name, [row.route for row in routes if row.verdict == "pass"]
    if own.verdict in FAILING:
        return f"{name} fails before any export; mend that first"
    if not routes:
        found = "passes its own checks; no route was checked" if own.verdict == "pass" else "was not judged"
        return f"{name} {found}"
    tried = [row for row in routes if row.applies]
    if not tried:
        return f"no route could be tried for {name}"
    return f"{name} survives {len(passed)} of {plural(len(tried), 'route')}" + (
        f": {', '.join(passed)}" if passed else ""
    )
