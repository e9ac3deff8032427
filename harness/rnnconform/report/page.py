"""index.html."""

from html import escape

from rnnconform.report.terminal import summary
from rnnconform.report.wording import SIGNATURE
from rnnconform.results import Run


def render_page(run: Run) -> str:
    return f'<!doctype html>\n<!-- {SIGNATURE} -->\n<meta charset="utf-8"><pre>{escape(summary(run))}</pre>'
