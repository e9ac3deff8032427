"""The pages of `check` and `compare`, from real runs."""

import onnx
import pytest

from commands import Project
from report.browser import expect
from rnnconform.judge.models.probes import PROBES
from rnnconform.results.storage import read_run

ODD = "<img src=x> & 'b'.onnx"


def lstm(path, **attributes):
    values = [(n % 7 - 3) / 5 for n in range(16)]
    weights = [onnx.helper.make_tensor(name, onnx.TensorProto.FLOAT, [1, 8, 2], values) for name in "WR"]
    node = onnx.helper.make_node("LSTM", ["x", "W", "R"], ["y"], name="lstm", hidden_size=2, **attributes)
    x = onnx.helper.make_tensor_value_info("x", onnx.TensorProto.FLOAT, ["steps", "batch", 2])
    y = onnx.helper.make_tensor_value_info("y", onnx.TensorProto.FLOAT, ["steps", 1, "batch", 2])
    graph = onnx.helper.make_graph([node], "one", [x], [y], weights)
    onnx.save(onnx.helper.make_model(graph, opset_imports=[onnx.helper.make_opsetid("", 17)], ir_version=8), path)


@pytest.fixture
def project(tmp_path_factory):
    folder = tmp_path_factory.mktemp("models")
    lstm(folder / "a.onnx")
    lstm(folder / ODD, activations=["Sigmoid", "Relu", "Relu"])
    return Project(folder)


def shown(show, outcome):
    page = show(read_run(outcome.folder))
    (conclusion,) = (line for line in outcome.text.splitlines() if line.startswith("DIVERGES:"))
    expect(page.get_by_role("heading", level=1)).to_have_text(conclusion)
    expect(page.locator("img")).to_have_count(0)
    assert not {"float64", "cases", "Feature", "unexplained", "undefined"} & set(page.inner_text("body").split())
    return page


def test_check_has_routes_by_probes(show, project):
    page = shown(show, project.command("check", ODD, "-t", "onnx+onnxref", "--out", "out"))
    table = page.get_by_role("region", name="Routes by probes")
    expect(table.locator("thead th")).to_contain_text(["Route", "Verdict", *PROBES])
    expect(table.locator("tbody td:first-of-type")).to_have_text(["✓ pass", "✕ diverges"])
    table.get_by_role("link", name="shapes on onnx+onnxref: diverges").click()
    expect(page.locator("dialog .finding").first).to_contain_text("off by")
    expect(page.locator("dialog .command")).to_contain_text("rnnconform check")


def test_compare_has_its_probes_and_tells_those_that_did_not_run(show, project):
    page = shown(show, project.command("compare", "a.onnx", ODD, "--out", "out"))
    verdicts = page.get_by_role("region", name="Probes").last.locator("tbody a")
    expect(verdicts).to_have_text(["✕ diverges", *["– not run"] * (len(PROBES) - 1)])
    expect(page.get_by_role("region", name="Layers and weights")).to_contain_text("lstm")
