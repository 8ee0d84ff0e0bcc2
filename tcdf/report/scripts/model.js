// Series, services and edges, and the one account of each edge that the graph, the table and the details share.

const series = new Map(data.series.map((one) => [one.name, { ...one, edges: [] }]));
for (const kind of ["actual", "expected"]) {
  for (const [name, values] of data.window[kind]) if (series.has(name)) series.get(name)[kind] = values;
}
const services = Map.groupBy([...series.values()].filter((one) => one.service), (one) => one.service);

// Its lag, sign, strength and slope: since the change if it has changed, else in this window, else in the baseline.
function figuresOf({ alert, window, baseline, watch, pair }) {
  if (alert) {
    const { lag, strength, slope } = alert.after;
    return { lag: lag ?? alert.before.lag, sign: Math.sign(slope ?? strength), strength, slope };
  }
  return window ?? baseline ?? { lag: watch?.lag, strength: pair?.strength ?? watch?.baseline };
}

function changeOf({ kind, before, after }) {
  if (kind === "strength" && before.slope && after.slope) return `slope ×${figure(after.slope / before.slope, 2)}`;
  return ["appeared", "vanished"].includes(kind) ? kind : `${kind} changed`;
}

function stateOf(edge) {
  if (edge.alert) return changeOf(edge.alert);
  if (edge.from.leftOut || edge.to.leftOut) return "not tested";
  if (!edge.directed) return { confounded: "hidden cause", copy: "near-copy" }[edge.pair?.kind] ?? "undirected";
  return edge.baseline || edge.watch ? "steady" : "this window only";
}

for (const edge of data.edges) {
  Object.assign(edge, { from: series.get(edge.cause), to: series.get(edge.effect), now: figuresOf(edge) });
  edge.state = stateOf(edge);
  edge.keys = edge.from === edge.to ? { series: edge.effect } : { cause: edge.cause, effect: edge.effect };
  // Changes come first, then the baseline's edges, then this window's, then pairs; and among each the strong.
  edge.weight = edge.alert ? 3 + 1 / edge.alert.rank : edge.directed + !!edge.baseline + Math.abs(edge.now.strength ?? 0);
  if (edge.from === edge.to) edge.to.own = edge;
}
const heaviest = (one, other) => other.weight - one.weight;
const edges = data.edges.filter((edge) => edge.from !== edge.to).sort(heaviest);
for (const edge of edges) for (const end of [edge.from, edge.to]) end.edges.push(edge);
for (const one of series.values()) {
  one.keys = { series: one.name };
  one.changed = !!one.own?.alert || one.edges.some((edge) => edge.alert && edge.to === one);
  one.weight = 1000 * one.changed + one.edges.length;
}

const otherEnd = (edge, one) => (edge.from === one ? edge.to : edge.from);
const arrowOf = (edge) => (edge.directed ? "→" : "—");
const seriesLink = (one) => link(one.keys, breakable(one.shown));
const edgeLink = (edge) => link(edge.keys, breakable(edge.from.shown), ` ${arrowOf(edge)} `, breakable(edge.to.shown));

// Every word must occur in the name. A word with * or ? is a pattern for the whole name, as in the config.
function matching(query) {
  const tests = query.trim().split(/\s+/).map((word) => {
    const pattern = word.replace(/[\\^$.+()[\]{}|]/g, "\\$&").replace(/\*+/g, ".*").replaceAll("?", ".");
    return new RegExp(/[*?]/.test(word) ? `^${pattern}$` : pattern, "is");
  });
  const exact = (one) => one.name === query.trim();
  const fits = (one) => tests.every((test) => test.test(one.name) || test.test(one.name.slice(data.sharedStart.length)));
  return [...series.values()].filter((one) => exact(one) || fits(one)).sort((one, other) => exact(other) - exact(one));
}
