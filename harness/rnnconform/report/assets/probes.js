// The page of `check` or `compare`: a user's own models, and the probes that they were put through.

const PROBE_VERDICTS = {
  pass: "no difference was found",
  diverges: "the outputs, the weights or the interface differ",
  error: "raised, crashed or timed out",
  inconclusive: "nothing was shown either way",
  unsupported: "this route cannot take the model",
  unavailable: "this route is not installed",
};
const PROBE_MEANINGS = {
  shapes: "other batch sizes and lengths",
  range: "very small and very large values",
  calls: "the same input, called again",
  state: "states given, and fed back",
  padding: "rows of several lengths",
  rows: "one row beside different neighbours",
};

const standingOf = (result) => data.probes.standings[results.indexOf(result)];
const probeHeading = (name) => [name, Object.hasOwn(PROBE_MEANINGS, name) && h("small", {}, PROBE_MEANINGS[name])];

function probeLink(result, text = "") {
  const word = standingOf(result).ran ? result.verdict : "not run";
  const look = standingOf(result).ran ? VERDICTS[result.verdict] : VERDICTS.unsupported;
  return chip(look, text || word, { href: resultLink(result, {}), "aria-label": `${result.case.name} on ${result.column.target}: ${word}` });
}

function comparisonTable(label, heading, some) {
  const row = (result) => [probeHeading(result.case.name), probeLink(result), standingOf(result).shown];
  return some.length > 0 && [h("h2", {}, label), foldingTable(label, [heading, "Verdict", "What was shown"], some.map(row))];
}

function routesByProbes(probes, layers) {
  const names = distinct(probes.map((result) => result.case.name));
  const routes = distinct(results.map(({ column }) => column.target));
  const on = (target, some) => some.filter(({ column }) => column.target === target);
  const standing = (target) => standingOf(on(target, results)[0]);
  const heading = (target) => [h("b", {}, titleOf(target)), titleOf(target) !== target && h("small", {}, h("code", {}, target))];
  const failing = (target) => on(target, results).filter((result) => result.verdict !== "pass" && standingOf(result).ran);
  const evidence = (target) => ({ href: failing(target).length > 0 && resultLink(failing(target)[0], {}) });
  const verdict = (target) => chip(VERDICTS[standing(target).verdict], standing(target).verdict, evidence(target));
  const row = (target) => [
    heading(target),
    verdict(target),
    ...names.map((name) => on(target, probes).filter((result) => result.case.name === name).map((result) => probeLink(result))),
    on(target, probes).length > 0 && on(target, layers).map((result) => probeLink(result, result.case.name)),
  ];
  const why = (target) => [
    heading(target),
    verdict(target),
    [h("div", {}, standing(target).summary), failing(target).map((result) => h("div", {}, probeLink(result, result.case.name), ` ${standingOf(result).shown}`))],
  ];
  const tried = routes.filter((target) => on(target, results).some((result) => standingOf(result).ran));
  return [
    h("h2", {}, "Routes by probes"),
    h("p", { class: "quiet" }, "The original is checked by itself first. Each route's copy then gets the same calls as the original. Choose a cell for its evidence."),
    foldingTable("Routes by probes", ["Route", "Verdict", ...names.map(probeHeading), ["weights", h("small", {}, "layer by layer")]], tried.map(row)),
    h("h2", {}, "What each route showed"),
    foldingTable("What each route showed", ["Route", "Verdict", "Why"], routes.map(why)),
  ];
}

// In place of what the suite's page has, but for the environments.
function drawProbes() {
  if (!data.probes) return;
  const { command: name, conclusion } = data.probes;
  document.title = `rnnconform ${name}: ${conclusion}`;
  fill(byId("headline"), conclusion);
  fill(document.querySelector("header .quiet"), name === "check" ? "Your model, down every route" : "A port, beside its original");
  for (const id of ["nav", "totals", "problems", "results"]) byId(id).style.display = "none";
  const [probes, layers] = [true, false].map((wanted) => results.filter((result) => standingOf(result).is_probe === wanted));
  const content = name === "check" ? routesByProbes(probes, layers) : [comparisonTable("Probes", "Probe", probes), comparisonTable("Layers and weights", "Layer", layers)];
  fill(byId("probes"), content).hidden = false;
}
