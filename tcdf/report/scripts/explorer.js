// The address holds all that is in view, so a reload, Back and a pasted link show the same. Choosing an edge or a
// series that is already drawn changes only the marks and the details, so that the scroll and the focus stay.

const keysOf = (hash) => Object.fromEntries(new URLSearchParams(hash.slice(1)));
const shown = { scene: null, chosen: undefined, query: undefined };

function chosenBy(keys) {
  const fits = (edge) => edge.cause === keys.cause && edge.effect === keys.effect;
  return series.get(keys.series) ?? series.get(keys.cause)?.edges.find(fits) ?? null;
}

function go(keys, method = "pushState") {
  if (address(keys) !== (location.hash || "#")) history[method](null, "", address(keys));
  show();
}

function show() {
  const keys = keysOf(location.hash), chosen = chosenBy(keys), next = sceneOf(keys, chosen), query = next.keys.q ?? "";
  const isNew = !shown.scene || address(next.keys) !== address(shown.scene.keys);
  if (query !== shown.query) showMatches(query);
  if (isNew) showScene(next);
  mark(chosen);
  if (isNew) centre(find("#graph .chosen") ?? find("#graph .node"));
  if (chosen !== shown.chosen || isNew) showDetails(chosen);
  showIncident(keys.incident);
  Object.assign(shown, { scene: next, chosen, query });
}

function showMatches(query) {
  const matches = matching(query), holder = html("span", { style: "display: contents" });
  if (find("#search").value.trim() !== query.trim()) find("#search").value = query;
  replace(find("#matches"), query && [holder, expandable(holder, matches, 12, seriesLink)]);
  listEdges(matches);
}

function showScene(next) {
  const frame = find("#graph"), hadFocus = [frame, find("#showing")].some((part) => part.contains(document.activeElement));
  const start = data.sharedStart && ` Every name starts with ${data.sharedStart}`;
  const back = services.size > 0 && (next.keys.service || next.keys.around) && [" ", link({ view: "services" }, "Show all services")];
  replace(find("#showing"), next.caption, start, back);
  find("#view").value = next.keys.view;
  replace(frame, drawnScene(next, { width: frame.clientWidth, height: 0.75 * innerHeight }));
  if (hadFocus) find("#graph .node")?.focus({ preventScroll: true });
}

function mark(chosen) {
  const target = chosen && address(chosen.keys), isSeries = chosen && !chosen.from;
  for (const each of every("#columns a")) {
    each.classList.toggle("chosen", each.getAttribute("href") === target || !!each.edges?.includes(chosen));
    if (each.edges) each.classList.toggle("aside", !!isSeries && !each.edges.some((edge) => chosen.edges.includes(edge)));
  }
}

function centre(element) {
  const frame = find("#graph"), [inner, outer] = [element ?? frame, frame].map((each) => each.getBoundingClientRect());
  frame.scrollBy(inner.x - outer.x + (inner.width - outer.width) / 2, inner.y - outer.y + (inner.height - outer.height) / 2);
}

function showDetails(chosen) {
  const panel = find("#detail"), hadFocus = panel.contains(document.activeElement);
  const close = html("button", { type: "button", class: "close", onclick: () => go(shown.scene.keys) }, "Close");
  panel.classList.toggle("chosen", !!chosen);
  if (!chosen) replace(panel, note("Choose a series or an edge to see its values, its figures and what they mean."));
  else replace(panel, close, chosen.from ? edgeDetails(chosen, find("#graph .edge.chosen")?.edges ?? []) : seriesDetails(chosen));
  panel.scrollTop = 0;
  if (hadFocus) panel.focus({ preventScroll: true });
}

document.addEventListener("click", (event) => {
  const anchor = event.target.closest("a[href^='#']"), hash = anchor?.getAttribute("href");
  if (!anchor || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  if (!hash.includes("=")) return find(hash).scrollIntoView();
  const keys = keysOf(hash), chosen = chosenBy(keys);
  if (keys.view || !chosen) return go(keys);
  go({ ...sceneOf(shown.scene.keys, chosen).keys, ...keys });
  if (anchor.closest("#changed")) find("#explorer").scrollIntoView();
});

// A search is one step of the history, however many letters it has.
find("#search").addEventListener("input", ({ target }) => {
  const keys = keysOf(location.hash), q = target.value.trim() ? target.value : null;
  const { view, service, around, toward } = keys;
  go({ view, service, around, toward, q }, keys.q && q ? "replaceState" : "pushState");
});
find("#view").addEventListener("change", ({ target: { value: view } }) => {
  const { chosen, scene: { keys } } = shown;
  go(view === "services" ? { view } : { view, around: chosen || view === "all" ? null : keys.around, ...chosen?.keys });
});
addEventListener("popstate", show);

if (!wholeFits) find("#view [value=all]").remove();
if (!services.size) find("#view [value=services]").remove();
listTuning();
show();
// After a reload or Back, the browser puts the page where it was. A link that is followed leads to what it names.
const isFollowed = performance.getEntriesByType("navigation")[0].type === "navigate";
if (isFollowed && location.hash && !keysOf(location.hash).incident) find("#explorer").scrollIntoView();
document.body.classList.add("ready");
