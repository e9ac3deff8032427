"""A finding's words, figures and curve tell of the same error."""

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from rnnconform.judge.numbers import compare, curve, numeric_findings


def off_by(name, errors, tolerances, **more):
    return compare(name, np.array(errors, float), np.zeros(np.shape(errors)), np.array(tolerances, float), **more)


def test_a_wrong_state_is_drawn_along_its_rows_and_named_by_its_layer():
    right = off_by("output", [[[0.0], [0.0]]], 1e-6)
    wrong = off_by("h.0", [[[1e-7], [0.99]]], 1e-6)
    (finding,) = numeric_findings([right, wrong])
    assert finding.message == "h of layer 1 is off by 0.99 (tolerance 1e-06), first in row 1; output agrees"
    assert (finding.curve.along, finding.curve.error, finding.curve.over) == ("rows", [1e-7, 0.99], [1])


def test_the_figure_is_the_largest_error_and_not_the_one_with_the_least_tolerance():
    (finding,) = numeric_findings([off_by("output", [[[0.55]], [[0.77]]], [[[1e-7]], [[1e-5]]])])
    assert (finding.error, finding.bound, finding.step) == (0.77, 1e-5, 0)


def test_a_step_is_unjudged_only_if_all_of_it_is():
    drawn = curve(off_by("output", [[[5.0, 0.0]], [[5.0, 5.0]]], [[[np.inf, 1e-6]], [[np.inf, np.inf]]]))
    assert (drawn.tolerance, drawn.over) == ([1e-6, None], [])


def test_an_error_that_rounds_to_its_tolerance_is_still_over_it():
    drawn = curve(off_by("output", [[[1.001e-6]]], 1e-6))
    assert (drawn.error, drawn.tolerance, drawn.over) == ([1e-6], [1e-6], [0])


def test_an_error_that_shows_only_on_average_has_no_curve_to_deny_it():
    (finding,) = numeric_findings([off_by("output", [[[0.9, 0.9]]], 1.0, rms_tolerance=0.5)])
    assert (finding.on_average, finding.curve, finding.error, finding.bound) == (True, None, 0.9, 0.5)


@settings(derandomize=True, max_examples=50, deadline=None)
@given(st.integers(0, 2**32), st.integers(1, 100), st.sampled_from(["output", "c.1"]))
def test_the_message_gives_the_highest_point_that_is_over(seed, length, name):
    random = np.random.default_rng(seed)
    errors, tolerances = 10 ** random.uniform(-8, 0, (2, length, length, 2))
    for finding in numeric_findings([off_by(name, errors, tolerances)]):
        drawn = finding.curve
        highest = max(error for at, error in zip(drawn.steps, drawn.error, strict=True) if at in drawn.over)
        assert highest == finding.error == float(f"{errors[errors > tolerances].max():.2g}")
        assert f"is off by {highest:.2g} " in finding.message
