from report.runs import MASK, crash, result, run_of, wrong_numbers
from rnnconform.report.terminal import describe, printable, summary


def test_printable_shows_what_would_move_the_cursor_or_reorder_the_line():
    assert printable("a\x1b[2J\r\u202e\udc80\né 層") == "a\\x1b[2J\\r\\u202e\\udc80\né 層"


def test_a_divergence_says_where_how_much_why_and_what_next():
    failing = result("masked", "diverges", findings=[wrong_numbers(), wrong_numbers()], notes=["judged step by step"])
    assert describe(failing).splitlines() == [
        "DIVERGES masked on keras 3.16.0",
        "  h of layer 2 is off by 0.17 (tolerance 2.1e-06), first at step 2 of row 2",
        "  h of layer 2 is off by 0.17 (tolerance 2.1e-06), first at step 2 of row 2",
        "  cause: the mask is ignored from layer 2 on (this reproduces the output to 9e-08)",
        "  remedy: pass the mask to each layer",
        "  note: judged step by step",
        "  again: rnnconform run -k 'masked'",
    ]


def test_a_failure_that_hits_a_known_bug_quotes_the_entry():
    text = describe(result(verdict="diverges", known=[MASK.id]), [MASK])
    for part in (MASK.reason, "in: keras >=3.16.0", "not in: keras 3.15.1", "https://example.org/mask"):
        assert part in text
    assert MASK.id not in describe(result(verdict="diverges"), [MASK])


def test_a_version_is_never_shown_as_another_packages():
    export = result(target="onnx+ort", versions={"onnxruntime": "1.32.0", "onnx": "1.24.0"})
    assert describe(export).startswith("PASS plain on onnx+ort (onnxruntime 1.32.0)")


def test_a_long_error_is_cut():
    text = describe(result(verdict="error", findings=[crash("frame\n" * 500)]))
    assert text.count("frame") == 11
    assert "489 more lines" in text


def test_a_clean_run_ends_with_its_totals():
    assert summary(run_of(result("a"), result("b"))) == "target  pass\nkeras      2\n\n2 pass"


def test_hundreds_of_failures_are_grouped_by_cause():
    wrong = [result(f"wrong{n}", "diverges") for n in range(300)]
    crashed = [result(f"crashed{n}", "error", findings=[crash(f"bad axis {n}")]) for n in range(200)]
    text = summary(run_of(*wrong, *crashed))
    assert len(text.splitlines()) < 25
    assert "299 more like it" in text
    assert "199 more like it" in text
    assert text.endswith("300 diverges, 200 error")


def test_the_summary_names_what_is_known_fixed_unavailable_and_missing():
    absent = result(verdict="unavailable", target="torch", reason="torch is not installed")
    text = summary(run_of(result("a", "known"), result("b", "fixed"), absent, shards=[2], shard_count=3))
    assert f"KNOWN {MASK.id} (1 result)" in text
    assert f"FIXED {MASK.id} is in the ledger, yet these pass: b on keras 3.16.0" in text
    assert "UNAVAILABLE torch: torch is not installed" in text
    assert "INCOMPLETE: keras3.16.0 lacks shard 1, 3 of 3" in text
