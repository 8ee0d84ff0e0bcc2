// The incidents' cards: their charts, their commands, and a link's way to one.

const alerted = new Map(data.edges.filter((edge) => edge.alert).map((edge) => [String(edge.alert.rank), edge]));

for (const details of every(".alert")) {
  const fill = () => {
    const edge = alerted.get(details.dataset.rank), charts = present(valueCharts(edge));
    const all = present([charts, charts.length < 3 && traceChart(edge)]);
    replace(details.querySelector(".charts"), all.length ? all : note("This window holds no values of these series."));
  };
  if (details.open) fill();
  else details.addEventListener("toggle", fill, { once: true });
}

// A page that is served over plain HTTP has no clipboard. There the command is selected, ready for the keys.
for (const button of every(".copy")) {
  button.addEventListener("click", async () => {
    const command = button.previousElementSibling;
    getSelection().selectAllChildren(command);
    await navigator.clipboard?.writeText(command.textContent).then(() => (button.textContent = "Copied"), () => {});
  });
}

function showIncident(id) {
  const cards = [...every(".incident")], card = cards.find((each) => each.dataset.incident === id);
  for (const each of cards) each.classList.toggle("chosen", each === card);
  find("#unknown").hidden = !id || !!card;
  if (!card) return;
  card.closest("details")?.setAttribute("open", "");
  card.scrollIntoView();
  card.focus({ preventScroll: true });
}
