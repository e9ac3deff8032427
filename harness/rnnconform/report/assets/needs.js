// The first screen: ordinary needs by route.

const OUTCOMES = {
  right: { mark: "✓", tone: "good", name: "right", meaning: "on every model" },
  partly: { mark: "✓", tone: "good", name: "right on 2/3", meaning: "the rest are unsupported, or were not run" },
  wrong: { mark: "✕", tone: "bad", name: "wrong", meaning: "wrong results, with no error" },
  raises: { mark: "▲", tone: "known", name: "raises", meaning: "refuses or crashes" },
  float: { mark: "○", tone: "known", name: "left in float", meaning: "right, but nothing was quantised" },
  "part-float": { mark: "◐", tone: "good", name: "part in float", meaning: "right, but some matrices were not quantised" },
  inconclusive: { mark: "?", tone: "none", name: "inconclusive", meaning: "could not be judged" },
  unsupported: { mark: "–", tone: "none", name: "unsupported", meaning: "the route has no such feature, or rnnconform does not model it" },
};

function needCell(row, cell, need) {
  if (cell.results.length === 0) return quiet("not run");
  const { column } = results[cell.results[0]];
  const href = link({ view: "cases", feature: [`tag: ${data.needs.tag}`, `tag: ${need.name}`], target: row.target, environment: column.environment });
  const said = [...cell.answers.map(({ text }) => text), cell.fails && "unexplained"].filter(Boolean).join(", ");
  const why = distinct(cell.results.flatMap((at) => results[at].problems.map(({ title }) => title))).join("\n");
  return h(
    "a",
    { class: "answer", href, title: why || undefined, onclick: () => jumpTo("results"), "aria-label": `${need.name} on ${titleOf(row.target)}: ${said}` },
    cell.answers.map(({ outcome, text }) => chip(OUTCOMES[outcome], text)),
    cell.fails && h("small", {}, "unexplained"),
  );
}

function routeHeading({ target, versions, device, handedOver, dropped }) {
  const about = [packages(versions), device !== "cpu" && device, handedOver && "on exports made elsewhere"];
  return [
    h("b", {}, titleOf(target)),
    h("small", {}, h("code", {}, target), about.filter(Boolean).map((text) => ` · ${text}`)),
    dropped && h("small", { class: "dropped" }, `Gone in ${packages(dropped.versions)}: ${dropped.reason}. This row is of ${packages(versions)}, the last release here that has it.`),
  ];
}

// The table is long, so this says above it what waits below.
function regressionsNotice() {
  const regressions = problems.filter(({ group }) => group === "regression");
  const newest = ({ package: name, releases }) => `${name} ${releases.findLast(({ sighting }) => sighting === "seen").version}`.trim();
  const counts = distinct(regressions.map(newest)).map((name) => `${name} (${regressions.filter((each) => newest(each) === name).length})`);
  const all = h("a", { href: "#", onclick: () => jumpTo("problems") }, plural(regressions.length, "known regression"));
  return regressions.length > 0 && h("p", { class: "notice" }, all, `, which older releases did not have: ${counts.join(", ")}.`);
}

function drawNeeds() {
  byId("needs").hidden = !data.needs;
  if (!data.needs) return;
  const { needs, rows } = data.needs;
  const seen = new Set(rows.flatMap(({ cells }) => cells.flatMap(({ answers }) => answers.map(({ outcome }) => outcome))));
  const legend = Object.entries(OUTCOMES).filter(([name]) => seen.has(name)).map(([, each]) => h("span", {}, chip(each, each.name), ` ${each.meaning}`));
  const header = ["Route", ...needs.map(({ name, meaning }) => [name.replaceAll("-", " "), h("small", {}, meaning)])];
  const body = rows.map((row) => [routeHeading(row), ...row.cells.map((cell, at) => needCell(row, cell, needs[at]))]);
  fill(
    byId("needs"),
    failuresFirst(),
    regressionsNotice(),
    h("h2", {}, "Which route is right for my model?"),
    h("p", { class: "quiet" }, "A few ordinary LSTMs and GRUs for each need, on the newest release of each route in this report. 1/6 means one of six models. Choose a cell to see its results."),
    h("p", { class: "legend" }, legend),
    foldingTable("Needs by route", header, body),
  );
}
