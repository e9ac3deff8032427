"""One result in a real browser, from real runs: its text, its table and its plot must say the same."""

import random
import re
from dataclasses import replace

import pytest

from commands import Project
from report.browser import PHONE, expect
from report.runs import result, run_of
from rnnconform.results.findings import tensor_title
from rnnconform.results.records import Count, LayerSummary
from rnnconform.results.storage import read_run

CASES = """
    x-ort: &ort {targets: [onnx+ort]}
    cases:
      - {<<: *ort, name: right, cell: lstm}
      - {<<: *ort, name: state, cell: lstm, layers: 2, initial_state: random, lengths: [6, 0, 3]}
      - {<<: *ort, name: refused, cell: lstm, options: {onnx: {layout: 1}}}
      - {<<: *ort, name: chaotic, cell: gru, units: 32, steps: 150, scale: 0.3, weight_scale: 12}
      - {<<: *ort, name: overflows, cell: rnn, activation: relu, units: 32, steps: 150, weight_scale: 60}
      - {<<: *ort, name: mended, cell: gru, returns: last}
      - {<<: *ort, name: projected, cell: lstm, projection: 2}
      - {name: relu, cell: lstm, activation: relu, targets: [onnx+onnxref]}
      - {name: padded, cell: gru, lengths: [6, 2, 4], targets: [onnx+onnxref]}
"""
LEDGER = """
    known:
      - {id: pads, step: onnxref, when: {cell: gru}, fault: mask_ignored, reason: It reads the padding.}
      - {id: gone, step: ort, when: {returns: last}, error: {code: raised}, reason: It was mended.}
"""
VERDICTS = {
    "right": "pass",
    "state": "diverges",
    "refused": "error",
    "chaotic": "pass",
    "overflows": "inconclusive",
    "mended": "fixed",
    "projected": "unsupported",
    "relu": "diverges",
    "padded": "known",
}
NO_PLOT = {"refused": "it stopped before", "mended": "the output has no steps", "projected": "nothing was run"}


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("judged"))
    project.write("my.rnn.yaml", CASES)
    project.write("known.yaml", LEDGER)
    outcome = project.run("my.rnn.yaml", "-j", 1)
    assert {case: verdict for (case, _), verdict in outcome.verdicts.items()} == VERDICTS, outcome.text
    return read_run(outcome.folder)


def opened(page, one):
    state = {"case": one.case, "on": one.target, "in": one.environment}
    page.evaluate("state => { location.hash = new URLSearchParams(state) }", state)
    expect(page.locator("#result-title bdi")).to_have_text(one.case)
    return page.get_by_role("dialog")


def tensor_rows(dialog):
    rows = dialog.get_by_role("region", name="Tensors").locator("tbody tr")
    cells = rows.evaluate_all("rows => rows.map(row => [...row.cells].map(cell => cell.textContent))")
    return {name: rest for name, _, *rest in cells}


def test_text_table_and_plot_agree_for_every_sort_of_result(show, run):
    page = show(run)
    for one in run.results:
        dialog = opened(page, one)
        expect(dialog.locator(".chip").first).to_contain_text(one.verdict)
        assert not {"undefined", "null", "NaN", "false"} & set(dialog.inner_text().split())
        assert not re.search(r"\b[hc]\.\d|layer 0", dialog.inner_text())
        rows, figures = tensor_rows(dialog), dialog.locator("figure").all()
        assert list(rows) == [tensor_title(tensor.name) for tensor in one.tensors]
        if one.case in NO_PLOT:
            assert not figures
            expect(dialog.locator(".no-plot")).to_contain_text(NO_PLOT[one.case])
        elif not one.findings:
            assert (len(figures), dialog.locator("svg .over").count()) == (1, 0)
        else:
            messages = zip(dialog.locator(".finding pre").all_text_contents(), one.findings, strict=True)
            numeric = [message for message, finding in messages if finding.kind == "numeric"]
            assert numeric
            for message, figure in zip(numeric, figures, strict=True):
                name, error, bound = re.search(r"([\w ]+) is off by (\S+) \(tolerance (\S+)\)", message).groups()
                assert rows[name.strip()] == [error, bound, "✕ no"]
                assert figure.locator("figcaption b").text_content() == name.strip()
                marked = [re.findall(r"\d[\d.e+-]*", text) for text in figure.locator(".over").all_text_contents()]
                assert [error, bound] in [point[1:] for point in marked]
                assert max(float(point[1]) for point in marked) == float(error)


def test_steps_that_were_not_judged_are_a_span_and_never_an_error_of_0(show, run):
    page = show(run)
    for one in (one for one in run.results if one.case in ("chaotic", "overflows")):
        dialog = opened(page, one)
        judged = sum(tolerance is not None for tolerance in one.curve.tolerance)
        assert 0 < dialog.locator("svg circle").count() == judged < len(one.curve.steps)
        expect(dialog.locator("svg .unjudged").last).to_contain_text(f"to {one.curve.steps[-1]}: not judged")
        assert tensor_rows(dialog)["h of layer 1"] == ["", "", "? not judged"]
        assert tensor_rows(dialog)["output"][-1] == "? not judged in full"


def test_a_right_output_is_not_drawn_for_a_wrong_state_that_has_no_curve(show, run):
    (state,) = (one for one in run.results if one.case == "state")
    older = replace(state, findings=[replace(finding, curve=None) for finding in state.findings])
    stopped = [replace(run.environments[0], interrupted=True)]
    page = show(replace(run, environments=stopped, results=[older]))
    expect(page.get_by_role("heading", level=1)).to_have_text("1 result fails (incomplete run)")
    dialog = opened(page, older)
    expect(dialog.locator("figure")).to_have_count(0)
    expect(dialog.locator(".no-plot")).to_contain_text("no error by step")


def test_on_a_phone_nothing_is_clipped_and_close_stays_in_view(show, run):
    page = show(run, viewport=PHONE)
    dialog = opened(page, next(one for one in run.results if one.case == "state"))
    dialog.get_by_text("Every field of the case").scroll_into_view_if_needed()
    expect(dialog.get_by_role("button", name="Close")).to_be_in_viewport(ratio=1)
    clipped = "all => all.filter(e => e.scrollWidth > e.clientWidth + 1 || e.scrollHeight > e.clientHeight + 1).length"
    assert page.locator("dialog .scroll, dialog > div, #result-title, .problem .what").evaluate_all(clipped) == 0


def test_figures_are_written_as_python_writes_them(show):
    draw = random.Random(0)
    values = [0.0, 0.125, 0.375, 0.155, 12.5, 99.5, 1e-4, 9.96e-5, 10.0, 100.0, 1e-300, 5e-324]
    values += [draw.uniform(1, 10) * 10.0 ** draw.randint(-12, 5) for _ in range(300)]
    page = show(run_of(result()))
    source = re.search(r"(?s)function figure\(.*?\n}", page.content()).group()
    assert page.evaluate(f"values => values.map({source})", values) == [f"{value:.2g}" for value in values]


def test_the_gap_in_parameters_is_explained_from_either_side(show):
    def counted(target, stored, note):
        count = Count(stored=stored, expected=stored, effective=40)
        layers = [LayerSummary(name="layer 1", shape=[2], expected_shape=[2], params=count)]
        return result(target=target, params=count, params_note=note, layers=layers)

    both = counted("keras", 40, ""), counted("torch", 48, "It keeps a second bias.")
    for one in both:
        expect(opened(show(run_of(*both)), one).get_by_role("region", name="Layers")).to_contain_text("a second bias")


def test_a_release_that_two_environments_have_is_offered_once(show):
    results = result(version="3.15.1"), result(), result(environment="latest")
    dialog = opened(show(run_of(*results)), results[2])
    expect(dialog.locator(".strip a")).to_have_text(["✓ keras 3.15.1: pass", "✓ keras 3.16.0: pass"])
