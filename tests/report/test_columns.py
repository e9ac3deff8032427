import pytest

from report.runs import result
from rnnconform.report.columns import columns_of


def marked(results, mark):
    return [column.environment for column in columns_of(results) if getattr(column, mark)]


def test_the_newest_release_is_by_number_and_among_those_installed():
    results = [result(version="3.10.0"), result(version="3.9.0"), result(verdict="unavailable", version="4.0")]
    assert marked(results, "newest") == ["keras3.10.0"]
    assert marked(results, "missing") == ["keras4.0"]


def test_an_environment_that_says_less_of_the_same_release_is_a_repeat():
    results = [result("a"), *(result(case, environment="latest", versions={"keras": "3.16.0+cpu"}) for case in "ab")]
    assert marked(results, "repeat") == ["keras3.16.0"]
    assert marked(results, "newest") == ["latest"]


@pytest.mark.parametrize("other", [{"verdict": "diverges"}, {"case": "other"}, {"device": "cuda"}])
def test_an_environment_that_says_something_else_of_the_same_release_is_kept(other):
    assert marked([result(), result(environment="latest", **other)], "newest") == ["keras3.16.0", "latest"]


def test_columns_are_headed_by_the_packages_that_tell_them_apart():
    results = [result(environment=ort, versions={"keras": "3", "ort": ort, "numpy": "2"}) for ort in ("1.17", "1.32")]
    assert [column.named for column in columns_of(results)] == [["keras", "ort"]] * 2
