"""index.html: one file that needs no network. The scripts in assets/ draw it from the data gathered here.

The page parses only a small index when it opens. Whole results are packed a few cases at a time, and a pack is
opened when one of its results is.
"""

import base64
import zlib
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from html import escape
from importlib.resources import files
from string import Template
from typing import Any

from rnnconform.report.answers import answers
from rnnconform.report.columns import columns_of
from rnnconform.report.features import Feature, features_of, in_grid_order, is_setting
from rnnconform.report.labels import changes, label, search_terms
from rnnconform.report.terminal import summary
from rnnconform.report.wording import VERDICTS, gaps
from rnnconform.results.ordering import natural
from rnnconform.results.records import Result, Run
from rnnconform.results.storage import SIGNATURE, to_json

CASES_PER_PACK = 64
_STYLES = ("page.css", "answers.css")
_SCRIPTS = (
    "dom.js",
    "data.js",
    "search.js",
    "select.js",
    "history.js",
    "filters.js",
    "keyboard.js",
    "grid.js",
    "problems.js",
    "plot.js",
    "result.js",
    "needs.js",
    "probes.js",
    "main.js",
)


def render_page(run: Run) -> str:
    assets = files(__package__) / "assets"
    return Template((assets / "page.html").read_text("utf-8")).substitute(
        signature=SIGNATURE,
        style="\n".join((assets / name).read_text("utf-8") for name in _STYLES),
        summary=escape(summary(run)),
        data=to_json(_data(run)).replace(b"<", b"\\u003c").decode(),  # so that no text can close the script element
        script="\n".join((assets / name).read_text("utf-8") for name in _SCRIPTS),
    )


def _data(run: Run) -> dict[str, Any]:
    by_case: defaultdict[str, list[Result]] = defaultdict(list)
    for result in run.results:
        by_case[result.case].append(result)
    cases = list(by_case.values())
    results = [result for case in cases for result in case]
    columns = columns_of(results)
    column_numbers = {(column.target, column.environment): index for index, column in enumerate(columns)}
    features = [features_of(case[0].resolved) for case in cases]
    rows = {feature: index for index, feature in enumerate(_rows(features))}
    terms: dict[str, int] = {}
    own_terms = [[terms.setdefault(term, len(terms)) for term in search_terms(case[0].resolved)] for case in cases]
    return answers(run, results) | {
        "verdicts": VERDICTS,
        "environments": sorted(run.environments, key=lambda environment: natural(environment.name)),
        "gaps": gaps(run.environments),
        "columns": columns,
        "features": list(rows),
        "terms": list(terms),
        "cases": [
            {
                "name": case[0].case,
                "label": label(case[0].case, case[0].resolved),
                "changes": len(changes(case[0].resolved)),
                "terms": found_by,
                "features": [rows[feature] for feature in own if feature in rows],
                "columns": [column_numbers[result.target, result.environment] for result in case],
                "verdicts": [VERDICTS.index(result.verdict) for result in case],
            }
            for case, own, found_by in zip(cases, features, own_terms, strict=True)
        ],
        "casesPerPack": CASES_PER_PACK,
        "packs": [_pack(cases[start : start + CASES_PER_PACK]) for start in range(0, len(cases), CASES_PER_PACK)],
    }


def _rows(features: Sequence[Sequence[Feature]]) -> list[Feature]:
    """The features in the grid's order. An option's commonest value is the usual way, and gets no row."""
    counts = Counter(feature for own in features for feature in own)
    usual = {text.partition(":")[0]: (field, text) for (field, text), _ in reversed(counts.most_common())}
    return in_grid_order(row for row in counts if not is_setting(row) or row not in usual.values())


def _pack(cases: Sequence[Sequence[Result]]) -> str:
    """The fields of a case are stored once, and not in each of its results."""
    lean = [[case[0].resolved, [replace(result, case="", resolved={}) for result in case]] for case in cases]
    return base64.b64encode(zlib.compress(to_json(lean))).decode()
