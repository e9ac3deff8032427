"""`record`: keep a model's answers to the probes, for `compare`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from rnnconform.cli._app import app, say
from rnnconform.cli._model_options import Inputs, Model, Timeout, Trust, claim_from


@app.command()
def record(
    model: Model,
    out: Annotated[Path, typer.Option(metavar="FILE.npz", help="The recording to write.")],
    inputs: Inputs = None,
    batch: Annotated[
        int | None, typer.Option(help="Record only this batch size, for a runtime that takes no other.")
    ] = None,
    steps: Annotated[int | None, typer.Option(help="Record only this sequence length.")] = None,
    static: Annotated[bool, typer.Option("--static", help="Accept a model that runs at one length only.")] = False,
    trust: Trust = False,
    force: Annotated[bool, typer.Option("--force", help="Replace the file if it exists.")] = False,
    timeout: Timeout = 3600,
) -> None:
    """Save a model's outputs, to compare with later.

    `compare` takes the recording in place of a model: after an upgrade, or to judge a runtime on another machine.
    """
    from rnnconform.cli.run import stop_on_signals
    from rnnconform.models import isolation
    from rnnconform.models.recordings.recorder import RecordRequest, check_destination, record_to
    from rnnconform.report.terminal import printable
    from rnnconform.results.files import replacing

    check_destination(out, force=force)
    request = RecordRequest(claim_from(inputs=inputs, static=static), batch, steps, trust)
    stop_on_signals()
    try:
        with replacing(out) as scratch:
            lines, warnings = isolation.in_worker(record_to, model, scratch, request, timeout=timeout)
            check_destination(out, force=force)
    except isolation.Crashed as error:
        print(printable(f"{out} was not written: {error}"), file=sys.stderr)
        raise typer.Exit(1) from None
    say("\n".join([*lines, *warnings, f"recorded {model} in {out} ({out.stat().st_size / 1e6:.2f} MB)"]))
