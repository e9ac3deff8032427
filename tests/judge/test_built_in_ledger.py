"""Each built-in entry excuses its own bug, and nothing else that might happen to the same case."""

from dataclasses import replace
from itertools import product
from typing import get_args

import pytest

from commands import ROOT
from judge.made_up import LEDGER, case, failed, judged, raised, right
from rnnconform.faults import FAULTS
from rnnconform.judge.known import entry_for_error
from rnnconform.network.blocks import Network
from rnnconform.reference.forward import run
from rnnconform.results.findings import Stage
from rnnconform.results.observation import Failure
from rnnconform.results.storage import read_run
from rnnconform.runner.plan import Plan, Settings
from rnnconform.suite.loading import load
from rnnconform.suite.setups import setup_of

each_entry = pytest.mark.parametrize("entry", LEDGER, ids=lambda entry: entry.id)
UNRELATED = [
    "RuntimeError: out of memory in LSTM",
    "Fail: Non-zero status code returned while running Concat node",
    "NotImplemented: Could not find an implementation for MatMul(13) node with name 'LSTM'",
    "IndexError: index 7 is out of bounds for axis 0 with size 3",
    "ValueError: x has shape (2, 3), and must have shape (3, 2)",
    "TypeError: reshape() takes no keyword arguments",
]


def own_case(entry):
    (written,) = load([ROOT / f"docs/bugs/{entry.id}.yaml"])
    return written.case, written.case.targets[0]


@pytest.fixture(scope="module")
def default_checks():
    return Plan(Settings()).checks(load())


@pytest.fixture(scope="module")
def all_checks():
    return Plan(Settings(targets=["*"])).checks(load())


@each_entry
def test_it_names_a_step_and_each_symptom_a_stage_and_a_code(entry):
    assert entry.step
    assert all(symptom.stage and symptom.code for symptom in entry.error)


@each_entry
def test_the_built_in_suite_meets_it_and_in_a_plain_run_if_that_has_its_target(entry, default_checks, all_checks):
    by_default = any(entry.covers(target.name, target.steps) for target in {check.target for check in default_checks})
    by_default &= entry.device != "cuda"  # a plain run is on the CPU
    in_any_release = entry.model_copy(update={"versions": {}})
    assert any(
        in_any_release.applies(
            check.written.resolved, check.target.name, {}, list(check.target.steps), entry.device or "cpu"
        )
        and not check.target.lacks(check.case, {})
        for check in (default_checks if by_default else all_checks)
    )


@each_entry
def test_another_error_or_crash_on_its_case_fails(entry):
    own, target = own_case(entry)
    failures = [raised(stage, text) for stage, text in product(get_args(Stage), UNRELATED)]
    for stage in get_args(Stage):
        failures.append(Failure(stage, "the process died with signal 9 (Killed): LSTM", "died", status=-9))
        failures.append(Failure(stage, "the process died with status 1: LSTM", "died", status=1))
        failures.append(Failure(stage, "no answer from LSTM in 60 s", "hung", status=-11))
    failures.append(Failure("export", "the process died with signal 11", "died", status=-11))
    assert {failed(own, failure, LEDGER, target).verdict for failure in failures} == {"error"}


@each_entry
def test_a_lost_unit_on_its_case_fails(entry):
    own, target = own_case(entry)
    tensors = right(own)
    shape = tensors.pop("output").shape
    result = judged(own, tensors, LEDGER, target, misshapen={"output": ((*shape[:-1], shape[-1] - 1), shape)})
    assert result.verdict == "diverges"


@each_entry
def test_other_wrong_numbers_on_its_case_fail_with_the_bug_or_without(entry):
    own, target = own_case(entry)
    setup = setup_of(own)
    if not setup.stimulus.real.any():  # then a wrong state is all that the numbers can show, so add a row
        own = own.model_copy(update={"steps": 1, "batch": 2, "lengths": (0, 1)})
        setup = setup_of(own)
    variants = FAULTS[entry.fault].variants(setup) if entry.fault else []
    for tensors in map(run, [setup, *(variant.apply(setup) for variant in variants)]):
        shifted = {name: values + 100 for name, values in tensors.items()}
        assert judged(own, shifted, LEDGER, target).verdict == "diverges"
        shifted["output"].flat[0] = float("nan")
        assert judged(own, shifted, LEDGER, target).verdict == "diverges"


@pytest.mark.parametrize(
    ("steps", "seen", "verdict"),
    [
        (10, (5, 6, 4), "known"),
        (10, (3, 10, 4), "diverges"),
        (10, (5, 6, 3), "diverges"),
        (5, (5, 3, 3), "diverges"),
        (5, (5, 4, 3), "diverges"),
    ],
)
def test_a_frozen_time_axis_shows_only_as_the_traced_length(steps, seen, verdict):
    traced = case(batch_order="time_first", steps=steps, traced_at={"steps": 5})
    states = {name: values for name, values in right(traced).items() if name != "output"}
    assert judged(traced, states, LEDGER, "torch+ort", misshapen={"output": (seen, (steps, 3, 4))}).verdict == verdict


@pytest.mark.parametrize(("steps_read", "verdict"), [(6, "known"), (18, "known"), (7, "diverges")])
def test_a_loop_that_joins_its_steps_excuses_only_the_rows_that_the_next_layer_then_reads(steps_read, verdict):
    stack = case(layers=2, returns="last", steps=6, batch=3)
    setup = setup_of(stack)
    lower, upper = (replace(setup, network=Network((layer,))) for layer in setup.network.layers)
    joined = run(replace(lower, returns="sequence"))["output"].reshape(18, 1, -1)
    above = run(upper.with_stimulus(x=joined[:steps_read].repeat(3, axis=1)))
    tensors = right(stack) | {name.replace(".0", ".1"): values for name, values in above.items()}
    assert judged(stack, tensors, LEDGER, "keras+onnxref").verdict == verdict


@pytest.mark.parametrize(("seen", "verdict"), [((3, 3, 2), "known"), ((3, 4, 2), "diverges"), ((3, 3, 1), "diverges")])
def test_time_distributed_excuses_only_as_many_steps_as_rows(seen, verdict):
    own = case(head={"units": 2}, traced_at={"steps": 5}, options={"keras": {"time_distributed": True}})
    states = {name: values for name, values in right(own).items() if name != "output"}
    assert judged(own, states, LEDGER, "keras+ort", misshapen={"output": (seen, (3, 6, 2))}).verdict == verdict


def test_a_failed_reshape_at_the_traced_length_is_another_bug():
    failure = raised("run", "ValueError: cannot reshape array of size 84 into shape (5,newaxis,4)")
    cases = [case(batch_order="time_first", steps=steps, traced_at={"steps": 5}) for steps in (7, 5)]
    assert [failed(one, failure, LEDGER, "torch+onnxref").verdict for one in cases] == ["known", "error"]


def test_the_errors_of_every_published_release_are_still_excused():
    """Not those of exports that were handed over, which have two releases of a package and a ledger of their own."""
    excused = set()
    for result in read_run(ROOT / "reports").results:
        errors = [one for one in result.findings if one.code in ("raised", "died")]
        if errors and result.verdict == "known" and not result.export_again:
            where = result.resolved, result.target, result.versions, list(result.route)
            applying = [one for one in LEDGER if one.applies(*where)]
            for finding in errors:
                entry = entry_for_error(finding, applying, result.resolved)
                assert entry, (result.case, result.target, finding.message)
                excused.add(entry.id)
    assert len(excused) >= 40
