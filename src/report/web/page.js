// The controls, and the cards that follow them.

const state = { contest: data.contest, target: data.target, hidden: new Set() };
const cards = html("div", { class: "cards" });

function currentView() {
  const contest = data.contests[state.contest];
  const ranking = contest.rankings.find(({ target }) => target === state.target);
  const shown = (points) => points.filter((point) => !state.hidden.has(point.engine));
  const [best, short] = [ranking.best, ranking.short].map((places) =>
    shown(places.map((place) => contest.points[place])),
  );
  return {
    contest,
    target: state.target,
    points: shown(contest.points),
    best,
    picks: [...best, ...short],
  };
}

function redraw() {
  const view = currentView();
  const pair = (kind, ...makers) =>
    html(
      "div",
      { class: `pair ${kind}` },
      makers.map((make) => make(view)),
    );
  resizing.disconnect();
  hideTooltip();
  if (!view.points.length)
    return cards.replaceChildren(
      card(
        "nothing",
        "Nothing to show",
        "None of the chosen engines was measured under this load.",
      ),
    );
  // With one engine, each list of engines is a single line, and they fit beside the plot.
  const lists = () =>
    html(
      "div",
      { class: "cards" },
      [rankingCard, memoryCard, spreadCard].map((make) => make(view)),
    );
  const rows =
    data.engines.length === 1
      ? [pair("lead", speedCard, lists), pair("", latencyCard, buildCard)]
      : [
          pair("lead", speedCard, rankingCard),
          pair("", latencyCard, memoryCard),
          pair("", buildCard, spreadCard),
        ];
  cards.replaceChildren(...rows, tableCard(view));
}

function engineToggle(_name, engine) {
  const click = ({ currentTarget }) => {
    if (!state.hidden.delete(engine)) state.hidden.add(engine);
    currentTarget.setAttribute("aria-pressed", !state.hidden.has(engine));
    redraw();
  };
  const name = engineName(engine, data.codes[engine]);
  return html("button", { class: "toggle", "aria-pressed": true, click }, name);
}

function targetChoice() {
  const choice = ({ target }) => {
    const change = () => {
      state.target = target;
      redraw();
    };
    const checked = target === state.target ? "" : null;
    return html(
      "label",
      {},
      html("input", { type: "radio", name: "target", checked, change }),
      String(target),
    );
  };
  return html(
    "div",
    { class: "targets", role: "radiogroup", "aria-label": "Recall to reach" },
    html("span", {}, "Recall"),
    data.contests[0].rankings.map(choice),
  );
}

function contestChoice() {
  const change = (event) => {
    state.contest = event.target.selectedIndex;
    redraw();
  };
  const option = (contest, i) =>
    html(
      "option",
      { selected: i === state.contest ? "" : null },
      `k=${contest.k}, ${contest.load_label}`,
    );
  return (
    data.contests.length > 1 &&
    html("select", { "aria-label": "k and load", change }, data.contests.map(option))
  );
}

const controls = html(
  "nav",
  { class: "controls" },
  html(
    "div",
    { class: "toggles", role: "group", "aria-label": "Engines to show" },
    data.engines.map(engineToggle),
  ),
  html("div", { class: "choices" }, targetChoice(), contestChoice()),
);

redraw();
// Last, so that the plain report stays if anything above fails.
document.getElementById("plain").replaceWith(html("div", { class: "drawn" }, controls, cards));
document.body.append(tooltip);
addEventListener("scroll", hideTooltip, { passive: true });
addEventListener("pointerdown", hideTooltip, { capture: true });
