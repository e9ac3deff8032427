import json
import runpy

import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from commands import ROOT, Project
from rnnconform.faults import FAULTS
from rnnconform.judge.diagnosis import diagnose
from rnnconform.reference.expectation import expect
from rnnconform.reference.forward import run
from rnnconform.suite.case import Case
from rnnconform.suite.setups import setup_of


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path)


def tallies(outcome):
    return {fault.pop("name"): fault for fault in json.loads(outcome.text)["faults"]}


@pytest.mark.slow
def test_the_built_in_suite_catches_every_fault(project):
    outcome = project.command("selfcheck", "--json", "--times", 1)
    assert outcome.status == 0
    assert {name for name, tally in tallies(outcome).items() if tally["caught"]} == set(FAULTS)


def test_one_step_from_a_zero_state_hides_the_recurrent_matrix(project):
    project.cases("name: weak, cell: lstm, steps: 1")
    found = tallies(project.command("selfcheck", "my.rnn.yaml", "--json"))
    assert found["second_bias_dropped"] == {"planted": 1, "caught": 1, "named": 1, "inconclusive": 0}
    for name in ("recurrent_matrix_dropped", "forget_bias_shifted", "mask_ignored", "directions_swapped"):
        assert found[name]["planted"] == 0


def test_a_loose_tolerance_is_told_what_it_lets_through(project):
    project.cases("name: loose, cell: gru, tolerance: {atol: 0.01}")
    outcome = project.command("selfcheck", "my.rnn.yaml")
    assert outcome.status == 1
    missed = outcome.text.split("Planted, but never caught:")[1].split("\n\n")[0]
    assert "weights_rounded_to_float16" in missed
    assert "gates_permuted" not in missed


def test_the_counts_are_the_same_at_any_number_of_workers(project):
    project.cases("name: small, cell: rnn, steps: 2")
    one, three = (tallies(project.command("selfcheck", "my.rnn.yaml", "--json", "-j", n)) for n in (1, 3))
    assert list(one.items()) == list(three.items())
    assert one["second_bias_dropped"]["caught"] == 1


def test_a_bad_file_exits_2(project):
    project.cases("name: bad, cell: lstm, hidden_size: 3")
    outcome = project.command("selfcheck", "my.rnn.yaml")
    assert (outcome.status, "Traceback" in outcome.text) == (2, False)


@settings(max_examples=20, deadline=None, derandomize=True, database=None)
@given(st.data())
def test_any_two_faults_compose_and_can_be_searched_for(data):
    steps, batch = data.draw(st.sampled_from([(0, 2), (1, 1), (3, 3), (3, 2), (12, 2)]))
    choices = {
        "cell": ["gru", "rnn", "lstm"],
        "layers": [1, 2],
        "direction": ["forward", "reverse", "bidirectional"],
        "bias": [True, False],
        "returns": ["sequence", "last"],
        "initial_state": ["zeros", "random"],
        "lengths": [None, (steps, *[0] * (batch - 1))],
        "head": [None, {"units": 2, "activation": "softmax"}],
    }
    fields = {key: data.draw(st.sampled_from(values)) for key, values in choices.items()}
    setup = faulted = setup_of(Case(name="a", features=2, units=2, steps=steps, batch=batch, **fields))
    offered = [variants for fault in FAULTS.values() if (variants := fault.variants(setup))]
    for _ in range(2):
        faulted = data.draw(st.sampled_from(data.draw(st.sampled_from(offered)))).apply(faulted)
    # A pair may go unnamed. What is named must reproduce the observation, and a right one must get no cause.
    explanations = diagnose(setup, run(faulted), expect(setup), work=3e5).explanations
    assert all(explanation.residual < 1e-4 for explanation in explanations)
    assert diagnose(setup, run(setup), expect(setup), work=3e5).explanations == []


@settings(max_examples=20, deadline=None, derandomize=True, database=None)
@given(st.data())
def test_a_fault_that_plainly_shows_is_named(data):
    choices = {"cell": ["gru", "rnn", "lstm"], "layers": [1, 2], "direction": ["forward", "bidirectional"]}
    fields = {key: data.draw(st.sampled_from(values)) for key, values in choices.items()}
    setup = setup_of(Case(name="a", lengths=(6, 2, 4), initial_state="random", **fields))
    fault = data.draw(st.sampled_from([fault for fault in FAULTS.values() if fault.variants(setup)]))
    right, wrong = run(setup), run(data.draw(st.sampled_from(fault.variants(setup))).apply(setup))
    assume(all(wrong[name].shape == right[name].shape for name in right))
    assume(max(abs(wrong[name] - right[name]).max() for name in right) > 1e-2)
    assert [fault.name] in [explanation.faults for explanation in diagnose(setup, wrong, expect(setup)).explanations]


def test_the_table_of_faults_is_current():
    maker = runpy.run_path(str(ROOT / "docs" / "make_faults.py"))
    assert maker["page"]() == maker["PAGE"].read_text(), "run python docs/make_faults.py"
