from dataclasses import replace

from report.runs import MASK, crash, result, run_of
from rnnconform.report.problems import find_problems


def strip(problem):
    return [(release.version, release.sighting) for release in problem.releases]


def test_a_strip_comes_from_the_same_cases_in_other_releases():
    run = run_of(
        result("masked", "known", "3.16.0"),
        result("masked", "pass", "3.9.0"),
        result("masked", "error", "3.10.0"),
        result("masked", "unsupported", "2.15.0"),
        result("masked", "unavailable", "1.0"),
        result("another", "pass", "3.15.1"),
    )
    _, mask = find_problems(run)
    assert strip(mask) == [("2.15.0", "unjudged"), ("3.9.0", "clear"), ("3.10.0", "hidden"), ("3.16.0", "seen")]
    assert mask.group == "regression"


def test_a_strip_follows_the_package_that_the_ledger_blames():
    def export(verdict, keras, runtime):
        return result("a", verdict, keras, target="keras+ort", versions={"keras": keras, "onnxruntime": runtime})

    run = run_of(
        export("known", "3.16.0", "1.17.3+cpu"),
        export("known", "3.15.1", "1.17.3"),
        export("pass", "2.15.0", "1.32.0"),
        ledger=(replace(MASK, versions={"onnxruntime": "<1.20"}),),
    )
    (problem,) = find_problems(run)
    assert (problem.package, strip(problem)) == ("onnxruntime", [("1.17.3", "seen"), ("1.32.0", "clear")])
    assert problem.group == "silent"


def test_failures_come_first_then_the_newest_regressions_then_silent_bugs():
    histories = {
        "crashes": "kkk",
        "mended": "kkp",
        "always": "kkk",
        "old-regression": "pkk",
        "new-regression": "ppk",
    }
    results = [
        result(name, "known", version, known=[name]) if letter == "k" else result(name, "pass", version)
        for name, history in histories.items()
        for version, letter in zip("123", history, strict=True)
    ]
    for each in results[:3]:
        each.findings = [crash()]
    run = run_of(*results, result("mine", "error"), ledger=tuple(replace(MASK, id=name) for name in histories))
    ranked = [problem.results[0].case for problem in find_problems(run)]
    assert ranked == ["mine", "new-regression", "old-regression", "always", "mended", "crashes"]


def test_a_users_failure_is_not_listed_among_the_excused_results_of_its_bug():
    problems = find_problems(run_of(result("suite", "known"), result("mine", "diverges", known=[MASK.id])))
    assert [(problem.group, problem.bug) for problem in problems] == [("failure", MASK), ("silent", MASK)]
