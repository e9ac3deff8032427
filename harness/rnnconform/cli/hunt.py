"""`hunt`."""

import shlex
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from rnnconform.cli._app import Targets, app, say
from rnnconform.cli.run import Timeout, Workers, stop_on_signals
from rnnconform.results.errors import InputError

if TYPE_CHECKING:
    from rnnconform.search.hunt.folders import Kept
    from rnnconform.search.hunt.grouping import Suspect
    from rnnconform.search.hunt.rounds import Hunt

DEFAULT_CASES = 500
LOG_SECONDS = 15  # between lines of progress, where there is no terminal


@app.command()
def hunt(
    out: Annotated[Path, typer.Option(help="A new or empty folder. It gets a folder for each problem.")],
    targets: Targets = None,
    cases: Annotated[
        int | None, typer.Option(min=1, max=10**9, help=f"How many random cases to try. By default {DEFAULT_CASES}.")
    ] = None,
    minutes: Annotated[float | None, typer.Option(help="Draw cases until this time has passed.")] = None,
    seed: Annotated[int, typer.Option(help="Another seed draws other cases.")] = 0,
    workers: Workers = None,
    known: Annotated[
        list[Path] | None, typer.Option(help="A ledger of known bugs to skip, beside the built-in one.")
    ] = None,
    timeout: Timeout = None,
) -> None:
    """Look for new bugs with random cases.

    For each bug that no ledger lists, it writes a small case, a script that shows the bug, and a draft ledger entry.
    """
    from rnnconform.results.records import exit_status
    from rnnconform.runner.plan import Settings
    from rnnconform.runner.session import Session
    from rnnconform.search.hunt import folders
    from rnnconform.search.hunt.rounds import Hunt

    if cases is not None and minutes is not None:
        raise InputError("give --cases or --minutes, and not both")
    if minutes is not None and not 0 < minutes < float("inf"):
        raise InputError(f"--minutes {minutes:g}: give a number above 0")
    end = time.monotonic() + 60 * (minutes or float("inf"))
    # No export would be asked for again.
    settings = Settings(targets=targets or (), known=known or (), workers=workers, timeout=timeout, cache=False)
    kept: dict[Suspect, Kept] = {}
    stopped_by = stop_on_signals()
    with Session(settings) as session, _progress() as show:
        session.plan.read_ledgers()
        folders.prepare(out)
        search = Hunt(session, seed, show)
        try:
            for suspect in search.run(None if minutes else cases or DEFAULT_CASES, lambda: time.monotonic() < end):
                kept[suspect] = folders.keep(suspect, len(kept) + 1, out, session)
                say(_found(suspect, kept[suspect]))
        except KeyboardInterrupt:
            say("Stopped: keeping what was found.")
        finally:
            if search.waiting:
                file = folders.keep_unshrunk([check for check, _ in search.waiting], out)
                say(f"{file} has the failing cases that were not yet looked into.")
    say("\n".join(_summary(search, kept)))
    verdicts = [verdict for counts in search.verdicts.values() for verdict in counts]
    raise typer.Exit(128 + stopped_by[0] if stopped_by else exit_status(verdicts))


@contextmanager
def _progress() -> Iterator[Callable[[str], None]]:
    if sys.stderr.isatty() and sys.stdout.isatty():
        from rich.console import Console

        with Console(stderr=True).status("drawing cases", refresh_per_second=4) as status:
            yield status.update
        return
    last = time.monotonic()

    def log(text: str) -> None:
        nonlocal last
        if time.monotonic() > last + LOG_SECONDS:
            last = time.monotonic()
            typer.echo(text, err=True)

    yield log


def _found(suspect: "Suspect", kept: "Kept") -> str:
    from rnnconform.report.terminal import describe
    from rnnconform.search.hunt.folders import DRAFT
    from rnnconform.search.shrink.output import CASE_FILE, SCRIPT

    again = shlex.join(["rnnconform", "run", str(kept.folder.absolute() / CASE_FILE)])
    lines = [describe(replace(suspect.result, case=kept.folder.name, again=again))]
    lines += kept.case_file.splitlines()[2:]
    if not kept.repro.script:
        lines.append(f"  There is no {SCRIPT}: {kept.repro.trouble}.")
    elif kept.repro.trouble:
        lines.append(f"  {SCRIPT} does NOT reproduce the failure: {kept.repro.trouble}.")
    else:
        lines.append(f"  {SCRIPT} was run, and shows the failure.")
    state = "was tried, and makes the case known" if kept.draft_works else "does not yet make the case known"
    return "\n".join([*lines, f"  {DRAFT} {state}.", ""])


def _summary(search: "Hunt", kept: "dict[Suspect, Kept]") -> Iterator[str]:
    from rnnconform.report.wording import one_line, plural
    from rnnconform.targets import all_targets

    for name in search.session.plan.names:
        counts = ", ".join(f"{count:,} {verdict}" for verdict, count in sorted(search.verdicts[name].items()))
        yield f"{name}: {counts or all_targets()[name].missing or 'no case was run'}"
    for reason, count in sorted(search.doubts.items(), key=lambda doubt: (-doubt[1], doubt[0]))[:5]:
        yield f"inconclusive, {count:,}: {one_line(reason, 200)}"
    if search.known:
        yield f"passed over: {', '.join(f'{id} ({count:,})' for id, count in sorted(search.known.items()))}"
    for suspect, own in kept.items():
        names = sorted({suspect.check.target.name, *(check.target.name for check in suspect.failures)})
        yield f"NEW {own.folder}: {plural(max(len(suspect.failures), 1), 'failure')} on {', '.join(names)}"
    yield f"{plural(len(kept), 'new problem')} with --seed {search.seed} --cases {search.cases}"
