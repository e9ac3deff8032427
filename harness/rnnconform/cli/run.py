"""`run` and `export`: the commands that start workers."""

import re
import signal
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, TypeVar

import typer

from rnnconform.cli._app import Keywords, Paths, Targets, app, say
from rnnconform.results.errors import InputError

if TYPE_CHECKING:
    from rnnconform.runner.jobs import Check
    from rnnconform.runner.plan import Plan

T = TypeVar("T")
Workers = Annotated[
    int | None,
    typer.Option(
        "-j", "--jobs", min=1, help="How many worker processes. By default one for each core, if memory allows."
    ),
]
Device = Annotated[str, typer.Option(metavar="cpu|cuda", help="Where the targets run.")]
NoCache = Annotated[bool, typer.Option("--no-cache", help="Neither read nor write cached exports.")]
Timeout = Annotated[
    float | None,
    typer.Option(
        min=0.001, max=1e6, help="Seconds before a worker counts as hung. By default 60, and more for a large case."
    ),
]


@app.command()
def run(
    paths: Paths = None,
    targets: Targets = None,
    keywords: Keywords = "",
    workers: Workers = None,
    out: Annotated[Path, typer.Option(help="The folder for results.json and the reports.")] = Path("reports/latest"),
    known: Annotated[
        list[Path] | None, typer.Option(help="A ledger: a file of known bugs that should not fail the run.")
    ] = None,
    strict: Annotated[bool, typer.Option("--strict", help="Fail when a known bug no longer shows.")] = False,
    no_cache: NoCache = False,
    shard: Annotated[
        str | None, typer.Option(metavar="I/N", help="Split the run into N equal parts, and run part I.")
    ] = None,
    exports: Annotated[Path | None, typer.Option(help="Judge the models that `export` wrote to this folder.")] = None,
    device: Device = "cpu",
    timeout: Timeout = None,
) -> None:
    """Run cases, judge the results, and write a report.

    Each case is built and run on each target, and its numbers are compared with a float64 reference. Exits 0 if all is
    as expected, 1 if something is wrong, 2 on bad input, and 3 if nothing could be judged.
    """
    from rnnconform.report.output import check_folder, write_report
    from rnnconform.report.terminal import summary
    from rnnconform.results.records import exit_status
    from rnnconform.runner import jobs, plan
    from rnnconform.runner.session import Session

    part = _parse_shard(shard) if shard is not None else None
    settings = plan.Settings(
        targets=targets or (),
        known=known or (),
        exports=exports,
        device=device,
        cache=not no_cache,
        workers=workers,
        timeout=timeout,
    )
    results, stopped_by = [], stop_on_signals()
    with Session(settings) as session:
        checks = _select(session.plan, paths, keywords)
        if part:
            checks = jobs.shard(checks, *part)
        check_folder(out)
        try:
            for result in _with_progress(session.run(checks), len(checks)):
                results.append(result)
        except KeyboardInterrupt:
            say("Stopped: keeping the results that are finished.")
    record = session.record(results, checks)
    (environment,) = record.environments
    environment.strict = strict
    if part:
        environment.shards, environment.shard_count = [part[0]], part[1]
    page = write_report(record, out)
    say(f"{summary(record)}\nreport: {page}")
    raise typer.Exit(128 + stopped_by[0] if stopped_by else exit_status((r.verdict for r in results), strict=strict))


@app.command()
def export(
    out: Annotated[Path, typer.Option(help="The folder for the exported models and manifest.json.")],
    paths: Paths = None,
    targets: Targets = None,
    keywords: Keywords = "",
    workers: Workers = None,
    no_cache: NoCache = False,
    timeout: Timeout = None,
) -> None:
    """Export the cases' models, to be run elsewhere.

    `run --exports` then judges them in another environment, which needs only the runtime.
    """
    from rnnconform.runner.exporting import exportable, write_exports
    from rnnconform.runner.plan import Settings
    from rnnconform.runner.session import Session

    stop_on_signals()
    with Session(Settings(targets=targets or (), cache=not no_cache, workers=workers, timeout=timeout)) as session:
        if not (checks := _select(session.plan, paths, keywords)):
            raise typer.Exit(3)
        jobs = exportable(session.plan, checks)
        made = list(_with_progress(write_exports(session, jobs, out), len(jobs)))
    ending = f"{made.count(True)} models exported to {out}"
    if not all(made):
        ending += f"; {made.count(False)} exports failed, which `run --exports` will report"
    say(ending)
    raise typer.Exit(0 if any(made) else 1)


def _select(plan: "Plan", paths: list[Path] | None, keywords: str) -> "list[Check]":
    checks = plan.checks(plan.load(paths or ()), keywords)
    if not checks:
        cause = f"-k {keywords!r} matches no case on these targets" if keywords else "no case runs on these targets"
        say(f"Nothing to do: {cause}; `rnnconform list` shows the cases.")
    return checks


def _parse_shard(text: str) -> tuple[int, int]:
    found = re.fullmatch(r"(\d{1,6})/(\d{1,6})", text)
    if not found or not 1 <= int(found[1]) <= int(found[2]):
        raise InputError(f"--shard {text}: write I/N, with I from 1 to N, such as 1/4")
    return int(found[1]), int(found[2])


def stop_on_signals() -> list[int]:
    """The first Ctrl-C or SIGTERM raises KeyboardInterrupt; later ones must not break the cleaning up."""
    received: list[int] = []

    def stop(number: int, frame: object) -> None:
        received.append(number)
        if len(received) == 1:
            raise KeyboardInterrupt

    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, stop)
    return received


def _with_progress(items: Iterator[T], total: int) -> Iterable[T]:
    if not sys.stderr.isatty():
        return items
    from rich.console import Console
    from rich.progress import track

    return track(items, "running", total, console=Console(stderr=True), transient=True, refresh_per_second=4)
