"""Blame goes no further than what the other runs showed."""

from rnnconform.results.findings import Finding
from rnnconform.results.records import Result, Tensor
from rnnconform.runner.jobs import Check
from rnnconform.runner.witnesses import with_blame
from rnnconform.targets import all_targets


def outcome(verdict, *findings):
    wrong = Tensor(name="output", shape=[1], expected_shape=[1], agrees=False, error=0.3)
    tensors = [wrong] if findings else []
    return Result(case="a", target="t", environment="e", verdict=verdict, findings=list(findings), tensors=tensors)


def blamed(others):
    numbers = Finding(kind="numeric", code="wrong-values", message="", tensor="output")
    accepted = Finding(kind="shape", code="malformed-accepted", message="")
    with_blame(Check(None, all_targets()["keras+opencv"]), outcome("diverges", numbers, accepted), lambda _: others)
    return numbers.blame, accepted.blame


def test_wrong_numbers_in_the_framework_do_not_make_it_answer_for_a_call_that_the_runtime_let_through():
    assert blamed(outcome("diverges", Finding(kind="numeric", message=""))) == ("keras", None)


def test_a_runtime_answers_for_all_that_another_gets_right():
    assert blamed(outcome("pass")) == ("opencv", "opencv")
