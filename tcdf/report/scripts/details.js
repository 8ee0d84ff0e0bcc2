// All that is known of the chosen edge or series.

const incidentLink = ({ incident }) => link({ incident }, `Incident ${incident}`);

const identity = ({ formula }) => formula && html("p", { class: "name" }, "An identity holds: ", formula);

function story(edge) {
  const { alert, window, baseline, watch, from, to } = edge;
  const unwatched = watch && !watch.watched && ` It is not watched for changes: ${watch.note}.`;
  if (alert) {
    const mixed = window && alert.kind !== "appeared"
      && ` edges.parquet lists it with strength ${strengthText(window.strength)}: that is over the whole window, with any rows from before the change.`;
    return [html("p", { class: "changed name" }, alert.sentence), html("p", {}, incidentLink(alert), ".", mixed)];
  }
  const absent = [from, to].find((one) => one.leftOut);
  const words = absent ? `It stands as it was, untested, since ${absent.shown} was left out: ${absent.leftOut}`
    : edge.state === "near-copy" ? "One is a near-copy of the other, which stands for both in the graph."
    : edge.state === "hidden cause" ? "The two seem to share a hidden cause. Neither is known to drive the other."
    : !edge.directed ? "The two move together, and the data does not tell which drives the other."
    : !baseline && watch ? "The baseline has the two as related, and this window also tells the direction. No test finds it changed."
    : !baseline ? "This window's search found it, and the baseline does not have it. A weak edge comes and goes between windows. "
      + "It raises an alert only once the relationship differs from what it was in the baseline's rows."
    : edge.pair ? "It is in the baseline, and no test finds it changed. This window alone does not tell its direction."
    : !window ? "It is in the baseline, and no test finds it changed. This window's search did not list it as an edge."
    : "It is in the baseline and in this window's graph, and no test finds it changed.";
  return [html("p", {}, words, !absent && unwatched), edge.directed && identity(to)];
}

// A column for each stretch of time. A changed edge has two only, since the window mixes them.
function figuresTable({ alert, window, baseline, watch, pair }) {
  const then = baseline ?? (["pair", "related"].includes(watch?.role) && { lag: watch.lag, strength: watch.baseline, slope: watch.baseline_slope });
  const lately = then && watch?.watched && { strength: watch.strength, slope: watch.slope };
  const stretches = alert ? { before: alert.before, since: alert.after } : { baseline: then, "this window": window ?? pair, lately };
  const columns = Object.entries(stretches).filter(([, figures]) => figures);
  const rows = [["slope", signed], ["strength", strengthText], ["lag", lagText]]
    .filter(([name]) => columns.some(([, figures]) => figures[name] != null));
  return html("table", {},
    html("thead", {}, html("tr", {}, html("td"), columns.map(([title]) => html("th", { class: "number" }, title)))),
    html("tbody", {}, rows.map(([name, text]) =>
      html("tr", {}, html("th", {}, name), columns.map(([, figures]) => html("td", { class: "number" }, text(figures[name])))))));
}

function meanings({ from, to, now, alert, directed }) {
  const interval = !alert && now.slope_low != null ? ` (95% interval ${figure(now.slope_low)} to ${figure(now.slope_high)})` : "";
  const slope = directed && now.slope != null && alert?.kind !== "vanished"
    && `One more unit of ${from.shown}, kept up, moves ${to.shown} by ${signed(now.slope)}${interval}. `;
  const turns = slope && now.sign * now.slope < 0 && "Its first effect, which the line's colour shows, goes the other way. ";
  return note(slope, turns, "Strength runs from 0 to 1: how closely one follows the other once other causes are allowed for.");
}

function evidence({ window, alert, tuning }) {
  const found = alert ? {} : window ?? {};
  const facts = Object.entries({
    Required: found.required && "The config lists this edge, whatever is measured.",
    "p-value": found.p_value != null && `${chance(found.p_value)}: the chance of such evidence if there were no edge`,
    Direction: found.direction != null && `${percent(found.direction)} sure that it points this way`,
    Stability: found.stability != null && `it shows in ${percent(found.stability)} of the window's five stretches`,
    Tuning: !alert && tuning?.delta != null && `${counted(tuning.delta, "step")} of the cause matter (δ); ${percent(tuning.deferred)} of rows are deferred`,
    "Deferred when": !alert && tuning?.when.join("; "),
  }).filter(([, words]) => words);
  return html("dl", {}, facts.map(([name, words]) => [html("dt", {}, name), html("dd", {}, words)]));
}

function edgeList(heading, listed, named) {
  if (!listed.length) return null;
  const item = (edge) => {
    const facts = [edge.state !== "steady" && edge.state, edge.now.slope != null && `${signed(edge.now.slope)} a unit`, lagText(edge.now.lag)];
    return html("li", {}, named(edge), " ", html("span", { class: "note" }, present(facts).join(", ")));
  };
  const list = html("ul");
  return [html("h4", {}, heading), list, expandable(list, listed, 8, item)];
}

// `bundle` holds the edges that its line stands for.
function edgeDetails(edge, bundle) {
  return [
    html("h3", {}, seriesLink(edge.from), ` ${arrowOf(edge)} `, seriesLink(edge.to)),
    story(edge), figuresTable(edge), meanings(edge),
    edgeList("The same line also stands for", bundle.filter((other) => other !== edge), edgeLink),
    html("div", { class: "charts" }, valueCharts(edge), traceChart(edge)),
    evidence(edge),
  ];
}

function seriesDetails(one) {
  const { own, leftOut, broken, coverage } = one;
  const status = leftOut ? `It ${broken ? "is broken, and " : ""}was left out of this run: ${leftOut}`
    : `It took part in this run${coverage == null ? "" : `, with a value in ${percent(coverage)} of the window's steps`}.`;
  const list = (heading, test) =>
    edgeList(heading, one.edges.filter(test), (edge) => link(edge.keys, breakable(otherEnd(edge, one).shown)));
  return [
    html("h3", { class: "name" }, breakable(one.shown)),
    html("p", { class: broken ? "broken" : "" }, status),
    identity(one),
    one.original != null && html("p", {}, "It copies ", seriesLink(series.get(one.original)), ", which stands for it in the graph."),
    own?.alert && html("p", { class: "changed name" }, own.alert.sentence, " ", incidentLink(own.alert)),
    html("p", {}, link({ view: 1, around: one.name, ...one.keys }, "Centre the graph on it")),
    html("div", { class: "charts" }, own?.alert ? valueCharts(own) : seriesChart(one)),
    list("Causes", (edge) => edge.directed && edge.to === one),
    list("Effects", (edge) => edge.directed && edge.from === one),
    list("Related, direction unknown", (edge) => !edge.directed),
    !one.edges.length && note(leftOut ? "Its causes and effects were not looked for." : "No cause or effect was found among the other series."),
    own?.window && note(`It also follows its own past, with strength ${strengthText(own.window.strength)}.`),
    own && html("div", { class: "charts" }, traceChart(own)),
  ];
}
