from rnnconform.report.features import features_of
from rnnconform.suite.case import Case


def features(**fields):
    return set(features_of(Case(name="case", **{"cell": "lstm", **fields}).model_dump(mode="json")))


def test_a_plain_case_has_only_the_features_that_every_case_has():
    fields = {field for field, _ in features()}
    assert fields == {"cell", "layers", "direction", "batch_order", "returns", "initial_state", "dtype", "options"}


def test_what_a_case_turns_on_is_a_feature():
    busy = features(
        direction=["forward", "reverse"],
        bias=False,
        gate_activation={"name": "hard_sigmoid", "alpha": 0.2},
        projection=2,
        lengths=[6, 2, 1],
        chunks=2,
        options={"keras": {"unroll": True}},
        tags=["mine"],
    )
    assert busy - features() == {
        ("layers", "2"),
        ("direction", "reverse"),
        ("bias", "false"),
        ("gate_activation", "hard_sigmoid"),
        ("uses", "projection"),
        ("padding", "post"),
        ("carry", "caller"),
        ("options", "keras.unroll: true"),
        ("tag", "mine"),
    }
