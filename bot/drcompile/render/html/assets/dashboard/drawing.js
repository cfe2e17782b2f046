// Draws a range of one benchmark's records. Each record is as wide as the next, whatever its date,
// and all in the range are drawn: thinning them could hide a step.
"use strict";

// Levels, changes and margins are in hundredths of a percent.
const DATA = JSON.parse(document.getElementById("data").textContent);
const [FIRST, LAST] = [DATA.first, DATA.first + DATA.level.length - 1];
const CHECKED = new Set(DATA.checks);
const EVENTS = d3.range(FIRST, LAST + 1).filter((at) => RECORDS[at][5])
  .map((at) => ["moved", at, at, `New environment. ${RECORDS[at][5]}`]).concat(DATA.events)
  .map(([kind, first, last, words]) => ({ kind, first, last, words }))
  .sort((one, other) => other.first - one.first);
const [LEFT, RIGHT, TOP, LANE, BOTTOM] = [46, 8, 10, 12, 24];
const field = (name, at) => DATA[name][at - FIRST];
const measured = (at) => field("level", at) != null;
const eventsIn = ([from, to]) => EVENTS.filter(({ first, last }) => first <= to && last >= from);

function levelBefore(at) {
  for (let earlier = at - 1; earlier >= FIRST; earlier--) {
    if (measured(earlier)) return field("level", earlier);
  }
  // What the first count was compared with has no record of its own.
  return (1e4 + field("level", at)) / (1 + field("change", at) / 1e4) - 1e4;
}

// Where the chain stood before a re-measurement. The difference is no commit's doing.
function chainedLevel(at) {
  if (!CHECKED.has(at)) return field("level", at);
  return (1e4 + levelBefore(at)) * (1 + field("change", at) / 1e4) - 1e4;
}

function levelScale(records, [from, to], floor) {
  const levels = records.flatMap((at) => [field("level", at), chainedLevel(at)]);
  if (records.length) levels.push(levelBefore(records[0]));
  // Closer in, the budget would flatten the steps that one has come to see.
  const whole = DATA.anchor != null && from <= Math.max(DATA.anchor, FIRST) && to === LAST;
  const [low = 0, high = 0] = d3.extent(whole ? [...levels, 0, DATA.budget] : levels);
  const margin = Math.max((high - low) * 0.1, (100 - (high - low)) / 2);
  return d3.scaleLinear([low - margin, high + margin], [floor, TOP]);
}

function drawAxes(svg, x, y, [from, to], height) {
  const width = x.range()[1] - LEFT;
  svg.append("g").attr("class", "grid").attr("transform", `translate(${LEFT},0)`)
    .call(d3.axisLeft(y).ticks(6).tickSize(-width).tickPadding(6)
      .tickFormat((level) => (level ? d3.format("+.4~r")(level / 100) : "0") + "%"));
  // Records of one day are told apart by their commits.
  const oneDay = RECORDS[from][1] === RECORDS[to][1];
  const name = (at) => (oneDay ? RECORDS[at][0].slice(0, 7) : RECORDS[at][1]);
  const ticks = d3.range(from, to + 1, Math.ceil((to + 1 - from) * 100 / width))
    .filter((at) => x(at) < LEFT + width - 30)
    .filter((at, rank, all) => !rank || name(at) !== name(all[rank - 1]));
  svg.append("g").attr("transform", `translate(0,${height - BOTTOM})`)
    .call(d3.axisBottom(x).tickValues(ticks).tickFormat(name).tickSizeOuter(0));
}

function drawReferences(svg, x, y, [from, to]) {
  if (DATA.anchor == null || DATA.anchor > to) return;
  const [low, high] = y.domain();
  const [start, end] = [x(Math.max(DATA.anchor, from - 0.5)), x(to + 0.5)];
  for (const [kind, level] of [["zero", 0], ["budget", DATA.budget]]) {
    if (level < low || level > high) continue;
    svg.append("path").attr("class", kind).attr("d", `M${start},${y(level)}H${end}`);
    svg.append("text").attr("class", `label ${kind}`).attr("x", Math.min(start + 4, end - 48))
      .attr("y", y(level) + (level ? -5 : 15)).text(level ? "budget" : "anchor");
  }
}

function drawPlot(holder, view) {
  const [from, to] = view;
  const [width, height] = [holder.clientWidth, holder.clientHeight];
  const floor = height - BOTTOM - LANE;
  const inView = (at) => from <= at && at <= to;
  const records = d3.range(from, to + 1).filter(measured);
  const x = d3.scaleLinear([from - 0.5, to + 0.5], [LEFT, width - RIGHT]);
  const y = levelScale(records, view, floor);
  const room = x(1) - x(0);
  const svg = d3.select(holder).html("").append("svg").attr("width", width).attr("height", height)
    .attr("aria-hidden", true);
  const path = (kind, pieces) => svg.append("path").attr("class", kind).attr("d", pieces.join(""));
  const spot = (at) => [x(at), y(field("level", at))].map((pixels) => pixels.toFixed(1));
  const events = (kind) => eventsIn(view).filter((event) => event.kind === kind);
  // Marks so many that they would bury the trend keep to the lane under it.
  const crowded = (marks) => marks.length * 40 > width;

  drawAxes(svg, x, y, view, height);
  for (const kind of ["unmeasured", "gap", "broken"]) {
    const bands = events(kind);
    path(kind, bands.map(({ first, last }) => {
      const [start, end] = [x(Math.max(first, from) - 0.5), x(Math.min(last, to) + 0.5)];
      const top = crowded(bands) && end - start < 4 ? floor : TOP;
      return `M${start},${top}h${Math.max(end - start, 2)}V${floor + LANE}H${start}Z`;
    }));
  }
  for (const kind of ["moved", "anchor"]) {
    const lines = events(kind);
    const top = crowded(lines) ? floor : TOP;
    path(kind, lines.map(({ first }) => `M${x(first)},${top}V${floor + LANE}`));
  }
  drawReferences(svg, x, y, view);
  path("trend", records.map((at) => {
    const start = at > from && measured(at - 1) ? "" : `M${x(at - 0.5)},${y(levelBefore(at))}`;
    const end = at < to && measured(at + 1) ? "" : `H${x(at + 0.5)}`;
    const corrected = CHECKED.has(at) ? `M${spot(at)}` : "";
    return `${start}H${spot(at)[0]}V${y(chainedLevel(at)).toFixed(1)}${corrected}${end}`;
  }));
  const checks = DATA.checks.filter(inView);
  path("correction", checks.map((at) => `M${spot(at)}V${y(chainedLevel(at))}`));
  if (room > 8) path("dots", records.map((at) => `M${spot(at)}h0`));
  path("check", checks.map((at) => crowded(checks)
    ? `M${x(at)},${floor + LANE}m0,-5l2,2l-2,2l-2,-2Z`
    : `M${spot(at)}m0,-5l5,5l-5,5l-5,-5Z`));
  const steps = DATA.steps.filter(inView);
  const triangle = d3.symbol(d3.symbolTriangle, steps.length * 12 > width ? 20 : 50)();
  svg.append("g").selectAll("path").data(steps).join("path").attr("d", triangle)
    .attr("class", (at) => (field("change", at) > 0 ? "rise" : "fall"))
    .attr("transform", (at) =>
      `translate(${x(at)},${y(chainedLevel(at))})rotate(${field("change", at) > 0 ? 0 : 180})`);
  svg.selectAll(".label").raise();

  const [swept, cursor, ring] = ["swept", "cursor", "ring"].map((kind) => path(kind, []));
  const point = (at) => {
    cursor.attr("d", inView(at) ? `M${x(at)},${TOP}V${floor + LANE}` : null);
    ring.attr("d", inView(at) && measured(at) ? d3.symbol(d3.symbolCircle, 240)() : null)
      .attr("transform", measured(at) ? `translate(${spot(at)})` : null);
  };
  const sweep = (start, end) =>
    swept.attr("d", start == null ? null : `M${start},${TOP}H${end}V${floor + LANE}H${start}Z`);
  return { x, y, point, sweep };
}
