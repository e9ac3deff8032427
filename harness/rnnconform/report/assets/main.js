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
  const filters = Object.fromEntries(["view", "releases", ...FILTERS].filter((name) => state[name]).map((name) => [name, state[name]]));
  // Opening a result leaves the grid as it is, so that closing it returns to the same cell.
  if (link(filters) !== drawn) drawGrid(filters, Math.max(PAGE, history.state?.rows ?? 0));
  drawn = link(filters);
  const result = addressedResult(state);
  if (result) openResult(result);
  else byId("result").close();
  fill(byId("absent"), state.case && !result && absentResult(state));
  if (state.case && !result) scrollTo(0, 0);
}

function absentResult(state) {
  const sought = [state.case, state.on && `on ${state.on}`, state.in && `in the environment ${state.in}`].filter(Boolean).join(" ");
  const others = { href: link({ q: state.case, releases: "all" }), onclick: () => jumpTo("results") };
  return [
    h("b", {}, "That result is not in this report."),
    h("p", {}, `The address asks for ${sought}. It may be from another run.`),
    cases.some(({ name }) => name === state.case) && h("a", others, "Show the results that this case has here"),
  ];
}

function resultClosed() {
  if (byId("result").open || !addressedResult(address())) return;
  go(amended({ case: "", on: "", in: "" }));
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
if (drawn !== "#" && !byId("absent").hasChildNodes()) byId("results").scrollIntoView();
returnToPlace();

addEventListener("hashchange", returnToPlace); // again, after the list of problems has taken its new length
byId("result").addEventListener("close", resultClosed);
byId("result").addEventListener("click", ({ target }) => target === byId("result") && target.close()); // the backdrop
