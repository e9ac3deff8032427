"""`check`: a user's own model, down every route."""

import json
import shlex
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from rnnconform.cli._app import Targets, app, say
from rnnconform.cli._model_options import AsJson, Atol, Inputs, Model, Outputs, Rtol, Timeout, Trust, claim_from
from rnnconform.cli.run import Device, stop_on_signals

if TYPE_CHECKING:
    from rnnconform.models.checker import RouteCheck


@app.command()
def check(
    model: Model,
    targets: Targets = None,
    quantize: Annotated[
        str | None, typer.Option(metavar="dynamic", help="Quantise to int8 with each route's own tool.")
    ] = None,
    arithmetic: Annotated[
        str, typer.Option(metavar="native|full", help="Leave reduced precision as each runtime has it, or turn it off.")
    ] = "native",
    device: Device = "cpu",
    inputs: Inputs = None,
    outputs: Outputs = None,
    static: Annotated[bool, typer.Option("--static", help="Export for one length only: that of --inputs.")] = False,
    atol: Atol = None,
    rtol: Rtol = None,
    trust: Trust = False,
    as_json: AsJson = False,
    out: Annotated[
        Path | None, typer.Option(help="A folder for the reports, and the exported models that pass.")
    ] = None,
    force: Annotated[bool, typer.Option("--force", help="Replace what an earlier check left in that folder.")] = False,
    timeout: Timeout = 600,
) -> None:
    """Find which ways of deploying your model are right.

    The model is exported in every installed way that its framework has. Each export is run in its runtime, and compared
    with the original on many inputs.
    """
    from rnnconform.models import check_output, checking
    from rnnconform.models.checker import CheckRequest
    from rnnconform.results.records import exit_status

    request = CheckRequest(
        claim=claim_from(inputs=inputs, outputs=outputs, static=static, atol=atol, rtol=rtol),
        targets=targets or (),
        quantize=quantize,
        arithmetic=arithmetic,
        device=device,
        trust=trust,
        timeout=timeout,
    )
    stop_on_signals()
    again = shlex.join(["rnnconform", *sys.argv[1:]])
    checked = checking.check(model, request, out=out, force=force, again=again, progress=_show)
    if as_json:
        print(json.dumps(check_output.as_json(checked), indent=2))
    else:
        kept = [f"kept: {row.files[0]}" for row in checked.rows if row.files]
        say("\n".join([str(checked), *kept, *([f"report: {out / 'index.html'}"] if out else [])]))
    raise typer.Exit(exit_status([checked.verdict]))


def _show(row: "RouteCheck", number: int, total: int) -> None:
    print(f"[{number}/{total}] {row.route}: {row.verdict}", file=sys.stderr, flush=True)
