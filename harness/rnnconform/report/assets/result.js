// One result in full, in a dialog.

const shape = (sizes) => (sizes ? `(${sizes.join(", ")})` : "not reported");
const section = (title, ...children) => children.flat(Infinity).some(Boolean) && h("section", {}, h("h3", {}, title), children);
const list = (items) => items.length > 0 && h("ul", {}, items.map((item) => h("li", {}, item)));
const against = (seen, expected) => (seen === expected ? seen : chip(VERDICTS.diverges, `${seen}, expected ${expected}`));
const titleOf = (target) => data.titles[target];
// Prose counts layers from 1, and the names of states count them from 0.
const tensorTitle = (name) => name.replace(/^([hc])\.(\d+)$/, (_, state, layer) => `${state} of layer ${Number(layer) + 1}`);

// Without its quotation of the ledger, which the page gives apart. Findings with no code name a state as its field does.
function messageOf({ kind, code, message, citation }) {
  const own = citation && message.endsWith(citation) ? message.slice(0, -citation.length).trimEnd() : message;
  return kind === "numeric" && !code ? own.replace(/\b[hc]\.\d+\b/g, tensorTitle) : own;
}

// On a narrow screen each row folds into a block, where a cell carries its column's name.
function foldingTable(label, header, rows) {
  const region = table(label, header, rows);
  for (const cell of region.querySelectorAll("td")) cell.dataset.label = [header[cell.cellIndex]].flat()[0];
  region.classList.add("folding");
  return region;
}

function whatIsWrong(entry) {
  const explanations = [...new Map(entry.findings.flatMap((each) => each.explanations).map((each) => [each.text, each])).values()];
  const cause = ({ text, residual }, index) => [
    index ? "Or cause" : "Cause",
    [h("b", {}, text), residual == null ? "" : quiet(` (this reproduces the output to ${figure(residual)})`)],
  ];
  const likely = entry.findings.find((each) => each.likely_cause)?.likely_cause;
  const finding = (each) =>
    h("div", { class: "finding" }, quiet([each.kind, each.stage].filter(Boolean).join(" in ")), h("pre", { tabindex: 0 }, messageOf(each)));
  return [
    entry.reason && h("p", {}, entry.reason),
    facts([
      ...explanations.map(cause),
      ...distinct(explanations.map(({ remedy }) => remedy)).map((remedy) => ["Remedy", remedy]),
      ...(likely ? [["Likely cause, not proven", likely.text], ["Try", likely.remedy]] : []),
      ...entry.known.filter((id) => ledger.has(id)).flatMap((id) => bugFacts(ledger.get(id))),
    ]),
    entry.findings.map(finding),
  ];
}

const MEASURED = ["numeric", "identity", "gradient"];

function whyNoPlot({ verdict, findings, tensors, resolved }) {
  const has = (...kinds) => findings.some(({ kind }) => kinds.includes(kind));
  if (findings.some(({ on_average }) => on_average)) return "no one value is past its tolerance, but together they are, in root mean square";
  if (has(...MEASURED)) return "the results hold no error by step for what is wrong here";
  if (findings.some(({ code }) => code === "malformed-accepted")) return "the call should have been refused, so no values are right";
  if (has("shape")) return "what is wrong is a shape or the interface, and not a value";
  if (has("crash") && tensors.length > 0) return "what is wrong is an error, and not a value";
  if (has("crash", "export") && tensors.length === 0) return "it stopped before it gave any numbers";
  if (verdict === "unsupported" || verdict === "unavailable") return "nothing was run";
  if (tensors.length === 0) return "no tensor was compared";
  return data.probes || resolved.steps === undefined ? "only the worst error of each tensor was kept" : "the output has no steps";
}

// What is wrong is what is drawn. An output that is right is drawn only where no other tensor or call is wrong.
function plots(entry) {
  const wrong = entry.findings.filter(({ kind }) => MEASURED.includes(kind));
  const ofValues = entry.findings.some(({ kind }) => kind !== "params" && kind !== "export");
  const named = ({ kind, tensor, run }) => [tensorTitle(tensor ?? "output"), run, kind === "identity" && "against the model's own other run"].filter(Boolean).join(", ");
  const [first, ...others] = wrong.filter(({ curve }) => curve?.steps.length > 0).map((each) => plot(each.curve, named(each)));
  if (first) return [first, others.length > 0 && h("details", {}, h("summary", {}, plural(others.length, "more plot")), others)];
  const ofOutput = ({ kind, tensor, on_average, run }) => kind === "numeric" && tensor === "output" && !on_average && !run;
  if (entry.curve?.steps.length > 0 && (!ofValues || wrong.some(ofOutput))) return plot(entry.curve, "output");
  return h("p", { class: "no-plot quiet" }, `There is no plot: ${whyNoPlot(entry)}.`);
}

function tensorTable({ tensors, findings }) {
  function row({ name, shape: seen, expected_shape, agrees, error, tolerance }) {
    const comparable = shape(seen) === shape(expected_shape) && (tolerance !== null || agrees === false);
    const onAverage = findings.some((each) => each.tensor === name && each.on_average && !each.run);
    const notJudged = chip(VERDICTS.inconclusive, comparable ? "not judged in full" : "not judged");
    return [
      tensorTitle(name),
      against(shape(seen), shape(expected_shape)),
      comparable && (error === null ? "not finite" : figure(error) + (onAverage ? " in root mean square" : "")),
      comparable && tolerance !== null && figure(tolerance),
      agrees === null ? notJudged : chip(VERDICTS[agrees ? "pass" : "diverges"], agrees ? "yes" : "no"),
    ];
  }
  const further = findings.some(({ kind, run }) => run || kind === "identity" || kind === "gradient");
  return tensors.length > 0 && [
    foldingTable("Tensors", ["Tensor", "Shape", "Error", "Tolerance", "Agrees"], tensors.map(row)),
    h("p", { class: "quiet" }, "Each value has a tolerance of its own. The table gives the largest error that is past it or, if none is, the one that comes nearest.",
      further && " It is of the ordinary run: some findings above come from further checks."),
  ];
}

// This target beside the reference and the other targets, each from this environment or else its newest release.
function layerTable(entry, siblings) {
  if (entry.layers.length === 0 && !entry.params) return false;
  const others = new Map();
  for (const sibling of siblings) {
    const settled = others.get(sibling.target)?.environment === entry.environment;
    if (sibling.target !== entry.target && sibling.layers.length > 0 && !settled) others.set(sibling.target, sibling);
  }
  const alike = Map.groupBy(others.values(), ({ layers, params_note }) => JSON.stringify([layers, params_note]));
  const stored = (count) => count && (count.stored === null ? "no count" : against(number(count.stored), number(count.expected)));
  const both = (sizes, count) => [h("div", {}, sizes), h("div", {}, count)];
  const row = (heading, { layers, params, params_note }) => [
    [heading, h("small", {}, params_note)],
    ...entry.layers.map(({ name }) => layers.find((layer) => layer.name === name)).map((layer) =>
      layer && both(layer.shape ? against(shape(layer.shape), shape(layer.expected_shape)) : quiet("no shape"), stored(layer.params))),
    stored(params),
  ];
  const reference = [
    ["The reference", h("small", {}, "It counts only the parameters that have an effect of their own.")],
    ...entry.layers.map(({ expected_shape, params }) => both(shape(expected_shape), number(params.effective))),
    entry.params && number(entry.params.effective),
  ];
  const rest = [...alike.values()].map((group) => row(group.map(({ target }) => target).join(", "), group[0]));
  return [
    h("p", { class: "quiet" }, "Each layer's output shape, and the number of parameters that are stored for it."),
    foldingTable("Layers", ["Target", ...entry.layers.map(({ name }) => name), "in all"], [reference, row(h("b", {}, "This result"), entry), ...rest]),
  ];
}

function quantised({ scheme, matrices, left_in_float, error, rms_error, rms_output }) {
  if (!matrices.some((matrix) => matrix.quantized)) return ["Nothing was quantised: every layer was left in float."];
  return [
    `The scheme is ${scheme}.`,
    error !== null && `The output is up to ${figure(error)} from the float network's.`,
    rms_error !== null && `That is ${figure(rms_error)} in root mean square, where the output's own is ${figure(rms_output)}.`,
    left_in_float.length > 0 ? `Left in float: ${left_in_float.join(", ")}.` : "No layer was left in float.",
  ].filter(Boolean);
}

function command(text) {
  if (!text) return false;
  const code = h("pre", {}, text);
  async function copy({ target }) {
    getSelection().selectAllChildren(code); // where the browser denies the clipboard, it is ready for Ctrl-C
    await navigator.clipboard?.writeText(text).then(() => fill(target, "Copied"), () => {});
  }
  return h("div", { class: "command" }, code, h("button", { type: "button", onclick: copy }, "Copy"));
}

const installsOf = ({ target, environment }) => data.installs[target]?.[environment] ?? {};

function commands(entry) {
  if (!entry.again || data.probes) return command(entry.again);
  const installs = installsOf(entry);
  const exporting = entry.export_again && [
    h("p", {}, "This takes two environments, each with rnnconform. In the first, make the export:"),
    command(installs.export),
    command(entry.export_again),
    h("p", {}, "In the second, from the same folder, run it:"),
  ];
  const notes = [
    entry.device !== "cpu" && "It needs a GPU, and those packages in their builds for one.",
    entry.again.includes(" --known ") && "--known names a ledger of the project that made this report. Without that option, the same findings are a failure.",
  ];
  return [exporting, command(installs.again), command(entry.again), notes.filter(Boolean).map((note) => h("p", { class: "quiet" }, note))];
}

// The same case and target in each release, named by the packages that differ. Environments that agree count once.
function otherReleases(result, twins, entryOf) {
  const releases = (each) => Object.entries(entryOf(each).versions).map(([name, version]) => [name, version.split("+")[0]]);
  const shown = twins.filter((each) => each === result || each.verdict !== "unavailable");
  const main = [...Object.values(entryOf(result).route), result.column.package];
  const differs = ([name, version]) => shown.some((each) => Object.fromEntries(releases(each))[name] !== version);
  const tells = ([name]) => main.includes(name) || name.startsWith("saved-by-");
  const label = (each) => {
    const { device, environment } = entryOf(each);
    const own = releases(each).filter(tells);
    const named = packages(Object.fromEntries(own.some(differs) ? own.filter(differs) : own)) || environment;
    return `${named}${device === "cpu" ? "" : ` on ${device}`}: ${each.verdict}`;
  };
  const twin = ([text, alike]) => chip(VERDICTS[alike[0].verdict], text, { href: resultLink(alike.includes(result) ? result : alike[0]), "aria-current": alike.includes(result) && "true" });
  const groups = [...Map.groupBy(shown, label)];
  return groups.length > 1 && h("p", { class: "strip" }, groups.map(twin));
}

function caseFields({ resolved, file }) {
  const fields = Object.entries(resolved).filter(([, value]) => value !== null);
  const pairs = fields.map(([name, value]) => [name, typeof value === "string" ? value : JSON.stringify(value)]);
  return !data.probes && fields.length > 0 && h("details", {}, h("summary", {}, "Every field of the case"), facts([["file", file], ...pairs]));
}

async function openResult(result) {
  const entries = await unpack(result.case);
  if (addressedResult(address()) !== result) return; // the reader has moved on
  const inOrder = columns.flatMap((column) => result.case.results.filter((each) => each.column === column));
  const entryOf = (each) => entries[result.case.results.indexOf(each)];
  const entry = entryOf(result);
  const look = VERDICTS[entry.verdict];
  const twins = inOrder.filter(({ column }) => column.target === entry.target);
  const meaning = data.probes ? PROBE_VERDICTS[entry.verdict] : look.meaning;
  const graph = entry.fused === null ? [] : [entry.fused ? "The graph uses ONNX's recurrent nodes." : "The graph does not use ONNX's recurrent nodes."];
  const about = [entry.target, packages(entry.versions), !data.probes && `environment ${entry.environment}`, entry.device, entry.arithmetic && `${entry.arithmetic} arithmetic`];
  const dialog = byId("result");
  const close = h("button", { type: "button", onclick: () => dialog.close() }, "Close");
  const content = h(
    "div",
    {},
    h("div", { class: "closing" }, close),
    h("h2", { id: "result-title" }, h("bdi", {}, result.case.label || entry.case), quiet(" on "), titleOf(entry.target)),
    h("p", {}, chip(look, entry.verdict), ` ${meaning}`),
    h("p", { class: "quiet" }, about.filter(Boolean).join(" · ")),
    otherReleases(result, twins, entryOf),
    section(entry.findings.length > 0 ? "What is wrong" : "Why", whatIsWrong(entry)),
    section("Error against tolerance", plots(entry), tensorTable(entry)),
    section("Run it again", commands(entry)),
    section("Shapes and parameters", layerTable(entry, inOrder.map(entryOf))),
    section("Quantisation", entry.quantization && list(quantised(entry.quantization))),
    section("Conventions applied", list(entry.conventions)),
    section("Notes", list([...entry.notes, ...graph])),
    caseFields(entry),
  );
  fill(dialog, content);
  if (!dialog.open) dialog.showModal();
  close.focus();
}
