"""The table of ordinary needs by route."""

from dataclasses import replace

import pytest

from report.browser import LAPTOP, PHONE, expect
from report.runs import HOSTILE, crash, result, run_of
from rnnconform.report.needs import NeedsTable
from rnnconform.results.records import MatrixSummary, QuantizationSummary
from rnnconform.targets import all_targets


def model(case, verdict="pass", version="3.16.0", need="padded", **fields):
    return result(case, verdict, version, resolved={"tags": ["needs", need]}, **fields)


def said(*results):
    return [answer.text for answer in NeedsTable(results).answers("keras", "padded")]


def quantised(*matrices):
    summaries = [MatrixSummary(layer=0, part="input", quantized=one) for one in matrices]
    return QuantizationSummary(scheme="int8", matrices=summaries, left_in_float=[] if all(matrices) else ["layer 1"])


def test_every_route_has_a_title_of_its_own():
    assert len({route.title for route in all_targets().values()}) == len(all_targets())
    assert all_targets()["torch+ort"].title == "PyTorch, dynamo exporter, ONNX Runtime"


@pytest.mark.parametrize(
    ("verdicts", "texts"),
    [
        (["pass", "fixed"], ["right"]),
        (["pass", "unsupported"], ["right on 1/2"]),
        (["unsupported", "unsupported"], ["unsupported"]),
        (["pass", "inconclusive"], ["inconclusive 1/2"]),
        (["error", "pass", "known", "diverges"], ["wrong 2/4", "raises 1/4"]),
    ],
)
def test_a_need_is_right_only_if_every_model_is(verdicts, texts):
    assert said(*(model(str(number), verdict) for number, verdict in enumerate(verdicts))) == texts


def test_a_model_that_a_route_did_not_run_is_not_counted_as_right():
    assert said(model("a"), model("b", target="torch")) == ["right on 1/2"]


@pytest.mark.parametrize(
    ("matrices", "text"), [([True], "right"), ([False], "left in float 1/1"), ([True, False], "part in float 1/1")]
)
def test_a_quantised_model_that_was_left_in_float_says_so(matrices, text):
    assert said(model("a", quantization=quantised(*matrices))) == [text]


def test_the_newest_release_answers_and_exports_that_were_handed_over_come_last():
    handed_over = model("a", "error", "3.17.0", export_again="rnnconform export")
    absent = model("a", "unavailable", "4.0")
    assert said(model("a", "known", "3.10.0"), model("a", "pass", "3.9.0"), handed_over, absent) == ["wrong 1/1"]
    assert said(handed_over) == ["raises 1/1"]


def test_a_route_that_was_dropped_names_the_last_release_that_had_it(show):
    gone = model("a", "unsupported", "4.0", reason="it was taken out")
    page = show(run_of(model("a", "known", "3.9.0"), model("a", "pass", "3.16.0"), gone))
    row = page.locator("#needs tbody tr")
    expect(row).to_contain_text("Gone in keras 4.0: it was taken out. This row is of keras 3.16.0")
    expect(row.locator("td")).to_have_text("✓ right")


def test_a_run_without_such_cases_has_no_table(show):
    expect(show(run_of(result())).locator("#needs")).to_be_hidden()


def test_every_cell_opens_exactly_what_it_counts(show):
    verdicts = {"padded": ["pass", "known", "error"], "text": ["pass", "unsupported"], HOSTILE: ["inconclusive"]}
    newest = [
        model(f"{need}{number}", verdict if target == "keras" else "pass", need=need, target=target)
        for need, own in verdicts.items()
        for number, verdict in enumerate(own)
        for target in ("keras", "keras+ort")
    ]
    older = [replace(one, environment="old", versions={"keras": "3.9.0"}) for one in newest]
    twin = [replace(one, environment="latest") for one in newest]
    page = show(run_of(*older, *newest, *twin, result("no need", resolved={"tags": ["padded"]})))
    cells = page.locator("#needs .answer")
    texts = ["✕ wrong 1/3▲ raises 1/3unexplained", "✓ right on 1/2", "? inconclusive 1/1", *["✓ right"] * 3]
    expect(cells).to_have_text(texts)
    expect(page.locator("img")).to_have_count(0)
    for cell, (target, need) in zip(
        cells.all(), [(t, n) for t in ("keras", "keras+ort") for n in verdicts], strict=True
    ):
        cell.click()
        wanted = {(f"{need}{number}", target) for number in range(len(verdicts[need]))}
        expect(page.locator("#count")).to_contain_text(f"{len(wanted)} result")
        expect(page.locator("#count")).to_be_in_viewport()
        states = page.locator("#grid td a").evaluate_all(
            "all => all.map(a => Object.fromEntries(new URLSearchParams(a.hash.slice(1))))"
        )
        assert sorted((state["case"], state["on"]) for state in states) == sorted(wanted)
        assert "old" not in {state["in"] for state in states}


@pytest.mark.parametrize("viewport", [LAPTOP, PHONE], ids=["laptop", "phone"])
def test_failures_and_regressions_are_seen_above_all_the_routes(show, viewport):
    routes = [model("a", target=target) for target in all_targets()]
    regression = result("b", "pass", "3.15.1"), result("b", "known")
    page = show(run_of(*routes, *regression, result("c", "error", findings=[crash("it broke")])), viewport=viewport)
    expect(page.locator(".problem", has_text="it broke")).to_be_in_viewport(ratio=1)
    expect(page.locator(".notice")).to_contain_text("keras 3.16.0 (1)")
    expect(page.locator(".notice")).to_be_in_viewport(ratio=1)
    assert page.evaluate("document.documentElement.scrollWidth") <= viewport["width"]
    page.locator(".notice a").click()
    expect(page.locator(".regression .problem")).to_be_in_viewport()
