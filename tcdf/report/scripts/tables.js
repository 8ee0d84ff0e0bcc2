// The tables of edges and of tuned links.

const FIRST_ROWS = 25;

// `columns` are [heading, class, the cell of an edge].
function edgeTable(listed, columns) {
  const cell = (edge, [heading, kind, words]) =>
    html("td", { "data-label": heading, class: heading === "state" && edge.alert ? "changed" : kind }, words(edge));
  const row = (edge) => html("tr", {}, html("td", { class: "wide" }, edgeLink(edge)), columns.map((column) => cell(edge, column)));
  const headings = columns.map(([heading, kind]) => html("th", { class: kind }, heading));
  const body = html("tbody"), more = expandable(body, listed, FIRST_ROWS, row);
  return [html("table", {}, html("thead", {}, html("tr", {}, html("th", {}, "cause → effect"), headings)), body), html("p", {}, more)];
}

function listEdges(matches) {
  const wanted = new Set(matches), listed = edges.filter((edge) => wanted.has(edge.from) || wanted.has(edge.to));
  replace(find("#edges > div"), listed.length ? edgeTable(listed, [
    ["state", "", (edge) => edge.state],
    ["lag", "number", (edge) => lagText(edge.now.lag)],
    ["slope", "number", (edge) => signed(edge.now.slope)],
    ["strength", "number", (edge) => strengthText(edge.now.strength)],
  ]) : html("p", {}, "There is no edge to list."));
}

function listTuning() {
  const tuned = data.edges.filter((edge) => edge.tuning).sort((one, other) => other.tuning.deferred - one.tuning.deferred);
  const significant = tuned.filter((edge) => edge.tuning.significant).length;
  replace(find("#tuning > div"), tuned.length ? [
    note(`${significant} of ${tuned.length} links improve the forecast of rows that were held out. δ is how many steps of the cause `,
      "matter. ρ sets which conditions the data supports; rows outside them are deferred."),
    edgeTable(tuned, [
      ["δ", "number", ({ tuning }) => tuning.delta],
      ["ρ", "number", ({ tuning }) => figure(tuning.rho)],
      ["p-value", "number", ({ tuning }) => tuning.p_value != null && chance(tuning.p_value)],
      ["deferred", "number", ({ tuning }) => tuning.deferred != null && percent(tuning.deferred)],
      ["result", "", ({ tuning }) => tuning.note || (tuning.significant ? "significant" : "not significant")],
    ]),
  ] : html("p", {}, "No link was tuned in this run."));
}
