import pytest

from rnnconform.report.labels import label
from rnnconform.suite.case import Case

LONG = "pairs" + "[projection:none]" * 12


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({"projection": None, "dropout": 0.0, "tags": ["mine"]}, "LSTM"),
        ({"layers": 2, "units": 1, "direction": "reverse"}, "LSTM, 1 unit, 2 layers, reverse"),
        ({"bias": False, "peepholes": True}, "LSTM, no bias, peepholes"),
        ({"lengths": [6, 2, 1], "padding": "pre"}, "LSTM, lengths 6/2/1, padding pre"),
        ({"activation": {"name": "elu", "alpha": 0.5}}, "LSTM, activation elu, alpha 0.5"),
        ({"traced_at": {"steps": 4}, "options": {"keras": {"unroll": True}}}, "LSTM, traced_at steps 4, unroll"),
    ],
)
def test_a_long_name_gives_way_to_what_is_not_default(fields, expected):
    assert label(LONG, Case(name=LONG, cell="lstm", **fields).model_dump(mode="json")) == expected


def test_a_name_stays_if_it_is_short_or_there_is_nothing_else_to_say():
    assert label("mine[layers:2]", {"cell": "gru", "layers": 2}) == "mine[layers:2]"
    assert label(LONG, {}) == LONG


def test_results_of_another_release_may_lack_a_field_or_have_an_unknown_option():
    assert label(LONG, {"cell": "gru", "options": {"gone": {"fast": True}}}) == "GRU, fast"
