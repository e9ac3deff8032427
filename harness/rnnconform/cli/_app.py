"""The application that the commands register with, and the arguments that several share."""

from pathlib import Path
from typing import Annotated

import typer

app = typer.Typer(
    help="Check recurrent networks across Keras, PyTorch and ONNX Runtime: are the numbers right, who is wrong, why?",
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
    list[str] | None, typer.Option("-t", "--target", help="A target, or a pattern such as '*+ort'. May be repeated.")
]
Keywords = Annotated[
    str, typer.Option("-k", metavar="EXPR", help="A case's whole name, or words joined by and, or and not.")
]


def say(text: str) -> None:
    """Print text that may hold a user's own."""
    from rnnconform.report.terminal import printable

    typer.echo(printable(text))
