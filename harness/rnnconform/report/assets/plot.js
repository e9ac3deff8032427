// A tensor's error beside its tolerance, by step or by row, on a logarithmic scale.

// As Python's `.2g` writes it, so that a figure reads the same here as in a finding's message.
function figure(value) {
  const toEven = /^\d\.[02468]50*e/.test(value.toExponential(40));
  const [digits, exponent] = (toEven ? value * 0.999 : value).toExponential(1).split("e").map(Number);
  if (exponent >= -4 && exponent < 2) return `${Number(`${digits}e${exponent}`)}`;
  return `${digits}e${exponent < 0 ? "-" : "+"}${`${Math.abs(exponent)}`.padStart(2, "0")}`;
}

function plot({ steps, error, tolerance, along, over }, name) {
  const unit = along === "rows" ? "row" : "step";
  const judged = (at) => tolerance[at] !== null;
  const isOver = (at) => judged(at) && (over ? over.includes(steps[at]) : error[at] === null || error[at] > tolerance[at]);
  const places = [...steps.keys()];
  const errors = places.map((at) => (judged(at) ? error[at] : null));

  const width = Math.min(680, innerWidth - 24);
  const [height, left, right, top, bottom] = [200, 48, 12, 12, 34];
  const exponents = [...errors, ...tolerance].filter((value) => value > 0).map(Math.log10);
  // One decade below the smallest value stands for zero, which a logarithm cannot show.
  const low = Math.floor(Math.min(0, ...exponents)) - 1;
  const high = Math.ceil(Math.max(low + 2, ...exponents));
  const span = steps.at(-1) - steps[0];
  const x = (step) => left + 16 + (width - left - right - 32) * (span ? (step - steps[0]) / span : 0.5);
  const level = (exponent) => top + ((height - top - bottom) * (high - exponent)) / (high - low);
  const y = (value) => level(value === null ? high : value > 0 ? Math.log10(value) : low);

  const stride = Math.ceil((high - low) / 6);
  const decades = Array.from({ length: high - low + 1 }, (_, index) => low + index).filter((each) => (each - low) % stride === 0);
  const yAxis = decades.map((exponent) => [
    svg("line", { class: "rule", x1: left, x2: width - right, y1: level(exponent), y2: level(exponent) }),
    svg("text", { x: left - 6, y: level(exponent) + 4, "text-anchor": "end" }, exponent === low ? "0" : figure(Number(`1e${exponent}`))),
  ]);
  const ticks = steps.filter((_, at) => at % Math.ceil(steps.length / 8) === 0);
  const xAxis = ticks.map((step) => svg("text", { x: x(step), y: height - 18, "text-anchor": "middle" }, `${step}`));

  // Halfway to the point before.
  const edge = (at) => (at === 0 ? left : at === steps.length ? width - right : (x(steps[at - 1]) + x(steps[at])) / 2);
  const unjudged = places.filter((at) => !judged(at) && (at === 0 || judged(at - 1))).map((first) => {
    const end = places.find((at) => at > first && judged(at)) ?? steps.length;
    const [from, to] = [edge(first), edge(end)];
    return [
      svg("rect", { class: "unjudged", x: from, width: to - from, y: top, height: height - top - bottom }, svg("title", {}, `${unit}s ${steps[first]} to ${steps[end - 1]}: not judged`)),
      to - from > 64 && svg("text", { x: (from + to) / 2, y: height / 2, "text-anchor": "middle" }, "not judged"),
    ];
  });

  // A line breaks where a value is missing, and rows are not joined. Each piece starts with a dash, so that a lone one shows.
  const joined = (values, at) => unit === "step" && values[at - 1] != null;
  const piece = (values, at) => (joined(values, at) ? `L${x(steps[at])} ${y(values[at])}` : `M${x(steps[at]) - 12} ${y(values[at])}h${unit === "step" ? 12 : 24}`);
  const line = (kind, values) => svg("path", { class: kind, d: values.map((value, at) => (value === null ? "" : piece(values, at))).join("") });
  const said = (at) => `${unit} ${steps[at]}: error ${error[at] === null ? "not finite" : figure(error[at])}, tolerance ${figure(tolerance[at])}`;
  const points = places.filter(judged).map((at) => {
    const [cx, cy] = [x(steps[at]), y(error[at])];
    const title = svg("title", {}, said(at));
    return isOver(at) ? svg("path", { class: "over", d: `M${cx - 4} ${cy - 4}l8 8m0 -8l-8 8` }, title) : svg("circle", { cx, cy, r: 3 }, title);
  });

  const isWrong = places.some(isOver);
  const outcome = [
    isWrong && `It is over tolerance at the ${unit}s marked ✕.`,
    !isWrong && (places.some(judged) ? `It is within tolerance at every ${unit} judged.` : `No ${unit} could be judged.`),
    unjudged.length > 0 && `The shaded ${unit}s were not judged: rounding noise is too large there.`,
    places.some((at) => judged(at) && error[at] === null) && "An error that is not finite is drawn at the top.",
    span >= steps.length && `Each point is the worst ${unit} of its span.`,
  ].filter(Boolean).join(" ");
  return h(
    "figure",
    {},
    h("figcaption", {}, h("b", {}, name), ` by ${unit}. ${outcome} Dashes mark the tolerance.`),
    svg(
      "svg",
      { viewBox: `0 0 ${width} ${height}`, width, role: "img", "aria-label": `The error of ${name} against its tolerance. ${outcome}` },
      yAxis,
      unjudged,
      xAxis,
      svg("text", { x: (left + width) / 2, y: height - 3, "text-anchor": "middle" }, unit),
      line("tolerance", tolerance),
      unit === "step" && line("error", errors),
      points,
    ),
  );
}
