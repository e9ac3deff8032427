"""The problems' list, and the scripts and commands that the page offers: they are run."""

import shlex
import subprocess
import sys
import zipfile
from dataclasses import replace

import pytest

from commands import ROOT, Project
from report.browser import expect
from report.runs import MASK, matrix, result, run_of
from rnnconform.report.problems import find_problems
from rnnconform.report.reproducing import built_in_entries, install_line, install_lines, proved_with, script_of
from rnnconform.results.storage import read_run
from rnnconform.targets import all_targets
from rnnconform.targets.versions import installed


def offered(place):
    expect(place.locator(".command").first).to_be_visible()
    return [shlex.split(text) for text in place.locator(".command pre:visible").all_text_contents()]


def pins(*names):
    return ["pip", "install", *(f"{name}=={installed(name)}" for name in names)]


def test_a_script_is_saved_and_fails_and_a_problem_without_one_is_shrunk(show, tmp_path):
    project = Project(tmp_path / "mine")
    project.cases("name: it's, cell: lstm, options: {onnx: {layout: 1}}", "name: b, cell: gru, expect: {fused: false}")
    page = show(read_run(project.run("my.rnn.yaml", "-t", "onnx+ort", "-j", 1).folder))
    known, new = page.locator(".problem", has_text="ort-batch-major"), page.locator(".problem", has_text="case b")

    known.locator(".title").click()
    install, (_, file) = offered(known)
    assert {pin.partition("==")[0] for pin in install[2:]} == {"onnxruntime", "onnx", "numpy"}
    with page.expect_download() as download:
        known.get_by_role("link", name="Save").click()
    download.value.save_as(tmp_path / download.value.suggested_filename)
    done = subprocess.run([sys.executable, file], cwd=tmp_path, capture_output=True, text=True, check=False)
    assert (done.returncode, "layout == 1" in done.stderr) == (1, True)

    new.locator(".title").click()
    install, shrink = offered(new)
    assert install[:-1] == pins("onnxruntime", "onnx")
    assert project.command(*shrink[1:]).status == 0
    assert (project.folder / "shrunk/repro.py").is_file()

    known.get_by_role("link", name="it's on").click()
    _, again = offered(page.get_by_role("dialog"))
    assert project.run(*again[2:], out="again").verdicts == {("it's", "onnx+ort"): "error"}


def test_exports_that_were_handed_over_are_made_before_they_are_run(show, tmp_path):
    theirs, mine = Project(tmp_path / "theirs"), Project(tmp_path / "mine")
    for project in theirs, mine:
        project.cases("name: a, cell: gru")
    theirs.command("export", "my.rnn.yaml", "-t", "onnx+ort", "-j", 1, "--out", "only/there")
    page = show(read_run(theirs.run("my.rnn.yaml", "--exports", "only/there", "-j", 1).folder))
    page.locator("#grid td a").click()
    for_export, export, for_run, again = offered(page.get_by_role("dialog"))
    assert (for_export[:-1], for_run[:-1]) == (pins("onnx"), pins("onnxruntime"))
    assert mine.command(*export[1:]).status == 0
    assert mine.run(*again[2:]).verdicts == {("a", "onnx+ort"): "pass"}


@pytest.mark.parametrize(
    ("versions", "line"),
    [
        ({"torch": "2.13.0+cpu"}, "pip install torch==2.13.0 numpy"),
        ({"onnxruntime": "1.17.3"}, "pip install onnxruntime==1.17.3 'numpy<2'"),
        ({"keras": "3.17.0.dev2027010203"}, ""),
        ({"--index-url": "1"}, ""),
        ({"torch": "1; rm x"}, ""),
    ],
)
def test_an_install_line_names_releases_that_pypi_has(versions, line):
    assert install_line(versions) == line


def saved(verdict, by, version):
    versions = {"keras": version, "tensorflow": "2.22.1"} | ({"saved-by-keras": by} if by != version else {})
    fields = {"target": "keras+reload", "route": all_targets()["keras+reload"].steps, "environment": by + version}
    return result("a", verdict, versions=versions, export_again="export" if by != version else "", **fields)


def test_a_file_is_saved_in_one_release_and_loaded_in_another():
    lines = install_lines(saved("pass", "3.10.0", "3.16.0"))
    assert [lines[step].split()[2] for step in ("export", "again")] == ["keras==3.10.0", "keras==3.16.0"]


@pytest.mark.parametrize(
    ("step", "verdicts", "strip"),
    [
        ("keras-save", ["known", "known", "pass", "pass"], {"2.15": "seen", "3.10": "clear", "3.16": "clear"}),
        ("reload", ["pass", "known", "pass", "pass"], {"2.15": "clear", "3.16": "seen"}),
    ],
)
def test_a_strip_has_the_releases_that_ran_the_step_to_blame(step, verdicts, strip):
    pairs = ("2.15", "2.15"), ("2.15", "3.16"), ("3.10", "3.10"), ("3.16", "3.16")
    results = (saved(verdict, *pair) for verdict, pair in zip(verdicts, pairs, strict=True))
    (problem,) = find_problems(run_of(*results, ledger=(replace(MASK, steps=[step]),)))
    assert {release.version: release.sighting for release in problem.releases} == strip


@pytest.mark.parametrize(
    ("bug", "target", "package"),
    [
        ("ort-float64", "torch+ort", "onnxruntime"),
        ("onnxref-loop", "keras+onnxref", "onnx"),
        ("export-packed-sequence", "torch+executorch", "torch"),
    ],
)
def test_a_strip_is_of_the_step_that_the_ledger_blames(bug, target, package):
    entry, route = built_in_entries()[bug], all_targets()[target]
    one = result("a", "known", target=route.name, route=route.steps, versions=dict.fromkeys(route.packages, "1"))
    (problem,) = find_problems(run_of(replace(one, known=[bug]), ledger=(entry.summary([]),)))
    assert problem.package == package


def test_every_built_in_entry_has_a_script_with_releases_and_a_namesake_has_none():
    for entry in built_in_entries().values():
        assert install_line(proved_with(script_of(entry.summary([])))), entry.id
    assert MASK.id in built_in_entries()
    assert script_of(MASK) == ""


def test_the_wheel_has_the_scripts(tmp_path):
    subprocess.run([sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path], cwd=ROOT, check=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(tmp_path / "site")
    source = "from rnnconform.report.reproducing import SCRIPTS; print(SCRIPTS / 'ort-float64.py')"
    path = subprocess.check_output([sys.executable, "-c", source], cwd=tmp_path / "site", text=True).strip()
    assert path in map(str, (tmp_path / "site").resolve().rglob("ort-float64.py"))


def test_a_problem_opens_as_many_results_as_it_counts(show):
    page = show(run_of(result("a", "known"), result("b", "known"), result("a", "known", environment="latest")))
    page.locator(".title").click()
    page.get_by_role("link", name="Show 2 results").click()
    expect(page.locator("#count")).to_contain_text("2 results in")


def test_problems_are_narrowed_by_framework_and_by_route_in_the_address(show):
    page = show(matrix(30))
    everything = page.locator(".problem").count()
    page.get_by_label("Framework at fault").select_option("keras")
    page.get_by_label("Route", exact=True).select_option("keras+ort")
    page.reload()
    expect(page.locator(".problem .strip b")).to_have_text(["keras"] * 9)
    page.locator(".title", has_text=MASK.reason).click()
    expect(page.get_by_role("link", name="on Keras on TensorFlow, ONNX export")).to_be_visible()
    page.get_by_label("Route", exact=True).select_option("torch")
    page.get_by_role("link", name="Show all").click()
    expect(page.locator(".problem")).to_have_count(everything)
