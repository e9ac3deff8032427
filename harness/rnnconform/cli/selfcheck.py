"""`selfcheck`: which faults can the cases see?"""

import json
import textwrap
from dataclasses import astuple
from typing import Annotated

import typer

from rnnconform.cli._app import Paths, app, say
from rnnconform.cli.run import Workers, stop_on_signals

COUNTS = ("planted", "caught", "named", "inconclusive")


@app.command()
def selfcheck(
    paths: Paths = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON document.")] = False,
    times: Annotated[int, typer.Option(min=1, help="In how many cases to plant each fault.")] = 20,
    workers: Workers = None,
) -> None:
    """Find which faults your cases would miss.

    It simulates each fault in the catalogue, such as a dropped bias, and counts how often the cases catch it and name
    it. No framework is needed.
    """
    from rnnconform.results.storage import to_plain
    from rnnconform.runner.resources import default_workers
    from rnnconform.search.selfcheck import selfcheck
    from rnnconform.suite.loading import load

    stop_on_signals()
    tallies = selfcheck([written.case for written in load(paths or ())], times, workers or default_workers())
    totals = {count: sum(getattr(tally, count) for tally in tallies) for count in COUNTS}
    missed = [tally.name for tally in tallies if tally.planted and not tally.caught]
    unplanted = [tally.name for tally in tallies if not tally.planted]
    if as_json:
        print(json.dumps({"faults": to_plain(tallies), **totals, "unseen": missed + unplanted}, indent=2))
    else:
        for name, *counts in [("fault", *COUNTS), *map(astuple, tallies), ("all", *totals.values())]:
            say(f"{name:<32}" + "".join(f"{n:>{len(title) + 2}}" for n, title in zip(counts, COUNTS, strict=True)))
        for names, why in (
            (missed, "Planted, but never caught"),
            (unplanted, "No case has a result that these change"),
        ):
            if names:
                say("\n" + textwrap.fill(f"{why}: {', '.join(names)}", 100))
        unseen = len(missed + unplanted)
        say(f"\nThese cases cannot see {unseen} of {len(tallies)} faults." if unseen else "\nEvery fault is caught.")
    raise typer.Exit(1 if missed else 0 if totals["planted"] else 3)
