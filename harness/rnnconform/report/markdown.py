"""A short Markdown summary, for a CI job's page or a pull request."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from html import escape
from itertools import groupby

from rnnconform.report.problems import HEADINGS, Problem, find_problems, known_totals
from rnnconform.report.terminal import printable
from rnnconform.report.wording import gaps, one_line, packages, some, subject, totals
from rnnconform.results.ordering import natural
from rnnconform.results.records import KINDS, Run
from rnnconform.results.storage import SIGNATURE

MOST_ROWS = 15  # of a table of problems


def render_markdown(run: Run) -> str:
    blocks = [f"<!-- {SIGNATURE} -->", f"## rnnconform: {totals(run.results)}"]
    blocks += [f"**Incomplete:** {_literal(gap)}" for gap in gaps(run.environments)]
    found = find_problems(run)
    if known := known_totals(found):
        blocks.append(f"{known}.")
    for group, members in groupby(found, key=lambda problem: problem.group):
        problems = list(members)
        header = ["What is wrong", "Targets", "Seen in", "Not in", "Results", "Example"]
        blocks += [f"### {HEADINGS[group]}", _table(header, map(_row, problems[:MOST_ROWS]))]
        if len(problems) > MOST_ROWS:
            blocks.append(f"And {len(problems) - MOST_ROWS:,} more, in index.html.")
    columns = defaultdict(list)
    for result in run.results:
        columns[result.environment, result.target].append(result)
    rows = [
        [_literal(environment), _literal(subject(results[0])), totals(results)]
        for (environment, _), results in sorted(columns.items(), key=lambda column: natural(" ".join(column[0])))
    ]
    if rows:
        blocks += ["### Verdicts", _table(["Environment", "Target", "Verdicts"], rows)]
    return "\n\n".join(blocks) + "\n"


def _row(problem: Problem) -> list[str]:
    def releases(versions: list[str]) -> str:
        return f"{problem.package} {', '.join(versions)}" if versions else ""

    free = releases(problem.versions("clear")) or packages(problem.bug.free if problem.bug else {})
    kind = f" (A {KINDS[problem.bug.kind]}.)" if problem.bug and problem.bug.kind != "bug" else ""
    texts = [problem.title + kind, some(problem.targets, 6), releases(problem.versions("seen")), free]
    return [*map(_literal, texts), str(len(problem.results)), _literal(problem.examples[0].case)]


def _table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in [header, ["---"] * len(header), *rows])


def _literal(text: str) -> str:
    """Text that Markdown shows as it is, on one line: no tag, emphasis, link or end of a table cell."""
    line = escape(printable(one_line(text, 400)), quote=False)
    return re.sub(r"[|\\`*\[\]~$@]|(?<![^\W_])_|_(?![^\W_])|:(?=//)|(?<=www)\.", r"\\\g<0>", line)
