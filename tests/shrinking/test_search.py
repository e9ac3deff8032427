"""The search and its moves, on failures that are a plain condition on the case; and what counts as the same."""

from pathlib import Path

import pytest

from rnnconform.results.findings import Explanation, Finding
from rnnconform.results.records import Result
from rnnconform.runner.jobs import Check
from rnnconform.search.shrink.output import case_file
from rnnconform.search.shrink.sameness import same_failure
from rnnconform.search.shrink.search import Search
from rnnconform.suite.case import Case
from rnnconform.suite.loading import LocatedCase, load
from rnnconform.suite.writing import set_fields
from rnnconform.targets import all_targets

LOADED = {
    "name": "a", "cell": "lstm", "features": 30, "units": [64, 9, 40, 40], "steps": 500, "lengths": [500, 0, 77, 499],
    "direction": ["forward", "bidirectional", "reverse", "forward"], "merge": "sum", "padding": "holes", "bias": False,
    "projection": 5, "activation": {"name": "elu", "alpha": 0.5}, "head": {"units": 7, "activation": "softmax"},
    "dtype": "float64", "seed": 3, "initial_state": "random", "traced_at": {"steps": 9}, "batch_order": "time_first",
    "options": {"keras": {"unroll": True, "mask": "explicit"}, "onnx": {"opset": 14}},
    "expect": {"fused": True, "shapes": {"output": [500, 4, 7]}},
}  # fmt: skip
LEAST = {"name": "a", "cell": "lstm", "features": 1, "units": 1, "batch": 1, "steps": 1}


@pytest.mark.parametrize(
    ("fails", "needed", "most_runs"),
    [
        (lambda c: True, {}, 3),
        (lambda c: c.options.keras.unroll, {"options": {"keras": {"unroll": True}}}, 12),
        (lambda c: c.steps >= 137 and c.features >= 3, {"steps": 137, "features": 3}, 45),
        (lambda c: any(0 < n < c.steps for n in c.lengths or ()), {"lengths": [1], "steps": 2, "batch": None}, 60),
        (lambda c: c.merge == "sum", {"direction": "bidirectional", "merge": "sum"}, 25),
        (lambda c: "reverse" in c.layer_directions, {"direction": "reverse"}, 25),
        (lambda c: c.projection, {"projection": 1, "units": 2}, 12),
        # An exporter takes an axis of size 1 for a constant, which would be another failure.
        (lambda c: c.traced_at, {"traced_at": {"batch": 2, "steps": 2}}, 12),
    ],
)
def test_only_what_the_failure_needs_is_left(fails, needed, most_runs):
    check = Check(LocatedCase(Case.model_validate(LOADED), Path("a.rnn.yaml"), 1), all_targets()["torch"])
    search = Search(check, check.case, lambda check: check.case, fails)
    search.shrink()
    assert set_fields(search.case) == {key: value for key, value in (LEAST | needed).items() if value is not None}
    assert len(search.tried) <= most_runs


@pytest.mark.parametrize("name", ["no", "null", "a: [b] #c", 'x"\n  - {name: y, cell: rnn}\n', "é\u2028\x1b" * 99])
def test_a_case_comes_back_from_its_file_as_it_was(tmp_path, name):
    case = Case.model_validate(LOADED | {"name": name, "targets": ["keras+ort"], "scale": 1e-3, "clip": 1e20})
    (path := tmp_path / "a.yaml").write_text(case_file(case, "keras+ort"))
    assert [written.case.model_dump() for written in load([path])] == [case.model_dump()]


def error(quote, stage="run", code="raised", **more):
    return result(Finding(kind="crash", code=code, message="", quote=quote, stage=stage, **more), verdict="error")


def wrong(*explanations, stopped=False, **more):
    found = [Explanation(faults=faults.split(), text="", remedy="", residual=0) for faults in explanations]
    fields = {"explanations": found, "causes": list(explanations), "search_stopped": stopped}
    return result(Finding(kind="numeric", code="wrong-values", message="", **fields), **more)


def claim(shape):
    return result(Finding(kind="shape", code="false-claim", message="", seen=list(shape), expected=[3, 6, 5]))


def result(*findings, verdict="diverges", **more):
    return Result(case="a", target="torch", environment="", verdict=verdict, findings=list(findings), **more)


@pytest.mark.parametrize(
    ("first", "second", "same"),
    [
        (error("cannot make {3,6,4} at 0x7f3a"), error("cannot make {1,2} at 0x55bc"), True),
        (error("bad index. Arguments received: mask=x"), error("bad index. Arguments received: mask=None"), True),
        (error("bad index"), error("bad type"), False),
        (error("bad index"), error("bad index", "load"), False),
        (error("", code="died", status=-11), error("", code="died", status=-6), False),
        (error("bad index", blame="ort"), error("bad index", blame="dynamo"), False),
        (error("bad index"), wrong(), False),
        (wrong("mask_ignored"), result(verdict="pass"), False),
        (wrong("mask_ignored"), wrong("clip_ignored", "mask_ignored"), True),
        (wrong("mask_ignored"), wrong("clip_ignored"), False),
        (wrong("mask_ignored clip_ignored"), wrong("clip_ignored"), False),
        (wrong(), wrong(), True),
        (wrong(), wrong("clip_ignored"), False),
        (wrong(stopped=True), wrong("clip_ignored"), True),
        (wrong("mask_ignored", known=["a"]), wrong("mask_ignored", known=["b"]), False),
        (wrong(verdict="known", known=["a", "b"]), wrong(verdict="known", known=["a"]), False),
        (claim((3, 6, 4)), claim((3, 6, 4)), True),
        (claim((3, 6, 4)), claim((1, 1, 1)), False),
    ],
)
def test_the_same_failure(first, second, same):
    assert same_failure(first, second) is same
