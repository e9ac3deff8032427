"""Fill in "Which route is right" in docs/targets.md, by running cases/needs.rnn.yaml on every target.

It needs every extra. It fails if a result is neither right nor explained by the ledger.
"""

import argparse
import re
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from rnnconform.report.needs import Answer, NeedsTable
from rnnconform.results.records import Result
from rnnconform.results.storage import read_run
from rnnconform.suite.loading import BUILT_IN
from rnnconform.targets import DEFAULT, all_targets

PAGE = Path(__file__).with_name("targets.md")
CASES = BUILT_IN / "needs.rnn.yaml"
# Keras' export orders the nodes of a Loop differently each time, and OpenCV fails on some orders.
UNSTEADY = "| `keras+opencv` |"


def cell(answer: Answer) -> str:
    if answer.outcome == "inconclusive":
        sys.exit(f"{answer.results[0].case} is inconclusive on {answer.results[0].target}: {answer.results[0].reason}")
    if answer.outcome not in ("wrong", "raises"):
        return answer.text
    word = "**wrong**" if answer.outcome == "wrong" else answer.outcome
    bugs = Counter(result.known[0] for result in answer.results)
    return ", ".join(f"[{word}](upstream-bugs.md#{bug}) {count}/{answer.models}" for bug, count in sorted(bugs.items()))


def table(results: Sequence[Result]) -> str:
    needs = NeedsTable(results)
    rows = [["target", *needs.models], ["---"] * (1 + len(needs.models))]
    for target in dict.fromkeys((*DEFAULT, *sorted(all_targets()))):
        if target not in needs.rows:
            sys.exit(f"{target} is unavailable: {all_targets()[target].missing}")
        rows.append([f"`{target}`", *(", ".join(map(cell, needs.answers(target, need))) for need in needs.models)])
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def _steady(page: str) -> list[str]:
    return [line for line in page.splitlines() if not line.startswith(UNSTEADY)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true", help="change nothing, and fail if the table is out of date")
    only_check = parser.parse_args().check
    with tempfile.TemporaryDirectory() as folder:
        arguments = ["run", CASES, "-t", "*", "--strict", "--out", folder]
        if status := subprocess.run([sys.executable, "-m", "rnnconform", *arguments]).returncode:
            sys.exit(status)
        rows = table(read_run(Path(folder, "results.json")).results)
    text = PAGE.read_text()
    filled = re.sub(r"(<!-- from results -->\n).*?(<!-- end -->)", rf"\g<1>{rows}\n\g<2>", text, flags=re.DOTALL)
    if not only_check:
        PAGE.write_text(filled)
    elif _steady(filled) != _steady(text):
        sys.exit(f"{PAGE.name} is out of date; run python docs/make_routes.py. The results are:\n{rows}")


if __name__ == "__main__":
    main()
