// Draws the page, and keeps it in step with the address.

let drawn; // the filters that the grid shows now

function jumpTo(id) {
  // After the click has changed the address: an empty # scrolls to the top.
  setTimeout(() => {
    byId(id).focus({ preventScroll: true });
    byId(id).scrollIntoView();
  });
}

function route() {
  const state = address();
  const filters = Object.fromEntries(["view", ...FILTERS].filter((name) => state[name]).map((name) => [name, state[name]]));
  // Opening a result leaves the grid as it is, so that closing it returns to the same cell.
  if (link(filters) !== drawn) drawGrid(filters);
  drawn = link(filters);
  const result = addressedResult(state);
  if (result) openResult(result);
  else byId("result").close();
}

function resultClosed() {
  if (byId("result").open || !addressedResult(address())) return;
  history.pushState(null, "", amended({ case: "", on: "", in: "" }));
}

drawHeader();
drawNeeds();
drawProblems();
drawProbes();
drawFilters();
drawEnvironments();
route();
const sections = { ...(data.needs && problems.length > 0 && { problems: "Problems" }), results: "Results", environments: "Environments" };
fill(byId("nav"), Object.entries(sections).map(([id, name]) => h("button", { type: "button", onclick: () => jumpTo(id) }, `${name} ↓`)));
if (drawn !== "#") byId("results").scrollIntoView();

addEventListener("hashchange", route);
byId("result").addEventListener("close", resultClosed);
byId("result").addEventListener("click", ({ target }) => target === byId("result") && target.close()); // the backdrop
