"""The application that the commands register with, and the arguments that several share."""

from pathlib import Path
from typing import Annotated

import typer

app = typer.Typer(
    help="Check that LSTMs, GRUs and RNNs give the right numbers in each framework, exporter and runtime.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)

Paths = Annotated[
    list[Path] | None,
    typer.Argument(metavar="[PATH]...", help="Case files, or folders of *.rnn.yaml. By default, the built-in suite."),
]
Targets = Annotated[
    list[str] | None,
    typer.Option(
        "-t",
        "--target",
        help="Where to run: a name from `rnnconform targets`, or a pattern such as '*+ort'. May be repeated.",
    ),
]
Keywords = Annotated[
    str,
    typer.Option(
        "-k", metavar="EXPR", help="Select cases by their whole name, or by words as in pytest: 'gru and not mask'."
    ),
]


def say(text: str) -> None:
    """Print text that may hold a user's own."""
    from rnnconform.report.terminal import printable

    typer.echo(printable(text))
