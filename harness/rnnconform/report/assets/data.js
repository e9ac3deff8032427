// The run, as the other scripts see it.

const data = JSON.parse(byId("data").textContent);

// Worst first. Each has a mark of its own, so colour is never the only signal.
const VERDICTS = {
  diverges: { mark: "✕", tone: "bad", meaning: "ran, and is wrong" },
  error: { mark: "‼", tone: "bad", meaning: "raised, crashed or timed out" },
  known: { mark: "▲", tone: "known", meaning: "wrong, exactly as a known bug predicts" },
  fixed: { mark: "✚", tone: "good", meaning: "passes, though a known bug should apply" },
  pass: { mark: "✓", tone: "good", meaning: "agrees with the reference" },
  inconclusive: { mark: "?", tone: "none", meaning: "rounding noise is too large to judge" },
  unsupported: { mark: "–", tone: "none", meaning: "the framework has no such feature" },
  unavailable: { mark: "∅", tone: "none", meaning: "the framework is not installed" },
};
const WORST_FIRST = Object.keys(VERDICTS);
const chip = ({ mark, tone }, text, attributes = {}) =>
  h(attributes.href ? "a" : "span", { class: `chip ${tone}`, ...attributes }, mark, text && ` ${text}`);

const { columns, problems } = data;
const ledger = new Map(data.ledger.map((bug) => [bug.id, bug]));
const targets = distinct(columns.map((column) => column.target));
const features = data.features.map(([field, label]) => ({ field, label, key: `${field}: ${label}` }));

// A column goes by its releases and, where those do not tell it apart, by its environment too.
for (const column of columns) {
  [column.package, column.release] = Object.entries(column.versions)[0] ?? ["", ""];
  column.releases = column.named.map((name) => column.versions[name]).filter(Boolean);
  column.idle = column.missing || column.repeat; // it says nothing new, and is shown only when asked for
}
for (const column of columns) {
  const alike = (other) => other !== column && other.target === column.target && `${other.releases}` === `${column.releases}`;
  const unclear = columns.some((other) => alike(other) && !other.repeat) || (!column.release && data.environments.length > 1);
  column.labels = unclear ? [...column.releases, column.environment] : column.releases;
  column.name = [column.target, ...column.labels].join(" ");
}

const cases = data.cases.map((packed, index) => {
  const own = { ...packed, index, features: packed.features.map((row) => features[row]) };
  own.results = packed.columns.map((column, at) => ({
    case: own,
    column: columns[column],
    verdict: data.verdicts[packed.verdicts[at]],
    problems: [],
  }));
  return own;
});
const results = cases.flatMap((own) => own.results);

for (const [index, problem] of problems.entries()) {
  problem.key = problem.group !== "failure" && problem.bug ? problem.bug : `${index + 1}`;
  problem.words = `${problem.bug ?? ""} ${problem.title}`.toLowerCase();
  problem.results = problem.results.map((position) => results[position]);
  for (const result of problem.results) result.problems.push(problem);
}

function tally(some) {
  const counts = {};
  for (const { verdict } of some) counts[verdict] = (counts[verdict] ?? 0) + 1;
  return counts;
}
const present = (counts) => WORST_FIRST.filter((verdict) => counts[verdict]);

const resultLink = ({ case: own, column }, state = address()) =>
  link({ ...state, case: own.name, on: column.target, in: column.environment });

function addressedResult(state) {
  const own = cases.find(({ name }) => name === state.case);
  return own?.results.find(({ column }) => column.target === state.on && column.environment === state.in);
}

function inflate(packed) {
  const bytes = Uint8Array.from(atob(packed), (c) => c.charCodeAt(0));
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"))).json();
}

// The entries of results.json for one case, in the order of its `results`.
async function unpack(own) {
  const pack = await inflate(data.packs[Math.floor(own.index / data.casesPerPack)]);
  const [resolved, entries] = pack[own.index % data.casesPerPack];
  return entries.map((entry) => ({ ...entry, case: own.name, resolved }));
}
