// Scatter plots. A scale places values from 0 to 1, and has ticks with their labels.

// Logarithmic in what is missed, as in axes.c, so that 0.9, 0.99 and 0.999 lie equally far apart.
function recallScale(values) {
  const stretch = (recall) => -Math.log10(1.0005 - recall);
  const all = [0, 0.5, 0.8, 0.9, 0.95, 0.98, 0.99, 0.995, 0.999, 1];
  const low = all.findLast((tick) => tick <= Math.min(...values, 0.9));
  const high = all.find((tick) => tick >= Math.max(...values, 0.99));
  // Where not all of the labels fit, the first of these are kept.
  const ticks = [0.9, 0.99, 0.999, 0.5, 0.95, 1, 0, 0.8, 0.995, 0.98];
  return {
    place: (recall) => (stretch(recall) - stretch(low)) / (stretch(high) - stretch(low)),
    ticks: ticks.filter((tick) => tick >= low && tick <= high),
    label: String,
  };
}

const plainTick = (tick) => tick.toLocaleString("en-US", { maximumSignificantDigits: 3 });

function logScale(values, label = plainTick) {
  const least = Math.log10(Math.min(...values));
  const most = Math.log10(Math.max(...values));
  const margin = Math.max(0.07, (0.7 - (most - least)) / 2);
  const [low, high] = [least - margin, most + margin];
  const ticks = [];
  for (const step of high - low > 3.5 ? [1] : [1, 5, 2])
    for (let power = Math.floor(low); power <= high; power++) ticks.push(step * 10 ** power);
  const place = (value) => (Math.log10(value) - low) / (high - low);
  return { place, ticks: ticks.filter((tick) => place(tick) >= 0 && place(tick) <= 1), label };
}

const CHARACTER_WIDTH = 7;
const REACH = 36;

function ticksThatFit(scale, position, room) {
  const kept = [];
  const apart = (a, b) => Math.abs(position(a) - position(b)) >= (room(a) + room(b)) / 2;
  for (const tick of scale.ticks) if (kept.every((other) => apart(tick, other))) kept.push(tick);
  return kept;
}

function drawAxes(plot, frame) {
  const { x, y, left, right, top, bottom } = frame;
  const labelWidth = (tick) => plot.x.label(tick).length * CHARACTER_WIDTH + 10;
  return [
    ticksThatFit(plot.x, x, labelWidth).map((tick) => [
      svg("path", { class: "grid", d: `M${x(tick)} ${top}V${bottom}` }),
      svg("text", { x: x(tick), y: bottom + 18, "text-anchor": "middle" }, plot.x.label(tick)),
    ]),
    ticksThatFit(plot.y, y, () => 20).map((tick) => [
      svg("path", { class: "grid", d: `M${left} ${y(tick)}H${right}` }),
      svg("text", { x: left - 8, y: y(tick) + 4, "text-anchor": "end" }, plot.y.label(tick)),
    ]),
    svg("text", { class: "title", x: right, y: bottom + 38, "text-anchor": "end" }, plot.xTitle),
    svg("text", { class: "title", x: 0, y: 12 }, plot.yTitle),
  ];
}

function drawTarget(target, { x, right, top, bottom }) {
  return [
    svg("rect", {
      class: "enough",
      x: x(target),
      y: top,
      width: right - x(target),
      height: bottom - top,
    }),
    svg("path", { class: "target", d: `M${x(target)} ${top}V${bottom}` }),
  ];
}

function drawEngine(engine, spots) {
  const own = spots.filter((spot) => spot.point.engine === engine);
  const joined = own.filter((spot) => spot.joined).map((spot) => `${spot.left},${spot.top}`);
  return svg(
    "g",
    { class: "series", "data-engine": engine, style: tint(engine) },
    svg("polyline", { points: joined.join(" ") }),
    own.map((spot) => [
      spot.ringed && svg("circle", { class: "ring", cx: spot.left, cy: spot.top, r: 9.5 }),
      mark(engine, spot.left, spot.top, spot.faint ? "faint" : ""),
    ]),
  );
}

// The pointer need only come near a mark, which matters for a finger.
function followPointer(picture, spots, show) {
  const halo = svg("circle", { class: "halo", r: 12, visibility: "hidden" });
  const hide = () => {
    halo.setAttribute("visibility", "hidden");
    hideTooltip();
  };
  const follow = (event) => {
    const box = picture.getBoundingClientRect();
    const distance = (spot) =>
      Math.hypot(box.left + spot.left - event.clientX, box.top + spot.top - event.clientY);
    const nearest = spots.reduce((a, b) => (distance(b) < distance(a) ? b : a));
    if (distance(nearest) > REACH) return hide();
    filled(halo, { cx: nearest.left, cy: nearest.top, visibility: "visible" }, []);
    show(event, nearest.point);
  };
  return filled(picture, hovering(follow, hide), [halo]);
}

// Each of plot.spots has a point, its x and y, and whether it is joined, faint or ringed.
function scatter(plot, width, height) {
  const longest = Math.max(...plot.y.ticks.map((tick) => plot.y.label(tick).length));
  const frame = {
    left: longest * CHARACTER_WIDTH + 12,
    right: width - 18,
    top: 26,
    bottom: height - 44,
  };
  frame.x = (value) => frame.left + plot.x.place(value) * (frame.right - frame.left);
  frame.y = (value) => frame.bottom - plot.y.place(value) * (frame.bottom - frame.top);
  const spots = plot.spots.map((spot) => ({
    ...spot,
    left: frame.x(spot.x),
    top: frame.y(spot.y),
  }));
  const engines = [...new Set(spots.map((spot) => spot.point.engine))].sort((a, b) => b - a);
  const picture = svg(
    "svg",
    { width, height, role: "img", "aria-label": `${plot.yTitle} against ${plot.xTitle}` },
    drawAxes(plot, frame),
    plot.target && drawTarget(plot.target, frame),
    engines.map((engine) => drawEngine(engine, spots)),
  );
  return followPointer(picture, spots, plot.show ?? showPoint);
}

// Drawn at its real size, and again when that changes, so that the text never shrinks.
const plotOf = new WeakMap();
const resizing = new ResizeObserver((changes) => {
  for (const {
    target,
    contentRect: { width, height },
  } of changes)
    if (width > 0) target.replaceChildren(scatter(plotOf.get(target), width, height));
});

function chart(plot) {
  const box = html("div", { class: "chart" });
  plotOf.set(box, plot);
  resizing.observe(box);
  return box;
}
