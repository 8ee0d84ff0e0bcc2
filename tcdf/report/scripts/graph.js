// The drawing of a scene. dagre places the boxes, and gives each line and each label a lane of its own.

const LINE_HEIGHT = 15, MARGIN = 6, SMALLEST_SCALE = 0.8;
const ruler = document.createElement("canvas").getContext("2d");

function textWidth(text, size) {
  ruler.font = `${size}px system-ui, sans-serif`;
  return ruler.measureText(text).width;
}

// [text, whether it is small]
function boxLines(box) {
  const [above, below] = box.members ? [[], [`${box.members.length} series`]] : [box.serviceLines, []];
  const small = (text) => [text, true];
  return [...above.map(small), ...box.lines.map((text) => [text, false]), ...below.map(small)];
}

function lineLabel({ edges: [edge, ...others] }) {
  if (others.length) return counted(others.length + 1, edge.directed ? "edge" : "pair");
  const word = edge.alert ? edge.state : edge.directed && edge.now.sign < 0 && "lowers";
  return present([word, edge.directed && edge.now.lag > 0 && duration(edge.now.lag)]).join(", ");
}

function lineTones({ edges: own }) {
  const [edge] = own;
  if (edge.alert) return own.every((each) => each.state === "vanished") ? "changed gone" : "changed";
  if (edge.state === "not tested") return "untested";
  if (!edge.directed) return "pair";
  return ["lowers", "curved", "raises"][edge.now.sign + 1] + (edge.state === "steady" ? "" : " fresh");
}

function laidOut({ boxes, lines }, rankdir) {
  const layout = new dagre.graphlib.Graph({ multigraph: true });
  layout.setGraph({ rankdir, nodesep: 16, edgesep: 12, ranksep: 52, marginx: MARGIN, marginy: MARGIN, acyclicer: "greedy" });
  boxes.forEach((box, place) => {
    const texts = boxLines(box), width = Math.max(...texts.map(([text, small]) => textWidth(text, small ? 11 : 13)));
    // A hub's box grows, so that its lines do not merge at its side.
    const side = 5 * Math.max(...[0, 1].map((end) => lines.filter((line) => line.ends[end] === place).length));
    const size = { width: width + 20, height: LINE_HEIGHT * texts.length + 12 }, along = rankdir === "LR" ? "height" : "width";
    layout.setNode(String(place), { ...size, [along]: Math.max(size[along], side) });
  });
  lines.forEach((line, place) => {
    const label = lineLabel(line), size = label ? { width: textWidth(label, 11) + 4, height: 12 } : {};
    layout.setEdge(...line.ends.map(String), { ...size, labelpos: "c", line }, String(place));
  });
  dagre.layout(layout);
  spreadEnds(layout, rankdir);
  return Object.assign(layout, { frame: frameOf(layout) });
}

// dagre's own size leaves out the lanes of lines that have no label.
function frameOf(layout) {
  const points = layout.edges().flatMap((key) => layout.edge(key).points);
  const span = (way, size) => {
    const low = Math.min(0, ...points.map((point) => point[way] - MARGIN));
    return [low, Math.max(size, ...points.map((point) => point[way] + MARGIN)) - low];
  };
  const [[x, width], [y, height]] = [span("x", layout.graph().width), span("y", layout.graph().height)];
  return { x, y, width, height };
}

// dagre aims every line at its box's centre. Lines that share a side are spread along it, in the order of their lanes.
function spreadEnds(layout, rankdir) {
  const [flow, across, length, breadth] = rankdir === "LR" ? ["x", "y", "width", "height"] : ["y", "x", "height", "width"];
  const ends = layout.edges().flatMap((key) => {
    const { points } = layout.edge(key);
    return [{ name: key.v, end: points[0], next: points[1] }, { name: key.w, end: points.at(-1), next: points.at(-2) }];
  });
  const side = ({ name, next }) => Math.sign(next[flow] - layout.node(name)[flow]);
  for (const shared of Map.groupBy(ends, (one) => `${one.name} ${side(one)}`).values()) {
    const box = layout.node(shared[0].name), spacing = Math.min(18, (box[breadth] - 6) / shared.length);
    shared.sort((one, other) => one.next[across] - other.next[across]).forEach((one, place) => {
      one.end[flow] = box[flow] + (side(one) * box[length]) / 2;
      one.end[across] = box[across] + spacing * (place - (shared.length - 1) / 2);
    });
  }
}

function drawnLine({ line, points, x, y, width, height }, isAcross) {
  const [edge] = line.edges, end = { ...points.at(-1) }, flow = isAcross ? "x" : "y";
  const way = Math.sign(end[flow] - points.at(-2)[flow]);
  if (edge.directed) points.at(-1)[flow] -= 7 * way;
  const curves = points.slice(1).map((to, place) => {
    const from = points[place], half = (from[flow] + to[flow]) / 2;
    return isAcross ? `C${half},${from.y} ${half},${to.y} ${to.x},${to.y}` : `C${from.x},${half} ${to.x},${half} ${to.x},${to.y}`;
  });
  const d = `M${points[0].x},${points[0].y}${curves.join("")}`;
  const head = `M${end.x},${end.y}` + (isAcross ? `l${-8 * way},-4v8z` : `l-4,${-8 * way}h8z`);
  const title = line.edges.map((each) => `${each.from.shown} ${arrowOf(each)} ${each.to.shown}: ${each.state}`).join("\n");
  const drawn = svg("a", { class: `edge ${lineTones(line)}`, href: address(edge.keys) },
    svg("title", {}, title),
    svg("path", { class: "grip", d }),
    svg("path", { class: "line", d, "stroke-width": edge.alert ? 2.5 : 1 + 1.5 * Math.abs(edge.now.strength ?? 0) }),
    edge.directed && svg("path", { class: "head", d: head }),
    lineLabel(line) && [
      svg("rect", { x: x - width / 2, y: y - height / 2, width, height }),
      svg("text", { x, y: y + 4 }, lineLabel(line)),
    ]);
  return Object.assign(drawn, { edges: line.edges });
}

function drawnBox(box, { x, y, width, height }) {
  const marks = [box.members && "service", box.changed ? "changed" : box.broken && "broken", box.leftOut && "untested"];
  const texts = boxLines(box), top = y + 4.5 - (LINE_HEIGHT * (texts.length - 1)) / 2;
  return svg("a", { class: present(["node", marks]).join(" "), href: address(box.keys) },
    svg("title", {}, box.shown),
    svg("rect", { x: x - width / 2, y: y - height / 2, width, height, rx: 7 }),
    texts.map(([text, small], row) => svg("text", { x, y: top + LINE_HEIGHT * row, class: small ? "minor" : "" }, text)));
}

// From left to right or from top to bottom, whichever needs less shrinking. Past what can be read, the graph scrolls.
function drawnScene(shown, room) {
  if (!shown.boxes.length) return null;
  const fit = ({ frame }) => Math.min(1, room.width / frame.width, (2 * room.height) / frame.height);
  let layout = laidOut(shown, "LR");
  if (fit(layout) < 0.9 && shown.lines.length <= MOST_LINES) {
    layout = [layout, laidOut(shown, "TB")].sort((one, other) => fit(other) - fit(one))[0];
  }
  const { x, y, width, height } = layout.frame, { rankdir } = layout.graph();
  return svg("svg", { viewBox: `${x} ${y} ${width} ${height}`, style: `width: clamp(${SMALLEST_SCALE * width}px, 100%, ${1.1 * width}px)` },
    layout.edges().reverse().map((key) => drawnLine(layout.edge(key), rankdir === "LR")),
    shown.boxes.map((box, place) => drawnBox(box, layout.node(String(place)))));
}
