// A result's error beside its tolerance, step by step, on a logarithmic scale.

const scientific = (value) => (value === 0 ? "0" : value.toExponential(1));

function plot({ steps, error, tolerance }) {
  const width = Math.min(680, innerWidth - 48);
  const [height, left, right, top, bottom] = [200, 48, 12, 12, 34];
  const exponents = [...error, ...tolerance].filter((value) => value > 0).map(Math.log10);
  // One decade below the smallest value stands for zero, which a logarithm cannot show.
  const low = Math.floor(Math.min(0, ...exponents)) - 1;
  const high = Math.ceil(Math.max(low + 2, ...exponents));
  const span = steps.at(-1) - steps[0];
  const x = (step) => left + 8 + (width - left - right - 16) * (span ? (step - steps[0]) / span : 0.5);
  const level = (exponent) => top + ((height - top - bottom) * (high - exponent)) / (high - low);
  const y = (value) => level(value === null ? high : value > 0 ? Math.log10(value) : low);

  const stride = Math.ceil((high - low) / 6);
  const decades = Array.from({ length: high - low + 1 }, (_, index) => low + index).filter((each) => (each - low) % stride === 0);
  const yAxis = decades.map((exponent) => [
    svg("line", { class: "rule", x1: left, x2: width - right, y1: level(exponent), y2: level(exponent) }),
    svg("text", { x: left - 6, y: level(exponent) + 4, "text-anchor": "end" }, exponent === low ? "0" : `1e${exponent}`),
  ]);
  const ticks = steps.filter((_, at) => at % Math.ceil(steps.length / 8) === 0);
  const xAxis = ticks.map((step) => svg("text", { x: x(step), y: height - 18, "text-anchor": "middle" }, `${step}`));

  // A line breaks where a value is missing. Each piece starts with a short dash, so that a lone step shows.
  const piece = (values, at) => (values[at - 1] == null ? `M${x(steps[at]) - 6} ${y(values[at])}h6` : `L${x(steps[at])} ${y(values[at])}`);
  const line = (name, values) => svg("path", { class: name, d: values.map((value, at) => (value === null ? "" : piece(values, at))).join("") });
  const over = (at) => tolerance[at] !== null && (error[at] === null || error[at] > tolerance[at]);
  const points = steps.map((step, at) => {
    const [cx, cy] = [x(step), y(error[at])];
    const limit = tolerance[at] === null ? "not judged" : `tolerance ${scientific(tolerance[at])}`;
    const title = svg("title", {}, `step ${step}: error ${error[at] === null ? "not finite" : scientific(error[at])}, ${limit}`);
    const cross = { class: "over", d: `M${cx - 4} ${cy - 4}l8 8m0 -8l-8 8` };
    return over(at) ? svg("path", cross, title) : svg("circle", { cx, cy, r: 3 }, title);
  });

  const outcome = [
    steps.some((_, at) => over(at)) ? "It is over tolerance at the steps marked ✕." : "It is within tolerance at every step judged.",
    error.includes(null) && "An error that is not finite is drawn at the top.",
    span >= steps.length && "Each point is the worst step of its span.",
  ].filter(Boolean).join(" ");
  return h(
    "figure",
    {},
    svg(
      "svg",
      { viewBox: `0 0 ${width} ${height}`, width, role: "img", "aria-label": `Error against tolerance. ${outcome}` },
      yAxis,
      xAxis,
      svg("text", { x: (left + width) / 2, y: height - 3, "text-anchor": "middle" }, "step"),
      line("tolerance", tolerance),
      line("error", error),
      points,
    ),
    h("figcaption", {}, `Solid: the output's error. Dashed: its tolerance. ${outcome}`),
  );
}
