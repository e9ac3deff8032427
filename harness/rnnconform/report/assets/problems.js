// The first screen: what is wrong, in which framework, and in which releases.

const SIGHTINGS = {
  seen: { mark: "✕", tone: "bad", meaning: "has it" },
  clear: { mark: "✓", tone: "good", meaning: "is free of it" },
  hidden: { mark: "?", tone: "none", meaning: "goes wrong in another way" },
  unjudged: { mark: "–", tone: "none", meaning: "was not judged" },
};
// Past these, failures fold away: many of them must not push the regressions off the first screen.
const MOST_FAILURES = data.needs || problems.some(({ group }) => group === "regression") ? 3 : 10;
const FEW_PROBLEMS = 5; // no more than this need no narrowing

function headline() {
  const failing = results.filter(({ verdict }) => VERDICTS[verdict].tone === "bad").length;
  const regressions = problems.filter(({ group }) => group === "regression").length;
  if (results.every(({ verdict }) => VERDICTS[verdict].tone === "none")) return "Nothing could be judged";
  if (!failing && !data.known) return "Everything that was judged agrees";
  const failures = failing ? `${plural(failing, "result")} ${failing === 1 ? "fails" : "fail"}` : "No unexplained failures";
  const among = regressions ? `, including ${plural(regressions, "regression")}` : "";
  return data.known ? `${failures}; ${data.known}${among}` : failures;
}

function drawHeader() {
  const counts = tally(results);
  const title = headline() + (data.gaps.length > 0 ? " (incomplete run)" : "");
  document.title = `rnnconform: ${title}`;
  fill(byId("headline"), title);
  fill(
    byId("totals"),
    present(counts).map((verdict) =>
      chip(VERDICTS[verdict], `${number(counts[verdict])} ${verdict}`, {
        href: link({ view: "cases", verdict }),
        title: VERDICTS[verdict].meaning,
        onclick: () => jumpTo("results"),
      }),
    ),
    quiet(`${plural(cases.length, "case")}, ${plural(targets.length, "target")}, ${plural(data.environments.length, "environment")}`),
  );
  const gaps = data.gaps.map((gap) => h("li", {}, gap));
  fill(byId("gaps"), gaps.length > 0 && h("div", { class: "gaps" }, h("b", {}, "Incomplete:"), h("ul", {}, gaps)));
}

function strip(problem) {
  const release = ({ version, sighting, environments }) => {
    const meaning = `${problem.package} ${version} ${SIGHTINGS[sighting].meaning} (${environments.join(", ")})`.trim();
    return chip(SIGHTINGS[sighting], version, { role: "img", title: meaning, "aria-label": meaning });
  };
  return h("span", { class: "strip" }, h("b", {}, problem.package), problem.releases.map(release));
}

function bugFacts(bug) {
  // A ledger is the user's text too: only a web address becomes a link.
  const upstream = /^https?:\/\//i.test(bug.link) ? h("a", { href: bug.link, rel: "noreferrer" }, bug.link) : bug.link;
  const kind = data.kinds[bug.kind];
  return [
    [kind[0].toUpperCase() + kind.slice(1), [h("code", {}, bug.id), " ", bug.reason]],
    ["Listed for", packages(bug.versions)],
    ["Free of it", packages(bug.free)],
    ["Upstream", upstream],
  ];
}

async function scriptOf(id) {
  return new Map(await inflate(data.scripts)).get(id);
}

// The standalone script of a built-in entry, or else the command that makes one.
function reproduction(problem, entry, script) {
  if (script) {
    const file = `${problem.bug}.py`;
    const save = h("a", { download: file, href: `data:text/x-python;charset=utf-8,${encodeURIComponent(script.text)}` }, `Save ${file}`);
    const text = h("details", { class: "script" }, h("summary", {}, "Read the script"), command(script.text));
    return [h("p", {}, save, ", a script that fails without rnnconform, with these releases:"), command(script.install), command(`python ${file}`), text];
  }
  // `shrink` builds its own models, so it cannot work on exports that were handed over.
  if (entry.export_again || !entry.again.startsWith("rnnconform run ")) return commands(entry);
  const shrink = `${entry.again.replace("run", "shrink")} --out shrunk`;
  return [h("p", {}, "This shrinks the example, and writes a script that needs no rnnconform:"), command(installsOf(entry).again), command(shrink)];
}

async function problemFacts(problem, shown, route) {
  const [example] = shown;
  const [entries, script] = await Promise.all([unpack(example.case), scriptOf(problem.bug)]);
  const entry = entries[example.case.results.indexOf(example)];
  const bug = ledger.get(problem.bug);
  const all = { href: link({ view: "cases", problem: problem.key, target: route }), onclick: () => jumpTo("results") };
  const name = `${example.case.label || example.case.name} on ${titleOf(entry.target)}`;
  return facts([
    ...(bug ? bugFacts(bug) : []),
    ["Remedy", problem.remedy],
    ["Routes", list(problem.targets.map(titleOf))],
    ["Example", [h("a", { href: resultLink(example) }, name), entry.findings.length > 0 && h("pre", {}, messageOf(entry.findings[0]))]],
    ["See it yourself", reproduction(problem, entry, script)],
    ["Results", h("a", all, `Show ${plural(shown.length, "result")} in the grid`)],
  ]);
}

function problemRow(problem, route) {
  const onRoute = problem.results.filter(({ column }) => !route || column.target === route);
  const once = onRoute.filter(({ column }) => !column.repeat); // as the grid counts them
  const shown = once.length > 0 ? once : onRoute;
  const effect = problem.silent ? "wrong results" : "no wrong numbers";
  const oneCase = shown.every((result) => result.case === shown[0].case);
  const extent = oneCase ? `case ${shown[0].case.label || shown[0].case.name}` : plural(shown.length, "result");
  const bug = ledger.get(problem.bug);
  // Where this run has no release that is free of it, the ledger may know one.
  const free = bug && problem.releases.every(({ sighting }) => sighting !== "clear") && packages(bug.free);
  const where = problem.targets.length > 1 ? plural(problem.targets.length, "route") : titleOf(problem.targets[0]);
  const about = [where, effect, extent, bug && `${data.kinds[bug.kind]} ${bug.id}`, free && `not in ${free}`];
  const title = h("span", { class: "what" }, h("span", { class: "title" }, problem.title), quiet(about.filter(Boolean).join(" · ")));
  const summary = h("summary", {}, title, strip(problem));
  async function ontoggle() {
    row.ontoggle = null; // once, when it first opens
    row.append(await problemFacts(problem, shown, route));
  }
  const row = h("details", { class: "problem", ontoggle }, summary);
  return row;
}

function problemGroups(some, route) {
  const seen = new Set(some.flatMap(({ releases }) => releases.map(({ sighting }) => sighting)));
  const meanings = Object.entries(SIGHTINGS).filter(([name]) => seen.has(name));
  const legend = h("p", { class: "legend" }, "A release", meanings.map(([, each]) => h("span", {}, chip(each), ` ${each.meaning}`)));
  return distinct(some.map(({ group }) => group)).map((group, index) => {
    const rows = some.filter((problem) => problem.group === group).map((problem) => problemRow(problem, route));
    const folded = group === "failure" && rows.length > MOST_FAILURES + 1 ? rows.splice(MOST_FAILURES) : [];
    const more = h("details", { class: "more" }, h("summary", {}, `${folded.length} more kinds of failure`), folded);
    return [
      h("div", { class: "bar" }, h("h2", {}, data.headings[group]), index === 0 && legend),
      h("div", { class: `group ${group}` }, rows, folded.length > 0 && more),
    ];
  });
}

// Where the page has a table of needs, failures stand above it and the other problems below.
const failuresFirst = () => problemGroups(problems.filter(({ group }) => group === "failure"));
const listed = problems.filter(({ group }) => !data.needs || group !== "failure");
let narrowed; // what the list is narrowed to now

function narrowProblems() {
  const { framework = "", route = "" } = address();
  if (narrowed === link({ framework, route })) return;
  narrowed = link({ framework, route });
  const some = listed.filter((problem) => (!framework || problem.package === framework) && (!route || problem.targets.includes(route)));
  for (const select of byId("problems").querySelectorAll("select")) select.value = { framework, route }[select.name];
  const none = listed.length > 0 && h("p", {}, "This report has no problem with that framework and route. ", h("a", { href: amended({ framework: "", route: "" }) }, "Show all"));
  fill(byId("problem-list"), some.length > 0 ? problemGroups(some, route) : none);
}

function drawProblems() {
  function onchange({ target }) {
    go(amended({ [target.name]: target.value }));
    narrowProblems();
  }
  const choice = (name, text, options) =>
    h("label", {}, quiet(text), h("select", { name, onchange, "aria-label": text }, [["", "any"], ...options].map(([value, shown]) => h("option", { value }, shown))));
  const frameworks = distinct(listed.map((problem) => problem.package)).filter(Boolean).sort().map((name) => [name, name]);
  const routes = Object.entries(data.titles).sort(([, a], [, b]) => a.localeCompare(b));
  const form = h("div", { class: "narrowing" }, choice("framework", "Framework at fault", frameworks), choice("route", "Route", routes));
  fill(byId("problems"), listed.length > FEW_PROBLEMS && form, h("div", { id: "problem-list" }));
  narrowProblems();
  if (narrowed !== "#") byId("problems").scrollIntoView();
  addEventListener("hashchange", narrowProblems);
}

function drawEnvironments() {
  const row = ({ name, versions, python, platform, device, error }) => [
    name,
    [packages(versions), error && h("pre", {}, `Could not run: ${error}`)],
    [python && `Python ${python}`, platform, device].filter(Boolean).join(", "),
  ];
  const rows = data.environments.map(row);
  fill(byId("environments"), h("h2", {}, "Environments"), table("Environments", ["Name", "Packages", "Machine"], rows));
}
