// Which results the filters in the address leave.

const FEW_CASES = 30; // with no more than this, the grid starts on the cases themselves
const FEW_COLUMNS = 24; // with no more than this, it starts on all releases

const labelsOf = (field) => features.filter((feature) => feature.field === field).map(({ label }) => label);
const CHOICES = {
  target: targets,
  verdict: present(tally(results)),
  environment: data.environments.map(({ name }) => name),
  cell: labelsOf("cell"),
  tag: labelsOf("tag"),
};
const FILTERS = ["q", ...Object.keys(CHOICES), "differs", "feature", "problem"];

function viewOf(state) {
  if (features.length === 0) return "cases";
  if (["cases", "features"].includes(state.view)) return state.view;
  return state.q || state.feature || state.problem || cases.length <= FEW_CASES ? "cases" : "features";
}

const needsAllReleases = (state) => Boolean(state.differs || state.environment);

function releasesOf(state) {
  if (needsAllReleases(state)) return "all";
  if (["all", "newest"].includes(state.releases)) return state.releases;
  const narrow = state.target || state.problem || state.verdict || columns.filter(({ idle }) => !idle).length <= FEW_COLUMNS;
  return narrow ? "all" : "newest";
}

// The filters whose value this report does not have, as in an address from another run.
function staleFilters(state) {
  const known = { ...CHOICES, feature: features.map(({ key }) => key), problem: problems.map(({ key }) => key) };
  return Object.entries(known).flatMap(([name, values]) =>
    [state[name]].flat().filter((value) => value && !values.includes(value)).map((value) => [name, value]));
}

// The targets that judge this case differently in different releases. To lack a feature is not to differ.
function differingTargets(own) {
  const judged = own.results.filter(({ verdict }) => VERDICTS[verdict].tone !== "none");
  const outcome = ({ verdict }) => (verdict === "fixed" ? "pass" : verdict);
  const last = new Map(judged.map((result) => [result.column.target, outcome(result)]));
  return new Set(judged.filter((result) => outcome(result) !== last.get(result.column.target)).map(({ column }) => column.target));
}

// Each case that has results to show, with those results; the columns that may be drawn; and what is left out.
function select(state) {
  const allows = (name, value) => !state[name] || state[name] === value;
  const asked = columns
    .filter(({ target, environment }) => allows("target", target) && allows("environment", environment))
    .filter(({ missing }) => !missing || state.environment || state.verdict === "unavailable");
  const onlyNewest = releasesOf(state) === "newest";
  const shown = asked.filter(({ repeat, newest }) => state.environment || (onlyNewest ? newest : !repeat));
  const [isAsked, isShown] = [new Set(asked), new Set(shown)];

  const keys = [...(state.feature ?? []), state.cell && `cell: ${state.cell}`, state.tag && `tag: ${state.tag}`].filter(Boolean);
  const tests = searchFor(state.q ?? "");
  const matches = (result) =>
    isAsked.has(result.column) &&
    allows("verdict", result.verdict) &&
    (!state.problem || result.problems.some(({ key }) => key === state.problem)) &&
    tests.every((test) => test(result));

  const rows = [];
  const leftOut = { older: 0, repeats: 0 };
  for (const own of cases) {
    if (!keys.every((key) => own.features.some((feature) => feature.key === key))) continue;
    const differing = state.differs && differingTargets(own);
    const row = { case: own, results: [] };
    for (const result of own.results) {
      if (!matches(result) || (differing && !differing.has(result.column.target))) continue;
      if (isShown.has(result.column)) row.results.push(result);
      else leftOut[result.column.repeat ? "repeats" : "older"]++;
    }
    if (row.results.length > 0) rows.push(row);
  }
  return { shown, rows, leftOut };
}
