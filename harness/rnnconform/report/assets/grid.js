// The grid: features or cases down the side, targets and their releases across the top, and the filters above.

const PAGE = 60; // rows of cases drawn at a time
const FEW_CASES = 30; // with no more than this, the grid starts on the cases themselves

const labelsOf = (field) => features.filter((feature) => feature.field === field).map(({ label }) => label);
const CHOICES = {
  verdict: present(tally(results)),
  target: targets,
  environment: distinct(columns.map(({ environment }) => environment)),
  cell: labelsOf("cell"),
  tag: labelsOf("tag"),
};
const FILTERS = ["q", ...Object.keys(CHOICES), "differs", "feature", "problem"];

function viewOf(state) {
  if (features.length === 0) return "cases";
  return state.view ?? (state.q || state.feature || state.problem || cases.length <= FEW_CASES ? "cases" : "features");
}

// Does one target give this case different verdicts in different releases?
function differs(own, shown) {
  const verdicts = new Map();
  return own.results.some(({ column, verdict }) => {
    if (verdict === "unavailable" || !shown.has(column)) return false;
    if (!verdicts.has(column.target)) verdicts.set(column.target, verdict);
    return verdicts.get(column.target) !== verdict;
  });
}

// The columns that the filters leave, and each case that has results to show with those results.
function select(state) {
  const problem = problems.find(({ key }) => key === state.problem);
  const allows = (name, value) => !state[name] || state[name] === value;
  const shown = new Set(
    columns
      .filter(({ target, environment }) => allows("target", target) && allows("environment", environment))
      .filter(({ target }) => !problem || problem.targets.includes(target))
      .filter(({ idle }) => !idle || state.environment || state.verdict === "unavailable"),
  );
  const keys = [...(state.feature ?? []), state.cell && `cell: ${state.cell}`, state.tag && `tag: ${state.tag}`].filter(Boolean);
  const words = (state.q ?? "").toLowerCase().split(/\s+/).filter(Boolean);
  const mentions = (result, word) =>
    result.case.words.includes(word) ||
    result.column.name.toLowerCase().includes(word) ||
    result.problems.some((each) => each.words.includes(word));
  const matches = (result) =>
    shown.has(result.column) &&
    allows("verdict", result.verdict) &&
    (!state.problem || result.problems.includes(problem)) &&
    words.every((word) => mentions(result, word));
  const rows = cases
    .filter((own) => keys.every((key) => own.features.some((feature) => feature.key === key)))
    .filter((own) => !state.differs || differs(own, shown))
    .map((own) => ({ case: own, results: own.results.filter(matches) }));
  return { shown: [...shown], rows: rows.filter((row) => row.results.length > 0) };
}

function gridHead(corner, shown) {
  const top = distinct(shown.map(({ target }) => target)).map((target) => {
    const own = shown.filter((column) => column.target === target);
    const source = own.find((column) => column.package)?.package;
    return h("th", { scope: "colgroup", colspan: own.length, class: "first" }, target, source !== target && h("small", {}, source));
  });
  const releases = shown.map((column, at) => {
    const title = `${column.environment}: ${packages(column.versions)}`;
    const [first, second] = column.labels;
    return h("th", { scope: "col", title, class: edge(shown, at) }, first, second && h("small", {}, second));
  });
  return h("thead", {}, h("tr", {}, h("th", { scope: "col", rowspan: 2, class: "corner" }, corner), top), h("tr", {}, releases));
}

const edge = (shown, at) => (shown[at - 1]?.target === shown[at].target ? "" : "first");
const gridRow = (heading, shown, cell) =>
  h("tr", {}, h("th", { scope: "row" }, heading), shown.map((column, at) => h("td", { class: edge(shown, at) }, cell(column))));

function featureRows(state, { shown, rows }) {
  const everything = { field: "", label: "All cases", key: "" };
  const members = new Map([everything, ...features].map((feature) => [feature, new Map()]));
  for (const row of rows) {
    for (const feature of [everything, ...row.case.features]) {
      const byColumn = members.get(feature);
      for (const result of row.results) byColumn.get(result.column)?.push(result) ?? byColumn.set(result.column, [result]);
    }
  }
  return [...members].filter(([, byColumn]) => byColumn.size > 0).map(([{ field, label, key }, byColumn]) => {
    const opened = { ...state, view: "cases", feature: distinct([...(state.feature ?? []), key]) };
    return gridRow(h("a", { href: link(opened) }, field && quiet(`${field} `), label), shown, (column) => {
      const counts = tally(byColumn.get(column) ?? []);
      const [worst] = present(counts);
      const title = `${key || label} on ${column.name}: ${present(counts).map((each) => `${counts[each]} ${each}`).join(", ")}`;
      const href = link({ ...opened, target: column.target, environment: column.environment });
      // Without the share, one bug among hundreds of passes would look like a broken feature.
      const passing = (counts.pass ?? 0) + (counts.fixed ?? 0);
      const wrong = (counts.diverges ?? 0) + (counts.error ?? 0) + (counts.known ?? 0);
      const style = wrong > 0 && `--share: ${Math.max(8, (100 * wrong) / (wrong + passing))}%`;
      return worst && chip(VERDICTS[worst], number(counts[worst]), { href, title, style, "aria-label": title });
    });
  });
}

function caseRows(state, shown, rows) {
  return rows.map((row) =>
    gridRow(row.case.label, shown, (column) => {
      const result = row.case.results.find((each) => each.column === column);
      if (!result) return "";
      // A result that the filters leave out stays as a bare mark: the release that passes is half of the answer.
      const { mark, tone } = VERDICTS[result.verdict];
      const title = `${result.verdict}: ${row.case.name} on ${column.name}`;
      const look = { mark, tone: row.results.includes(result) ? tone : "aside" };
      return chip(look, shown.length <= 8 && result.verdict, { href: resultLink(result, state), title, "aria-label": title });
    }),
  );
}

function worstFirst(rows) {
  const rank = ({ verdict }) => Math.min(WORST_FIRST.indexOf(verdict), WORST_FIRST.indexOf("pass"));
  const ranked = rows.map((row) => ({ row, rank: Math.min(...row.results.map(rank)) }));
  return ranked.sort((a, b) => a.rank - b.rank).map(({ row }) => row);
}

// The grid is one stop for Tab, and the arrow keys move within it.
function roam(event) {
  const move = { ArrowUp: [-1, 0], ArrowDown: [1, 0], ArrowLeft: [0, -1], ArrowRight: [0, 1] }[event.key];
  const cell = event.target.closest("td, th");
  if (!move || !cell || event.altKey || event.metaKey) return;
  event.preventDefault();
  const { rows } = cell.closest("tbody");
  let [row, at] = [cell.parentElement.sectionRowIndex, cell.cellIndex];
  let next;
  do next = rows[(row += move[0])]?.cells[(at += move[1])];
  while (next && !next.querySelector("a"));
  if (!next) return;
  event.target.tabIndex = -1;
  next.querySelector("a").tabIndex = 0;
  next.querySelector("a").focus();
}

function drawGrid(state) {
  const view = viewOf(state);
  const selection = select(state);
  const { shown, rows } = selection;
  const waiting = view === "cases" ? worstFirst(rows) : [];
  const body = h("tbody", { onkeydown: roam });
  const more = h("button", { type: "button", onclick: () => extend()[0].querySelector("a").focus() });
  function extend(drawn = caseRows(state, shown, waiting.splice(0, PAGE))) {
    for (const row of drawn) for (const each of row.querySelectorAll("a")) each.tabIndex = -1;
    body.append(...drawn);
    fill(more, `Show more (${plural(waiting.length, "case")} left)`).hidden = waiting.length === 0;
    return drawn;
  }
  extend(view === "cases" ? undefined : featureRows(state, selection))[0]?.querySelector("a").setAttribute("tabindex", 0);

  const hadFocus = byId("grid").contains(document.activeElement);
  const grid = h("table", { class: `grid ${view}` }, gridHead(view === "cases" ? "Case" : "Feature", shown), body);
  fill(byId("grid"), rows.length > 0 ? [h("div", { class: "scroll" }, grid), more] : h("p", {}, "No result matches these filters."));
  if (hadFocus) body.querySelector("a")?.focus();

  const count = rows.reduce((sum, row) => sum + row.results.length, 0);
  fill(byId("count"), `${plural(count, "result")} in ${plural(rows.length, "case")}`);
  fill(byId("hint"), view === "cases"
    ? "The worst cases come first. Choose a cell to open that result."
    : "A cell counts the results with its worst verdict, and is shaded by the share that is wrong. Choose one to list its cases.");
  showFilters(state, view);
}

function showFilters(state, view) {
  for (const input of byId("filters").elements) {
    if (input.type === "checkbox") input.checked = Boolean(state[input.name]);
    else if (input.type === "radio") input.checked = input.value === view;
    else if (input.value !== (state[input.name] ?? "")) input.value = state[input.name] ?? "";
  }
  const remove = (name, text, rest) => h("a", { class: "chip none", href: link({ ...state, [name]: rest }), title: "Remove this filter" }, `${text} ×`);
  const problem = problems.find(({ key }) => key === state.problem);
  fill(
    byId("applied"),
    state.feature?.map((key) => remove("feature", key, state.feature.filter((other) => other !== key))),
    state.problem && remove("problem", problem?.bug ?? problem?.title ?? state.problem),
    FILTERS.some((name) => state[name]) && h("a", { href: "#", onclick: () => jumpTo("results") }, "Clear filters"),
  );
}

function drawFilters() {
  const field = (text, input) => h("label", {}, h("span", {}, text), input);
  const option = (value, text = value) => h("option", { value }, text);
  const toggle = (text, attributes) => h("label", { class: "toggle" }, h("input", attributes), text);
  function changed({ target: { name, type, value, checked } }) {
    // Typing replaces the entry in the history, so that Back does not undo it a letter at a time.
    history[name === "q" ? "replaceState" : "pushState"](null, "", amended({ [name]: type === "checkbox" ? checked && "1" : value }));
    route();
  }
  const form = h(
    "form",
    { id: "filters", role: "search", oninput: changed, onsubmit: (event) => event.preventDefault() },
    field("Search", h("input", { type: "search", name: "q", placeholder: "case, target or cause", autocomplete: "off" })),
    Object.entries(CHOICES).filter(([, values]) => values.length > 0).map(([name, values]) =>
      field(name, h("select", { name, "aria-label": name }, option("", "any"), values.map((value) => option(value))))),
    features.length > 0 && ["features", "cases"].map((value) => toggle(`By ${value.slice(0, -1)}`, { type: "radio", name: "view", value })),
    columns.length > targets.length && toggle("Differs between releases", { type: "checkbox", name: "differs" }),
  );
  const legend = CHOICES.verdict.map((name) => h("span", {}, chip(VERDICTS[name], name), ` ${VERDICTS[name].meaning}`));
  fill(
    byId("results"),
    h("h2", {}, "Results"),
    form,
    h("p", { class: "status" }, h("b", { id: "count", role: "status" }), h("span", { id: "applied" }), h("span", { id: "hint", class: "quiet" })),
    h("div", { id: "grid" }),
    h("p", { class: "legend" }, legend, h("span", {}, "An empty cell was not run.")),
  );
}
