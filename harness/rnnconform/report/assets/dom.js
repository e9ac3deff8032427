// Building blocks. Text reaches the page only through `append`, so it is never read as markup.

const byId = (id) => document.getElementById(id);
const number = new Intl.NumberFormat("en").format;
const plural = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
const distinct = (items) => [...new Set(items)];
const packages = (versions) => Object.entries(versions).map((pair) => pair.join(" ").trim()).join(", ");

function fill(element, ...children) {
  element.replaceChildren();
  for (const child of children.flat(Infinity)) if (child || child === 0) element.append(child);
  return element;
}

function build(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element[name] = value;
    else if (value !== false && value !== undefined) element.setAttribute(name, value === true ? "" : value);
  }
  return fill(element, children);
}

const h = (tag, attributes = {}, ...children) => build(document.createElement(tag), attributes, children);
const svg = (tag, attributes = {}, ...children) =>
  build(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

const quiet = (...children) => h("span", { class: "quiet" }, children);
const scrolling = (label, table) => h("div", { class: "scroll", role: "region", "aria-label": label, tabindex: 0 }, table);

function table(label, header, rows) {
  const head = h("thead", {}, h("tr", {}, header.map((name) => h("th", { scope: "col" }, name))));
  const row = ([name, ...cells]) => h("tr", {}, h("th", { scope: "row" }, name), cells.map((cell) => h("td", {}, cell)));
  return scrolling(label, h("table", { class: "plain" }, head, h("tbody", {}, rows.map(row))));
}

// Terms with what they stand for, leaving out those that have nothing.
function facts(pairs) {
  const shown = pairs.filter(([, value]) => value);
  return shown.length > 0 && h("dl", {}, shown.map(([name, value]) => [h("dt", {}, name), h("dd", {}, value)]));
}

// What is shown lives in the address, after the #, so that any view can be reloaded or sent to someone.
// `feature` is a list, all of which apply: link({ feature: ["tag: needs", "tag: padded"], target, environment }).
function address() {
  const parameters = new URLSearchParams(location.hash.slice(1));
  return { ...Object.fromEntries(parameters), ...(parameters.has("feature") && { feature: parameters.getAll("feature") }) };
}
function link(state) {
  const pairs = Object.entries(state).flatMap(([name, values]) => [values].flat().map((value) => [name, value]));
  return `#${new URLSearchParams(pairs.filter(([, value]) => value))}`;
}
const amended = (changes) => link({ ...address(), ...changes });
