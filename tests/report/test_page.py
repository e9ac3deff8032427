"""The page, in a real browser."""

from dataclasses import replace

import pytest

from report.browser import LAPTOP, PHONE, expect
from report.runs import HOSTILE, MASK, crash, matrix, result, run_of
from rnnconform.results.findings import Curve, Finding, LikelyCause
from rnnconform.results.records import Environment, MatrixSummary, QuantizationSummary, Run, Tensor


@pytest.mark.parametrize("viewport", [LAPTOP, PHONE], ids=["laptop", "phone"])
def test_the_first_screen_shows_the_regression_and_its_releases(show, viewport):
    page = show(matrix(30), viewport=viewport)
    row = page.locator(".problem", has_text=MASK.reason)
    expect(row.get_by_label("keras 3.16.0 has it")).to_be_in_viewport(ratio=1)
    expect(row.get_by_label("keras 3.15.1 is free of it")).to_be_in_viewport(ratio=1)
    assert page.evaluate("document.documentElement.scrollWidth") <= viewport["width"]


def test_many_failures_do_not_push_the_regression_off_the_first_screen(show):
    run = matrix(30)
    for letter, each in zip("abcdefghijklmnopqrstuvwxyz", run.results[1:], strict=False):
        each.verdict, each.known, each.findings = "error", [], [crash(f"error {letter}")]
    page = show(run)
    expect(page.locator(".problem").first).to_contain_text("error ")
    expect(page.locator(".problem", has_text=MASK.reason)).to_be_in_viewport(ratio=1)


def test_filter_open_a_result_and_reload_its_link(show):
    page = show(matrix(60))
    for name, value in {"verdict": "known", "target": "keras", "cell": "rnn", "tag": "masked"}.items():
        page.get_by_label(name, exact=True).select_option(value)
    expect(page.locator("#count")).to_have_text("1 result in 1 case")
    page.get_by_label("Search").fill("no-such-word")
    expect(page.locator("#grid")).to_have_text("No result matches these filters.")
    page.get_by_label("Search").fill("PADDING seed:50")
    page.locator("#grid a.known").click()
    page.reload()

    dialog = page.get_by_role("dialog")
    expect(dialog.get_by_role("heading", level=2)).to_have_text(
        "masked[cell:rnn][direction:forward][seed:50] on Keras on TensorFlow"
    )
    for text in ("the mask is ignored from layer 2 on", "rnnconform run -k", "padded steps repeat the last output"):
        expect(dialog).to_contain_text(text)
    expect(dialog.locator("svg .over")).to_have_count(18)
    layers = dialog.get_by_role("region", name="Layers")
    expect(layers.get_by_role("row", name="torchscript+ort")).to_contain_text("5,120")
    expect(layers.get_by_role("row", name="The reference")).to_contain_text("4,960")

    dialog.get_by_role("link", name="keras 3.15.1: pass").click()
    expect(dialog.locator("svg .over")).to_have_count(0)
    dialog.get_by_role("button", name="Close").click()
    page.wait_for_url(lambda url: "case=" not in url)
    expect(page.get_by_label("tag", exact=True)).to_have_value("masked")
    expect(page.get_by_label("Search")).to_have_value("PADDING seed:50")


def test_a_feature_and_a_known_bug_open_into_their_cases(show):
    page = show(matrix(100))
    page.get_by_role("link", name="padding: post on keras 3.16.0: 2 known").click()
    expect(page.locator("#count")).to_have_text("2 results in 2 cases")
    page.go_back()
    expect(page.locator("#count")).to_have_text("2,400 results in 100 cases")
    page.locator(".title", has_text=MASK.reason).click()
    page.get_by_role("link", name="Show 4 results").click()
    expect(page.locator("#count")).to_have_text("4 results in 2 cases")
    expect(page.locator("#count")).to_be_in_viewport()


def test_every_case_can_be_reached_and_those_that_differ_picked_out(show):
    old = [result(f"case{n}", "pass", "3.15.1") for n in range(100)]
    page = show(run_of(*old, *(result(f"case{n}", "known" if n == 99 else "pass") for n in range(100))))
    names = page.locator("#grid tbody th")
    expect(names.first).to_have_text("case99")
    page.get_by_role("button", name="Show more").click()
    expect(names).to_have_count(100)
    page.get_by_label("Differs between releases").check()
    expect(names).to_have_text(["case99"])


def test_a_target_that_one_environment_lacks_takes_no_column_until_asked(show):
    absent = result(verdict="unavailable", target="keras+ort", environment="bare", versions={"onnx": "1.24.0"})
    page = show(run_of(result(target="keras+ort"), absent))
    expect(page.locator("#grid thead tr + tr th")).to_have_text(["keras3.16.0"])
    page.get_by_role("link", name="1 unavailable").click()
    expect(page.locator("#grid thead tr + tr th")).to_have_text(["bare", "keras3.16.0"])


def test_the_keyboard_alone_opens_a_result_and_returns_to_its_cell(show):
    page = show(run_of(*(result(case, "pass", version) for case in "ab" for version in ("3.15.1", "3.16.0"))))
    page.get_by_label("Differs between releases").focus()
    for key in ("Tab", "ArrowDown", "ArrowRight", "ArrowRight", "Enter"):
        page.keyboard.press(key)
    expect(page.get_by_role("dialog")).to_contain_text("b on Keras")
    page.keyboard.press("Escape")
    expect(page.get_by_role("link", name="pass: b on keras 3.16.0")).to_be_focused()


def test_a_likely_cause_is_marked_as_not_proven(show):
    likely = LikelyCause(formats=["tf32"], text="the size of TF32", remedy="turn it off")
    finding = Finding(kind="numeric", message="output is off", likely_cause=likely)
    page = show(run_of(result("a", "diverges", findings=[finding])))
    page.locator("#grid a.bad").click()
    for text in ("Likely cause, not proven", likely.text, likely.remedy):
        expect(page.get_by_role("dialog")).to_contain_text(text)


def test_a_quantised_result_says_what_was_left_in_float(show):
    matrices = [
        MatrixSummary(layer=0, part="input", quantized=False),
        MatrixSummary(layer=1, part="kernel", quantized=True),
    ]
    summary = QuantizationSummary(scheme="some-int8", matrices=matrices, left_in_float=["layer 1"], error=0.012)
    page = show(run_of(result("a", "diverges", findings=[crash("no")], quantization=summary)))
    page.locator("#grid a.bad").click()
    for text in ("some-int8", "up to 0.012 from the float network's", "Left in float: layer 1."):
        expect(page.get_by_role("dialog")).to_contain_text(text)


def test_the_page_follows_the_colour_scheme(show):
    page = show(run_of(result()), color_scheme="dark")
    expect(page.locator("html")).to_have_css("background-color", "rgb(19, 22, 27)")
    page.emulate_media(color_scheme="light")
    expect(page.locator("html")).to_have_css("background-color", "rgb(255, 255, 255)")


def test_users_text_stays_text(show):
    bug = replace(MASK, id=HOSTILE, reason=HOSTILE, link="javascript:console.log(1)")
    fields = {"environment": HOSTILE, "findings": [crash(HOSTILE)], "known": [HOSTILE], "resolved": {"tags": [HOSTILE]}}
    page = show(run_of(result(HOSTILE, "error", **fields), ledger=(bug,)))
    page.locator("#grid a.bad").click()
    page.reload()
    assert page.locator("#result-title bdi").text_content() == page.locator(".finding pre").text_content() == HOSTILE
    expect(page.locator("img, a[href^=javascript]")).to_have_count(0)


def test_a_comparison_of_two_models_needs_no_case_or_versions(show):
    tensor = Tensor(name="output", shape=[2, 3], expected_shape=[2, 4], agrees=False)
    curve = Curve(steps=[0, 1, 2], error=[0.0, None, 0.0], tolerance=[1e-6, 1e-6, None])
    findings = [Finding(kind="numeric", message="output is off", tensor="output", curve=curve)]
    bare = result("a.h5 against b.onnx", "diverges", target="b.onnx", versions={}, tensors=[tensor], findings=findings)
    page = show(run_of(bare))
    page.locator("#grid a.bad").click()
    expect(page.get_by_role("dialog")).to_contain_text("(2, 3), expected (2, 4)")
    expect(page.locator("svg .over")).to_have_count(1)
    assert not {"undefined", "null", "NaN", "false"} & set(page.locator("body").inner_text().split())


def test_an_environment_that_failed_to_install_is_shown(show):
    page = show(Run(environments=[Environment(name="latest", error="pip failed")], results=[]))
    expect(page.get_by_role("heading", level=1)).to_have_text("Nothing could be judged (incomplete run)")
    expect(page.get_by_text("latest could not run: pip failed")).to_be_in_viewport()
