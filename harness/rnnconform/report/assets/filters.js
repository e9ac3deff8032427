// The controls above the grid, and the line that says what they leave.

const speltOut = (target) => (data.titles[target] === target ? target : `${data.titles[target]} (${target})`);

function drawFilters() {
  const field = (text, input) => h("label", {}, h("span", {}, text), input);
  const option = (value, text = value) => h("option", { value }, text);
  const toggle = (text, attributes) => h("label", { class: "toggle" }, h("input", attributes), text);
  const either = (name, texts) =>
    h("fieldset", { "aria-label": name }, Object.entries(texts).map(([value, text]) => toggle(text, { type: "radio", name, value })));
  const menu = ([name, values]) =>
    field(name, h("select", { name, "aria-label": name }, option("", "any"), values.map((value) => option(value, name === "target" ? speltOut(value) : value))));
  const changed = ({ target: { name, type, value, checked } }) =>
    go(amended({ [name]: type === "checkbox" ? checked && "1" : value }), { typed: name === "q" });
  const compared = columns.filter(({ idle }) => !idle);
  const form = h(
    "form",
    { id: "filters", role: "search", oninput: changed, onsubmit: (event) => event.preventDefault() },
    field("Search", h("input", { type: "search", name: "q", placeholder: "such as: stacked GRU PyTorch", autocomplete: "off" })),
    Object.entries(CHOICES).filter(([, values]) => values.length > 0).map(menu),
    features.length > 0 && either("view", { features: "By feature", cases: "By case" }),
    compared.some(({ newest }) => !newest) && either("releases", { newest: "Newest releases", all: "All releases" }),
    compared.length > targets.length && toggle("Differs between releases", { type: "checkbox", name: "differs" }),
  );
  const legend = CHOICES.verdict.map((name) => h("span", {}, chip(VERDICTS[name], name), ` ${VERDICTS[name].meaning}`));
  fill(
    byId("results"),
    h("h2", {}, "Results"),
    form,
    h("p", { class: "status" }, h("b", { id: "count", role: "status" }), h("span", { id: "left-out", class: "quiet" }), h("span", { id: "applied" })),
    h("p", { id: "hint", class: "quiet" }),
    h("div", { id: "grid" }),
    h("p", { class: "legend" }, legend, h("span", {}, "An empty cell was not run, or is left out by the filters.")),
  );
}

function showFilters(state) {
  const chosen = { view: viewOf(state), releases: releasesOf(state) };
  for (const input of byId("filters").querySelectorAll("input, select")) {
    if (input.type === "checkbox") input.checked = Boolean(state[input.name]);
    else if (input.type === "radio") input.checked = input.value === chosen[input.name];
    else if (input.value !== (state[input.name] ?? "")) input.value = state[input.name] ?? "";
    input.disabled = input.name === "releases" && needsAllReleases(state);
  }
  function removable(name, value, text) {
    const href = link({ ...state, [name]: [state[name]].flat().filter((other) => other !== value) });
    return h("a", { class: "chip none", href, title: "Remove this filter" }, `${text} ×`);
  }
  const problem = problems.find(({ key }) => key === state.problem);
  // A menu cannot show a value that it does not have, and on a phone it cuts a long one.
  const menus = Object.keys(CHOICES).filter((name) => state[name]);
  fill(
    byId("applied"),
    state.feature?.map((key) => removable("feature", key, key)),
    state.problem && removable("problem", state.problem, problem?.bug ?? problem?.title ?? state.problem),
    menus.map((name) => removable(name, state[name], (name === "target" && data.titles[state.target]) || `${name}: ${state[name]}`)),
    FILTERS.some((name) => state[name]) && h("a", { href: "#", onclick: () => jumpTo("results") }, "Clear filters"),
  );
}

function showCount(state, { rows, leftOut: { older, repeats } }) {
  const count = rows.reduce((sum, row) => sum + row.results.length, 0);
  fill(byId("count"), `${plural(count, "result")} in ${plural(rows.length, "case")}`);
  fill(
    byId("left-out"),
    older > 0 && [h("a", { href: link({ ...state, releases: "all" }) }, `${number(older)} more in older releases`), ". "],
    repeats > 0 && `${number(repeats)} more only repeat a release in another environment.`,
  );
}
