"""The grid, its search and filters, and the way back, in a real browser."""

import random
from urllib.parse import urlencode

import pytest

from report.browser import LAPTOP, PHONE, expect
from report.runs import HOSTILE, result, run_of
from rnnconform.suite.case import Case

CASES = {
    "plain": {},
    "stack": {"layers": 2},
    "wide": {"units": 32, "cell": "gru"},
    "broad": {"features": 32, "units": 8},
    "narrowed": {"projection": 2},
    "dropped": {"layers": 2, "dropout": 0.5, "cell": "gru", "tags": ["mine"]},
    "ragged": {"lengths": [6, 2, 1], "tags": ["mine"]},
    "traced": {"traced_at": {"steps": 4}, "direction": "bidirectional", "cell": "rnn"},
    "unrolled": {"options": {"keras": {"unroll": True}}, "bias": False},
    "dropout-off": {"dropout": 0.0, "tags": ["projection"]},
}
TARGETS = ["keras", "keras+ort", "onnx+ort", "torch", "torch+ort"]
RELEASES = ["1.9", "1.10", "2.0", "2.1", "2.2"]


def name_of(stem):
    return f"{stem}[projection:{CASES[stem].get('projection')}][dropout:{CASES[stem].get('dropout')}]"


def of_case(stem, *arguments, **fields):
    resolved = Case(name=name_of(stem), **{"cell": "lstm", **CASES[stem]}).model_dump(mode="json")
    return result(name_of(stem), *arguments, resolved=resolved, **fields)


def sparse():
    """25 columns with holes and every sort of verdict, and an environment that repeats the newest release."""
    draw, results = random.Random(0), []
    verdicts = ["pass"] * 5 + ["known", "known", "diverges", "error", "fixed", "unsupported", "inconclusive"]
    for stem in CASES:
        for target in draw.sample(TARGETS, 3):
            for version in [*draw.sample(RELEASES[:-1], 3), RELEASES[-1]]:
                verdict = draw.choice(verdicts)
                results.append(of_case(stem, verdict, version, target=target))
            results.append(of_case(stem, verdict, version, target=target, environment="latest"))
    return run_of(*results)


def visit(page, **state):
    page.goto(f"{page.url.partition('#')[0]}#{urlencode(state, doseq=True)}")


# Follows some of the counting cells of a view, and reads what is then drawn.
FOLLOW_CELLS = """(some) => {
  const cells = () => [...document.querySelectorAll("#grid td a:not(.aside)")];
  return cells().slice(...some).map((cell) => {
    history.replaceState(null, "", cell.getAttribute("href"));
    dispatchEvent(new PopStateEvent("popstate"));
    return [cell.textContent, cell.title, cells().map((each) => [each.textContent[0], each.title])];
  });
}"""


@pytest.mark.parametrize(
    "filters",
    [
        {},
        {"differs": "1", "target": "keras"},
        {"differs": "1", "tag": "mine", "verdict": "pass"},
        {"feature": ["layers: 2", "cell: gru"], "releases": "all"},
        {"q": "PyTorch stacked"},
        {"problem": "keras-mask-dropped", "cell": "gru"},
        {"environment": "latest", "target": "torch"},
    ],
    ids=lambda filters: "-".join(filters),
)
def test_every_cell_opens_exactly_the_results_that_it_counts(show, filters):
    page = show(sparse())
    visit(page, view="features", **filters)
    # Chromium ignores a page that changes its address over 200 times in ten seconds.
    total = page.locator("#grid td a").count()
    for start in range(0, total, 150):
        if start:
            visit(page, view="features", **filters)
            page.reload()
        for text, title, opened in page.evaluate(FOLLOW_CELLS, [start, start + 150]):
            mark, count = text.split()
            assert [each for each, _ in opened] == [mark] * int(count), title
            column = title.partition(" on ")[2].partition(":")[0]
            assert all(each.endswith(f" on {column}") for _, each in opened), title
    assert total > 5


def test_every_cell_of_a_case_leads_to_its_own_result(show):
    run = sparse()
    page = show(run)
    visit(page, view="cases", releases="all")
    cells = page.locator("#grid td a").evaluate_all(
        """(all) => all.map((cell) => {
          const to = new URLSearchParams(cell.hash.slice(1));
          return [to.get("case"), to.get("on"), to.get("in"), cell.title.split(":")[0]];
        })"""
    )
    once = [each for each in run.results if each.environment != "latest"]
    assert sorted(cells) == sorted([each.case, each.target, each.environment, each.verdict] for each in once)
    expect(page.locator("#left-out")).to_contain_text(f"{len(run.results) - len(once)} more only repeat")


def test_a_search_finds_only_what_has_the_feature(show):
    page = show(run_of(*map(of_case, CASES), of_case("wide", target="torch", versions={"torch": "2.4"})))
    for query, stems in {
        "projection lstm": ["narrowed"],
        "dropout": ["dropped"],
        "stacked": ["stack", "dropped"],
        "2-layer GRU": ["dropped"],
        "layers:2 lstm": ["stack"],
        "variable length": ["ragged", "traced"],
        "32 units": ["wide"],
        "units: 32": ["wide"],
        "8 features": [],
        "bidir": ["traced"],
        "no bias": ["unrolled"],
        "keras.unroll": ["unrolled"],
        "mine ragg": ["ragged"],
        "PyTorch": ["wide"],
        name_of("dropout-off"): ["dropout-off"],
        "(*+\\": [],
        HOSTILE: [],
    }.items():
        page.get_by_label("Search").fill(query)
        assert sorted(page.locator("#grid tbody th").all_inner_texts()) == sorted(map(name_of, stems)), query


def test_the_grid_starts_on_the_newest_releases_and_has_no_empty_column(show):
    run = sparse()
    page = show(run)
    releases = page.locator("#grid thead tr + tr th div")
    expect(releases).to_have_text(["2.2"] * 5)
    expect(page.get_by_role("columnheader", name="PyTorch, dynamo exporter, ONNX Runtime")).to_be_visible()
    page.get_by_role("link", name="90 more in older releases").click()
    expect(releases).to_have_text(RELEASES * 5)
    for view in ("cases", "features"):
        visit(page, q="ragged", view=view)
        expect(releases).to_have_count(3)


def test_only_verdicts_that_judge_can_differ(show):
    pairs = {"broke": "known", "lacked": "unsupported", "noisy": "inconclusive", "same": "fixed"}
    older = [result(case, "pass", "3.15.1", target=target) for case in pairs for target in ("keras", "torch")]
    page = show(run_of(*older, *(result(case, verdict) for case, verdict in pairs.items())))
    page.get_by_label("Differs between releases").check()
    expect(page.locator("#grid tbody th")).to_have_text(["broke"])
    expect(page.locator("#count")).to_have_text("2 results in 1 case")


def test_failures_come_first_and_then_plain_cases_under_short_labels(show):
    long = of_case("dropped", "known")
    long.case += "[peepholes:false]" * 10
    page = show(run_of(long, of_case("stack"), of_case("plain"), of_case("traced", "error")))
    labels = [*map(name_of, ["traced", "plain", "stack"]), "GRU, 2 layers, dropout 0.5"]
    expect(page.locator("#grid tbody th")).to_have_text(labels)
    page.locator("#grid a.known").click()
    expect(page.get_by_role("dialog")).to_be_visible()
    assert urlencode({"case": long.case}) in page.url


def test_an_address_says_what_is_not_in_this_report(show):
    page = show(sparse())
    for name in ("target", "environment", "verdict", "cell", "tag", "feature", "problem"):
        visit(page, **{name: HOSTILE})
        assert page.locator("#grid").text_content() == f"The {name} “{HOSTILE}” is not in this report."
    page.get_by_title("Remove this filter").click()
    expect(page.locator("#grid table")).to_be_visible()

    visit(page, **{"view": "cases", "case": name_of("plain"), "on": "keras", "in": "gone"})
    page.evaluate("history.replaceState({ page: 900 }, '')")  # as if it had been read before the report was replaced
    page.reload()
    expect(page.get_by_text("That result is not in this report.")).to_be_in_viewport()
    page.get_by_role("link", name="Show the results that this case has here").click()
    expect(page.locator("#count")).to_have_text("12 results in 1 case")
    expect(page.locator("#absent")).to_be_hidden()


# Tries each arrow key from each cell that it comes to.
ROAM = """() => {
  const all = [...document.querySelectorAll("#grid tbody a")];
  const reached = new Set([document.querySelector('#grid [tabindex="0"]')]);
  const covered = [];
  for (const from of reached) {
    for (const key of ["ArrowUp", "ArrowDown", "ArrowLeft", "ArrowRight"]) {
      from.focus({ preventScroll: true });
      from.dispatchEvent(new KeyboardEvent("keydown", { key, bubbles: true, cancelable: true }));
      const to = document.activeElement;
      const { left, top } = to.getClientRects()[0];
      if (to !== from && !to.contains(document.elementFromPoint(left + 2, top + 2))) covered.push(to.title);
      reached.add(to);
    }
  }
  return { cells: all.length, reached: reached.size, covered };
}"""


@pytest.mark.parametrize("viewport", [LAPTOP | {"height": 400}, PHONE], ids=["laptop", "phone"])
def test_the_arrow_keys_reach_every_cell_and_none_is_under_a_heading(show, viewport):
    islands = [result(f"island{n}", target=f"alone{n}") for n in range(8)]
    page = show(run_of(*sparse().results, *islands), viewport=viewport)
    for state in ({"view": "cases", "releases": "all"}, {"view": "features", "verdict": "error"}):
        visit(page, **state)
        roamed = page.evaluate(ROAM)
        assert roamed["reached"] == roamed["cells"] > 50
        assert roamed["covered"] == []


def test_back_undoes_a_whole_search_and_no_more(show):
    page = show(sparse())
    page.get_by_label("cell", exact=True).select_option("gru")
    page.get_by_label("Search").press_sequentially("wide")
    page.go_back()
    expect(page.get_by_label("Search")).to_have_value("")
    expect(page.get_by_label("cell", exact=True)).to_have_value("gru")
    page.go_forward()
    expect(page.get_by_label("Search")).to_have_value("wide")


def test_back_returns_to_the_same_place(show):
    page = show(sparse(), viewport={"width": 800, "height": 500})
    visit(page, view="features", releases="all")
    place = "(grid) => [scrollY, grid.scrollTop, grid.scrollLeft]"
    cell = page.locator("#grid td a").last
    cell.evaluate("(cell) => cell.scrollIntoView({ block: 'center', inline: 'center' })")
    before = page.locator("#grid .scroll").evaluate(place)
    assert all(before)
    cell.press("Enter")
    expect(page.locator("#grid .cases")).to_be_visible()
    expect(page.locator("#count")).to_be_in_viewport()
    page.go_back()
    expect(cell).to_be_focused()
    assert page.locator("#grid .scroll").evaluate(place) == before


def test_on_a_phone_only_the_grid_scrolls_sideways(show):
    page = show(run_of(*sparse().results, result("x" * 300, environment="y" * 80)), viewport=PHONE)
    wider = """() => [...document.querySelectorAll("html, #environments .scroll, #grid th, #applied a")]
      .filter((each) => each.scrollWidth > each.clientWidth).map((each) => each.textContent.slice(0, 40))"""
    for state in ({"view": "cases"}, {"view": "features", "target": "torch+ort"}, {"environment": "y" * 80}):
        visit(page, **state)
        assert page.evaluate(wider) == []
