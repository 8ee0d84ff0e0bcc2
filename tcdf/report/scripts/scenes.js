// What the graph shows for an address. A scene has boxes (series or services), the lines between them, a caption,
// and the keys of the address that bring it back.

// Seen on service metrics: past these a picture cannot be followed. The whole graph may be asked for up to the last.
const MOST_BOXES = 30, MOST_LINES = 60, MOST_WHOLE = 300;
const wholeFits = series.size <= MOST_WHOLE / 2 && edges.length <= MOST_WHOLE;
const isSmall = series.size <= MOST_BOXES && edges.length <= MOST_LINES;
const defaultView = isSmall ? "all" : services.size ? "services" : "1";

const serviceBoxes = new Map([...services].map(([name, members]) => [name, {
  members,
  shown: name,
  keys: { view: "services", service: name },
  lines: members[0].serviceLines,
  changed: members.some((one) => one.changed),
  broken: members.some((one) => one.broken),
  weight: members.reduce((sum, one) => sum + one.weight, 0),
}]));

// `wanted` are boxes, the most wanted first. Edges between the same two boxes become one line if either is a service.
function scene(keys, caption, wanted, { boxOf = (one) => one, kept = () => false, most = 1 } = {}) {
  const boxes = [...new Set(wanted)].slice(0, most * MOST_BOXES), places = new Map(boxes.map((box, place) => [box, place]));
  const ends = (edge) => [edge.from, edge.to].map((one) => places.get(boxOf(one)));
  const between = edges.filter((edge) => !ends(edge).includes(undefined) && boxOf(edge.from) !== boxOf(edge.to));
  const bundles = Map.groupBy(between, (edge) => String(edge.directed ? ends(edge) : ["pair", ...ends(edge).sort()]));
  const all = [...bundles.values()].map((own) => ({ edges: own, ends: ends(own[0]) }));
  // Between services, a line with no direction adds little to an arrow.
  const joined = new Set(all.filter((line) => line.edges[0].directed).map((line) => String(line.ends.toSorted())));
  const isNeedless = ({ edges: [edge], ends }) =>
    !edge.directed && !edge.alert && ends.some((place) => boxes[place].members) && joined.has(String(ends.toSorted()));
  const needed = all.filter((line) => !isNeedless(line)).sort((one, other) => other.edges.some(kept) - one.edges.some(kept));
  const lines = needed.slice(0, most * MOST_LINES);
  const hidden = [[new Set(wanted).size - boxes.length, "more boxes"], [needed.length - lines.length, "weaker lines"]];
  const left = hidden.filter(([count]) => count).map(([count, what]) => `${count} ${what}`).join(" and ");
  const holds = (thing) => boxes.includes(thing) || lines.some((line) => line.edges.includes(thing));
  return { keys, boxes, lines, holds, caption: caption + (left && ` ${left} are not drawn: search, or choose a series.`) };
}

function wholeScene() {
  const caption = `All ${series.size} series, with ${edges.length} edges and pairs.`;
  return scene({ view: "all" }, caption, [...series.values()], { most: Infinity });
}

function serviceScene(name) {
  const open = services.get(name);
  const boxOf = (one) => (one.service === name ? one : serviceBoxes.get(one.service) ?? one);
  if (!open) {
    const caption = `${services.size} services. Choose one to open it into its series.`;
    return scene({ view: "services" }, caption, [...series.values()].map(boxOf).sort(heaviest), { boxOf });
  }
  const near = open.flatMap((one) => one.edges).sort(heaviest).flatMap((edge) => [edge.from, edge.to]).map(boxOf);
  const kept = (edge) => edge.from.service === name || edge.to.service === name;
  const caption = `The ${open.length} series of ${name}, and the services that they touch.`;
  const made = scene({ view: "services", service: name }, caption, [...open.toSorted(heaviest), ...near], { boxOf, kept });
  return { ...made, lines: made.lines.filter((line) => line.edges.some(kept)) };
}

// Nearest first, and among equals the changed and the strong. `toward` is a series that must be among them.
function nearScene(centre, steps, toward) {
  const reached = new Set(present([centre, toward]));
  for (let step = 0; step < steps; step++) {
    for (const edge of [...reached].flatMap((one) => (step || one === centre ? one.edges : [])).sort(heaviest)) {
      reached.add(edge.from).add(edge.to);
    }
  }
  const kept = (edge) => edge.from === centre || edge.to === centre;
  const keys = { view: steps, around: centre.name, toward: toward?.name };
  return scene(keys, `Around ${centre.shown}.`, [...reached], { kept });
}

function searchScene(keys, matches) {
  const near = matches.flatMap((one) => one.edges).sort(heaviest).flatMap((edge) => [edge.from, edge.to]);
  // A few matches say more beside their neighbours.
  const few = matches.length <= 3, kept = (edge) => matches.includes(edge.from) || matches.includes(edge.to);
  const caption = matches.length ? `${matches.length} matching series${few ? ", with neighbours" : ""}.` : "No series matches.";
  return scene(keys, caption, few ? [...matches, ...near] : matches, few ? { kept } : {});
}

const busiest = [...series.values()].sort(heaviest)[0];

// The scene that the address asks for. Where that leaves out what is chosen, its neighbourhood.
function sceneOf({ view = defaultView, service, around, toward, q }, chosen) {
  const near = (steps) => nearScene(chosen?.to ?? chosen ?? busiest, steps, chosen?.from);
  const steps = ["1", "2", "3"].includes(view) ? +view : 1;
  const wanted = q?.trim() ? searchScene({ view, service, around, toward, q }, matching(q))
    : view === "all" && wholeFits ? wholeScene()
    : view === "services" && services.size ? serviceScene(service)
    : series.has(around) ? nearScene(series.get(around), steps, series.get(toward))
    : near(steps);
  return !chosen || wanted.holds(chosen) ? wanted : near(steps);
}
