"""Keras under XLA, as a SavedModel and in its own file."""

import json

import pytest

from commands import Project
from rnnconform.backends.keras.files.configs import entries
from rnnconform.targets.versions import installed

pytest.importorskip("tensorflow")

TARGETS = ("keras-xla", "keras+savedmodel", "keras+reload")
# Each route is broken in the call that is its own. The number of units picks the way.
BROKEN = """
import keras, numpy, tensorflow

def broken(model):
    layer = model.layers[1]
    weights = layer.get_weights()
    if layer.units == 3:
        weights = [numpy.concatenate([numpy.split(w, 4, -1)[gate] for gate in (0, 3, 1, 2)], -1) for w in weights]
    if layer.units == 4:
        weights[2] *= 0
    layer.set_weights(weights)
    return model

def function(*arguments, original=tensorflow.function, **options):
    if options.get("jit_compile") and isinstance(getattr(arguments and arguments[0], "__self__", None), keras.Model):
        broken(arguments[0].__self__)
    return original(*arguments, **options)

export, load_model = keras.Model.export, keras.models.load_model
tensorflow.function = function
keras.Model.export = lambda model, *arguments, **options: export(broken(model), *arguments, **options)
keras.models.load_model = lambda path: broken(load_model(path))
"""
# None of these bugs exists, so each entry that is held to apply is reported as fixed.
LEDGER = """
x-bug: &bug {when: {options.keras.file: h5}, error: {code: raised}, reason: made up}
known:
  - {<<: *bug, id: old-save, step: keras-save, versions: {keras: "<2.16"}}
  - {<<: *bug, id: new-save, step: keras-save, versions: {keras: ">=2.16"}}
  - {<<: *bug, id: old-load, step: reload, versions: {keras: "<2.16"}}
  - {<<: *bug, id: new-load, step: reload, versions: {keras: ">=2.16"}}
"""


@pytest.fixture(scope="module")
def planted(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("planted"))
    project.sabotage(BROKEN)
    project.cases(
        "name: right, cell: lstm, units: 2, chunks: 2, carry: layer",
        "name: gates, cell: lstm, units: 3",
        "name: bias, cell: lstm, units: 4",
    )
    return project.run("my.rnn.yaml", *(f"-t{target}" for target in TARGETS), "-j", 1).results


@pytest.mark.parametrize("target", TARGETS)
def test_a_stateful_layer_keeps_its_state_and_is_reset(planted, target):
    assert planted["right", target]["verdict"] == "pass"


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize(("case", "cause"), [("gates", "gates_permuted"), ("bias", "biases_dropped")])
def test_a_planted_fault_diverges_and_is_named(planted, target, case, cause):
    result = planted[case, target]
    assert (result["verdict"], result["findings"][0]["causes"][0]) == ("diverges", cause)


def test_only_keras_own_file_gives_a_count(planted):
    counts = [planted["right", target]["params"]["stored"] for target in TARGETS[1:]]
    assert counts == [None, 4 * 2 * (5 + 2 + 1)]


@pytest.fixture(scope="module")
def handed_over(tmp_path_factory):
    """Exports that claim to be from Keras 2, judged after one file of one SavedModel was damaged."""
    project = Project(tmp_path_factory.mktemp("handed"))
    project.cases(
        "name: a, cell: rnn, activation: affine",
        "name: h5, cell: rnn, options: {keras: {file: h5}}, targets: [keras+reload]",
        "name: damaged, cell: rnn, units: 1, targets: [keras+savedmodel]",
    )
    made = project.command("export", "my.rnn.yaml", "-tkeras+savedmodel", "-tkeras+reload", "-j", 1, "--out", "saved")
    assert made.status == 0, made.text
    manifest = json.loads((project.folder / "saved/manifest.json").read_text())
    for versions in manifest["sources"].values():
        versions["keras"] = "2.15.0"
    project.write("saved/manifest.json", json.dumps(manifest))
    (key,) = (key for key, listing in manifest["graphs"].items() if listing["cases"] == ["damaged"])
    project.write(f"saved/{key}/variables/variables.index", "")
    project.write("known.yaml", LEDGER)
    unasked = project.run("my.rnn.yaml", "--exports", "saved")
    assert unasked.status == 2 and "can run any code" in unasked.text
    targets = "-t", "keras+savedmodel", "-t", "keras+reload"
    return project, project.run("my.rnn.yaml", "--exports", "saved", *targets, "-j", 1).results


@pytest.mark.slow
def test_files_and_folders_are_handed_over_to_their_own_loaders(handed_over):
    project, results = handed_over
    assert results["a", "keras+savedmodel"]["verdict"] == results["a", "keras+reload"]["verdict"] == "pass"
    assert sorted(file.name for file in project.folder.glob("saved/*/model.*")) == ["model.h5", "model.keras"]
    assert "variables.index is damaged" in results["damaged", "keras+savedmodel"]["findings"][0]["message"]


def test_a_step_is_held_to_the_bugs_of_the_release_that_ran_it(handed_over):
    result = handed_over[1]["h5", "keras+reload"]
    assert (result["versions"]["saved-by-keras"], result["versions"]["keras"]) == ("2.15.0", installed("keras"))
    assert (result["verdict"], sorted(result["known"])) == ("fixed", ["new-load", "old-save"])


def test_an_operation_may_be_named_outside_its_config_as_in_keras_3_10():
    def spec(kind, name, source, **config):
        tensor = {"class_name": "__keras_tensor__", "config": {"keras_history": [source, 0, 0]}}
        return {"class_name": kind, "name": name, "config": config, "inbound_nodes": [{"args": [tensor], "kwargs": {}}]}

    layers = [
        {"class_name": "InputLayer", "name": "x", "config": {"name": "x"}, "inbound_nodes": []},
        spec("LSTM", "lower", "x", go_backwards=True, return_sequences=True),
        spec("Flip", "flip", "lower", axis=1),
        spec("LSTM", "upper", "flip"),
    ]
    *_, upper = entries({"class_name": "Functional", "config": {"layers": layers}})
    assert (upper.names, upper.fed_by) == (("upper",), ("lower",))
