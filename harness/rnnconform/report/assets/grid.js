// The grid: features or cases down the side, targets and their releases across the top.

const PAGE = 60; // rows of cases drawn at a time
const NARROW = 4; // columns: with more, a row's cells may all be out of sight

const edge = (shown, at) => (shown[at - 1]?.target === shown[at].target ? "" : "first");
const gridRow = (heading, shown, cell) =>
  h("tr", {}, h("th", { scope: "row" }, heading), shown.map((column, at) => h("td", { class: edge(shown, at) }, cell(column))));

function gridHead(corner, shown) {
  const top = distinct(shown.map(({ target }) => target)).map((target) => {
    const own = shown.filter((column) => column.target === target);
    return h("th", { scope: "colgroup", colspan: own.length, class: "first", title: target }, h("span", {}, data.titles[target]));
  });
  const releases = shown.map((column, at) => {
    const title = `${column.environment}: ${packages(column.versions)}`;
    const lines = column.labels.map((text, line) => [line < column.releases.length && h("small", {}, column.named[line]), h("div", {}, text)]);
    return h("th", { scope: "col", title, class: edge(shown, at) }, lines);
  });
  return h("thead", {}, h("tr", {}, h("th", { scope: "col", rowspan: 2, class: "corner" }, corner), top), h("tr", {}, releases));
}

// It opens the results that it counts: those with its worst verdict.
function featureCell(name, opened, column, counts) {
  const [worst] = present(counts);
  const title = `${name} on ${column.name}: ${present(counts).map((each) => `${counts[each]} ${each}`).join(", ")}`;
  const href = link({ ...opened, target: column.target, environment: column.environment, verdict: worst });
  // Without the share, one bug among hundreds of passes would look like a broken feature.
  const passing = (counts.pass ?? 0) + (counts.fixed ?? 0);
  const wrong = (counts.diverges ?? 0) + (counts.error ?? 0) + (counts.known ?? 0);
  const style = wrong > 0 && `--share: ${Math.max(8, (100 * wrong) / (wrong + passing))}%`;
  return chip(VERDICTS[worst], number(counts[worst]), { href, title, style, "aria-label": title });
}

function featureGrid(state, selection) {
  const everything = { field: "", label: "All cases", key: "" };
  const tallies = new Map([everything, ...features].map((feature) => [feature, new Map()]));
  for (const row of selection.rows) {
    for (const feature of [everything, ...row.case.features]) {
      const byColumn = tallies.get(feature);
      for (const { column, verdict } of row.results) {
        if (!byColumn.has(column)) byColumn.set(column, {});
        const counts = byColumn.get(column);
        counts[verdict] = (counts[verdict] ?? 0) + 1;
      }
    }
  }
  const shown = selection.shown.filter((column) => tallies.get(everything).has(column));
  const rows = [...tallies].filter(([, byColumn]) => byColumn.size > 0).map(([{ field, label, key }, byColumn]) => {
    const opened = { ...state, view: "cases", feature: distinct([...(state.feature ?? []), key]) };
    const heading = h("a", { href: link(opened) }, field && quiet(`${field} `), label);
    return gridRow(heading, shown, (column) => byColumn.has(column) && featureCell(key || label, opened, column, byColumn.get(column)));
  });
  const hint = "A cell counts the results with its worst verdict, and is shaded by the share that is wrong. Choose one to list them.";
  return { shown, rows, hint, corner: "Feature", waiting: 0 };
}

// Failures come first, then the cases with the fewest settings changed; among equals, the worst.
function inReadingOrder(rows) {
  const rank = ({ verdict }) => Math.min(WORST_FIRST.indexOf(verdict), WORST_FIRST.indexOf("pass"));
  const ranked = rows.map((row) => ({
    row,
    failing: row.results.some(({ verdict }) => VERDICTS[verdict].tone === "bad"),
    rank: Math.min(...row.results.map(rank)),
  }));
  ranked.sort((a, b) => b.failing - a.failing || a.row.case.changes - b.row.case.changes || a.rank - b.rank);
  return ranked.map(({ row }) => row);
}

// A result that the filters leave out stays as a bare mark beside those of its target: the release that passes is
// half of the answer.
function withOtherReleases(row) {
  const found = new Set(row.results.map(({ column }) => column.target));
  return new Map(row.case.results.filter(({ column }) => found.has(column.target)).map((result) => [result.column, result]));
}

function inBrief(row) {
  const counts = tally(row.results);
  return h("small", {}, present(counts).map((verdict) => `${number(counts[verdict])} ${verdict}`).join(", "));
}

function caseGrid(state, selection, most) {
  const drawn = inReadingOrder(selection.rows).slice(0, most).map((row) => ({ ...row, cells: withOtherReleases(row) }));
  const shown = selection.shown.filter((column) => drawn.some(({ cells }) => cells.has(column)));
  const rows = drawn.map((row) =>
    gridRow([h("span", { title: row.case.name }, row.case.label), shown.length > NARROW && inBrief(row)], shown, (column) => {
      const result = row.cells.get(column);
      if (!result) return "";
      const { mark, tone } = VERDICTS[result.verdict];
      const title = `${result.verdict}: ${row.case.label} on ${column.name}`;
      const look = { mark, tone: row.results.includes(result) ? tone : "aside" };
      return chip(look, shown.length <= 8 && result.verdict, { href: resultLink(result, state), title, "aria-label": title });
    }),
  );
  const hint = "Failures come first, then the plainest cases. Choose a cell to open that result.";
  return { shown, rows, hint, corner: "Case", waiting: selection.rows.length - rows.length };
}

function nothingFound(state, { leftOut }) {
  const stale = staleFilters(state).map(([name, value]) => h("p", {}, h("b", {}, `The ${name} “${value}” is not in this report.`)));
  if (stale.length > 0) return stale;
  return h("p", {}, `No result ${leftOut.older > 0 ? "of the newest releases " : ""}matches these filters.`);
}

// The new cases may bring new columns, so all is drawn again.
function showMore(state, drawnRows) {
  const { scrollLeft } = gridScroller();
  drawGrid(state, drawnRows + PAGE);
  gridScroller().scrollLeft = scrollLeft;
  const next = gridScroller().querySelector("tbody").rows[drawnRows].querySelector("a");
  next.focus({ preventScroll: true });
  gridScroller().scrollTop = gridScroller().scrollHeight; // so that the row arrives at the top, with the rest below it
  uncover(next);
}

function drawGrid(state, most) {
  const view = viewOf(state);
  const selection = select(state);
  const { shown, rows, hint, corner, waiting } = view === "cases" ? caseGrid(state, selection, most) : featureGrid(state, selection);
  const hadFocus = byId("grid").contains(document.activeElement);
  const grid = h("table", { class: `grid ${view}` }, gridHead(corner, shown), roamingBody(rows));
  const more = h("button", { type: "button", onclick: () => showMore(state, rows.length) }, `Show more (${plural(waiting, "case")} left)`);
  fill(byId("grid"), rows.length > 0 ? [h("div", { class: "scroll" }, grid), waiting > 0 && more] : nothingFound(state, selection));
  showCount(state, selection);
  showFilters(state);
  const overflows = grid.offsetWidth > byId("grid").offsetWidth; // which a hidden scroll bar does not say
  fill(byId("hint"), rows.length > 0 && hint, overflows && h("b", {}, ` Scroll sideways for all ${plural(shown.length, "column")}.`));
  if (hadFocus) {
    grid.querySelector("a")?.focus({ preventScroll: true });
    byId("count").scrollIntoView({ block: "nearest" });
  }
}
