"""The command line. Each module of this package holds one command, or a few that belong together.

Commands import what they need when they run, so that `--help` and a mistake in a case file answer at once.
"""

import importlib
import pkgutil
import sys

from rnnconform.cli._app import app
from rnnconform.cli._streams import outliving_readers
from rnnconform.results.errors import InputError


def main() -> None:
    for module in pkgutil.iter_modules(__path__):
        importlib.import_module(f"{__name__}.{module.name}")
    with outliving_readers():
        try:
            app(prog_name="rnnconform")
        except (InputError, OSError) as error:
            from rnnconform.report.terminal import printable

            print(printable(str(error)), file=sys.stderr)
            sys.exit(2)
