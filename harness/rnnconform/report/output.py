"""The folder of a report: written whole or not at all, and never over a file of the user's."""

import gzip
import os
import zlib
from contextlib import ExitStack
from pathlib import Path

from rnnconform.report.junit import render_junit
from rnnconform.report.markdown import render_markdown
from rnnconform.report.page import render_page
from rnnconform.results.errors import InputError
from rnnconform.results.files import replacing
from rnnconform.results.records import Run
from rnnconform.results.storage import NAMES, SIGNATURE, write_run

_RENDERERS = {"index.html": render_page, "junit.xml": render_junit, "summary.md": render_markdown}


def write_report(run: Run, folder: Path, *, compress: bool = False, junit: bool = True) -> Path:
    """Write the results and every report made from them, and return the path of the page."""
    check_folder(folder, compress=compress, junit=junit)
    results, *reports = _names(compress, junit)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with ExitStack() as staged:  # nothing moves into place until all is written
            write_run(run, staged.enter_context(replacing(folder / results)))
            for name in reports:
                staged.enter_context(replacing(folder / name)).write_bytes(_RENDERERS[name](run).encode())
        for name in {*NAMES, *_RENDERERS} - {results, *reports}:
            if _is_ours(folder / name):  # it would tell of an earlier run
                (folder / name).unlink()
    except OSError as error:
        raise InputError(f"{folder}: cannot write the report: {error.strerror}") from None
    return folder / "index.html"


def check_folder(folder: Path, *, compress: bool = False, junit: bool = True) -> None:
    """Refuse a folder where a report cannot be written, or would replace something else. Creates nothing."""
    nearest = next(path for path in (folder, *folder.absolute().parents) if os.path.lexists(path))
    if not nearest.is_dir():
        raise InputError(f"{folder}: cannot write the report: {nearest} is not a folder")
    if not os.access(nearest, os.W_OK | os.X_OK):
        raise InputError(f"{folder}: cannot write the report: {nearest} is not writable")
    for path in (folder / name for name in _names(compress, junit)):
        if os.path.lexists(path) and not _is_ours(path):
            raise InputError(f"{path}: not {SIGNATURE}, so it will not be replaced; move it, or choose another folder")


def _names(compress: bool, junit: bool) -> list[str]:
    """Of the files to write, the results first."""
    plain, compressed = NAMES
    return [compressed if compress else plain, *(name for name in _RENDERERS if junit or name != "junit.xml")]


def _is_ours(path: Path) -> bool:
    if not path.is_file():
        return False
    try:
        with (gzip.open if path.suffix == ".gz" else open)(path, "rb") as file:
            return SIGNATURE.encode() in file.read(200)
    except (OSError, EOFError, zlib.error):
        return False
