// Charts, drawn by uPlot once they are in view. Dragging across one zooms in, and a double click zooms out.

const CHART_HEIGHT = 160, BANDS = 6;

// A canvas knows no CSS variables, so the page resolves them.
function colour(name, opacity = 1) {
  const probe = document.body.appendChild(html("i", { style: `color: var(--${name})` }));
  const [red, green, blue] = getComputedStyle(probe).color.match(/[\d.]+/g);
  probe.remove();
  return `rgb(${red} ${green} ${blue} / ${opacity})`;
}

function axis(options = {}) {
  const line = { stroke: colour("line"), width: 1 };
  return { stroke: colour("faint"), font: "11px system-ui", grid: line, ticks: { ...line, size: 4 }, gap: 2, ...options };
}

// With enough digits to tell neighbouring marks apart.
function markTexts(plot, marks) {
  const texts = (digits) => marks.map((mark) => figure(mark, digits));
  return texts([3, 5, 7, 9].find((digits) => new Set(texts(digits)).size === marks.length) ?? 12);
}

const valueAxis = () => axis({ values: markTexts, space: 24, size: (plot, texts) => 10 + 7 * Math.max(3, ...(texts ?? []).map((text) => text.length)) });
// By the least space between marks, in seconds.
const TIME_MARKS = [[28 * 86400, "{MMM} {YYYY}"], [86400, "{D} {MMM}"], [60, "{HH}:{mm}"], [0.001, "{HH}:{mm}:{ss}"]]
  .map(([space, format]) => [space, format, null, null, space < 86400 ? "\n{D} {MMM}" : null, null, null, null, 1]);

function chart(caption, options, columns) {
  const holder = html("div", { class: "plot", role: "img", "aria-label": caption });
  const sizes = new ResizeObserver(() => {
    const size = { width: holder.clientWidth, height: CHART_HEIGHT };
    if (!holder.isConnected) return holder.plot?.destroy(), sizes.disconnect();
    if (!size.width || size.width === holder.plot?.width) return;
    if (holder.plot) holder.plot.setSize(size);
    else holder.plot = new uPlot({ ...options(), ...size }, columns, holder);
  });
  new IntersectionObserver(([{ isIntersecting }], view) => {
    if (isIntersecting) sizes.observe(holder), view.disconnect();
  }, { rootMargin: "400px" }).observe(holder);
  return html("figure", {}, html("figcaption", { class: "name" }, breakable(caption)), holder);
}

// What is expected is a broad, pale band, so that it shows beneath an actual value that matches it.
function strokeOf(label, tone) {
  if (label === "expected") return { stroke: colour(tone, 0.55), width: 3.5, points: { show: false } };
  return { stroke: colour(tone), width: 1.1, ...(label === "usual" && { dash: [5, 4], points: { show: false } }) };
}

// `lines` are [label, tone, values]. The time from `onset` on is shaded.
function timeChart(caption, ticks, lines, onset) {
  lines = lines.filter(([, , values]) => values?.some((value) => value != null));
  if (!lines.length) return null;
  const shade = (plot) => {
    const { left, top, width, height } = plot.bbox, start = Math.max(left, plot.valToPos(onAxis(onset), "x", true));
    plot.ctx.save();
    plot.ctx.fillStyle = colour("changed", 0.1);
    plot.ctx.fillRect(start, top, Math.max(0, left + width - start), height);
    plot.ctx.restore();
  };
  const options = () => ({
    scales: { x: { time: !!data.zone } },
    tzDate: (seconds) => uPlot.tzDate(new Date(1000 * seconds), data.zone),
    axes: [axis({ size: 34, space: 55, values: data.zone ? TIME_MARKS : markTexts }), valueAxis()],
    series: [
      { label: data.zone ?? "at", value: (plot, moment) => (moment == null ? "" : timeText(moment)) },
      ...lines.map(([label, tone]) => ({ label, ...strokeOf(label, tone), value: (plot, value) => figure(value, 5) })),
    ],
    hooks: { drawClear: onset == null ? [] : [shade] },
  });
  return chart(caption, options, [ticks.map(onAxis), ...lines.map(([, , values]) => values)]);
}

// The mean of each of a few equal bands of the known values, at the band's middle, so that a line shows their course.
function bandMeans(values) {
  const known = [...values.keys()].filter((place) => values[place] != null), means = values.map(() => null);
  for (const band of Map.groupBy(known, (place, rank) => Math.floor((BANDS * rank) / known.length)).values()) {
    means[band[band.length >> 1]] = band.reduce((sum, place) => sum + values[place], 0) / band.length;
  }
  return means;
}

// The effect against the cause, with the rows before `onset` apart from those since.
function scatterChart(caption, { times, cause_part, effect_part }, onset) {
  const rows = times.map((tick, row) => [cause_part[row], effect_part[row], tick >= onset]);
  const known = rows.filter(([x, y]) => x != null && y != null).sort((one, other) => one[0] - other[0]);
  if (!known.length) return null;
  const parts = [["before", "raises", false], ["since", "changed", true]];
  const dots = (tone) => ({ show: true, size: 3.5, width: 0, fill: colour(tone, 0.3) });
  const options = () => ({
    scales: { x: { time: false } },
    axes: [axis({ size: 34, values: markTexts }), valueAxis()],
    series: [
      {},
      ...parts.map(([, tone]) => ({ class: "dots", paths: () => null, points: dots(tone) })),
      ...parts.map(([label, tone]) => ({ label, stroke: colour(tone), width: 2.5, spanGaps: true, points: { show: false } })),
    ],
    legend: { live: false },
    cursor: { points: { show: false } },
  });
  const columns = parts.map(([, , wanted]) => known.map(([, y, since]) => (since === wanted ? y : null)));
  return chart(caption, options, [known.map(([x]) => x), ...columns, ...columns.map(bandMeans)]);
}

function averaged({ steps }) {
  const over = present([steps > 1 && duration(steps), data.window.entities > 1 && `${data.window.entities} entities`]);
  return over.length ? ` (means over ${over.join(" and ")})` : "";
}

const titled = (one) => one.shown + (one.isCounter ? ", its increase a step" : "");

function seriesChart(one, onset) {
  const lines = [["expected", "grey", one.expected], ["actual", "raises", one.actual]];
  const expected = one.expected ? ", and what its causes and its own past predict a step ahead" : "";
  return timeChart(titled(one) + expected + averaged(data.window), data.window.times, lines, onset);
}

// An edge's two series. A changed one's are held against the baseline, around its onset.
function valueCharts({ from, to, alert }) {
  const near = alert && data.onsets[alert.rank], onset = alert?.onset;
  const values = near ?? { ...data.window, cause: from.actual, actual: to.actual };
  const lines = [["expected", "grey", values.expected], ["actual", "changed", values.actual]];
  const against = `${titled(to)}, and what the baseline expects from its causes${averaged(values)}`;
  const effect = near ? timeChart(against, near.times, lines, onset) : seriesChart(to, onset);
  if (from === to) return [effect];
  return [
    effect,
    timeChart(titled(from) + averaged(values), values.times, [["actual", "raises", values.cause]], onset),
    near && scatterChart(`${to.shown} (up) against ${from.shown} (across), with its other causes held still`, near, onset),
  ];
}

function traceChart({ trace, watch, alert }) {
  if (!trace) return null;
  const { measure, values } = trace;
  const usual = { slope: watch?.baseline_slope, strength: watch?.baseline, level: 0 }[measure];
  const lines = [["usual", "grey", values.map(() => usual)], [measure, "raises", values]];
  const caption = { slope: "The slope", strength: "The strength", level: "What its causes leave unexplained" }[measure];
  return timeChart(`${caption}, over time`, data.periods, lines, alert?.onset);
}
