// Draws a range of one benchmark's records, evenly spaced whatever their dates. Every record in the
// range is drawn, because thinning them could hide a step.
"use strict";

// Levels, changes and margins are in hundredths of a percent.
const DATA = JSON.parse(document.getElementById("data").textContent);
const [FIRST, LAST] = [DATA.first, DATA.first + DATA.level.length - 1];
const CHECKED = new Set(DATA.checks);
const EVENTS = d3.range(FIRST, LAST + 1).filter((index) => RECORDS[index][5])
  .map((index) => ["moved", index, index, `New environment. ${RECORDS[index][5]}`])
  .concat(DATA.events)
  .map(([kind, first, last, description]) => ({ kind, first, last, description }))
  .sort((one, other) => other.first - one.first);
const [LEFT, RIGHT, TOP, LANE, BOTTOM] = [46, 8, 10, 12, 24];
const field = (name, index) => DATA[name][index - FIRST];
const measured = (index) => field("level", index) != null;
const eventsIn = ([from, to]) => EVENTS.filter(({ first, last }) => first <= to && last >= from);

function levelBefore(index) {
  for (let earlier = index - 1; earlier >= FIRST; earlier--) {
    if (measured(earlier)) return field("level", earlier);
  }
  // The commit that the first count was compared with has no record, so work back from the change.
  return (1e4 + field("level", index)) / (1 + field("change", index) / 1e4) - 1e4;
}

// The level before a re-measurement corrected it. No commit caused the correction.
function chainedLevel(index) {
  if (!CHECKED.has(index)) return field("level", index);
  return (1e4 + levelBefore(index)) * (1 + field("change", index) / 1e4) - 1e4;
}

function levelScale(records, [from, to], floor) {
  const levels = records.flatMap((index) => [field("level", index), chainedLevel(index)]);
  if (records.length) levels.push(levelBefore(records[0]));
  // When zoomed in, leave the budget out of the scale, or it would flatten the steps.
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
  const name = (index) => (oneDay ? RECORDS[index][0].slice(0, 7) : RECORDS[index][1]);
  const ticks = d3.range(from, to + 1, Math.ceil((to + 1 - from) * 100 / width))
    .filter((index) => x(index) < LEFT + width - 30)
    .filter((index, rank, all) => !rank || name(index) !== name(all[rank - 1]));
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

function drawPlot(container, view) {
  const [from, to] = view;
  const [width, height] = [container.clientWidth, container.clientHeight];
  const floor = height - BOTTOM - LANE;
  const inView = (index) => from <= index && index <= to;
  const records = d3.range(from, to + 1).filter(measured);
  const x = d3.scaleLinear([from - 0.5, to + 0.5], [LEFT, width - RIGHT]);
  const y = levelScale(records, view, floor);
  const recordWidth = x(1) - x(0);
  const svg = d3.select(container).html("").append("svg")
    .attr("width", width).attr("height", height).attr("aria-hidden", true);
  const path = (kind, pieces) => svg.append("path").attr("class", kind).attr("d", pieces.join(""));
  const position = (index) =>
    [x(index), y(field("level", index))].map((pixels) => pixels.toFixed(1));
  const events = (kind) => eventsIn(view).filter((event) => event.kind === kind);
  // Marks that are dense enough to hide the trend are drawn only in the lane below it.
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
  path("trend", records.map((index) => {
    const start = index > from && measured(index - 1)
      ? ""
      : `M${x(index - 0.5)},${y(levelBefore(index))}`;
    const end = index < to && measured(index + 1) ? "" : `H${x(index + 0.5)}`;
    const corrected = CHECKED.has(index) ? `M${position(index)}` : "";
    return `${start}H${position(index)[0]}V${y(chainedLevel(index)).toFixed(1)}${corrected}${end}`;
  }));
  const checks = DATA.checks.filter(inView);
  path("correction", checks.map((index) => `M${position(index)}V${y(chainedLevel(index))}`));
  if (recordWidth > 8) path("dots", records.map((index) => `M${position(index)}h0`));
  path("check", checks.map((index) => crowded(checks)
    ? `M${x(index)},${floor + LANE}m0,-5l2,2l-2,2l-2,-2Z`
    : `M${position(index)}m0,-5l5,5l-5,5l-5,-5Z`));
  const steps = DATA.steps.filter(inView);
  const triangle = d3.symbol(d3.symbolTriangle, steps.length * 12 > width ? 20 : 50)();
  svg.append("g").selectAll("path").data(steps).join("path").attr("d", triangle)
    .attr("class", (index) => (field("change", index) > 0 ? "rise" : "fall"))
    .attr("transform", (index) =>
      `translate(${x(index)},${y(chainedLevel(index))})`
      + `rotate(${field("change", index) > 0 ? 0 : 180})`);
  svg.selectAll(".label").raise();

  const [swept, cursor, ring] = ["swept", "cursor", "ring"].map((kind) => path(kind, []));
  const point = (index) => {
    cursor.attr("d", inView(index) ? `M${x(index)},${TOP}V${floor + LANE}` : null);
    ring.attr("d", inView(index) && measured(index) ? d3.symbol(d3.symbolCircle, 240)() : null)
      .attr("transform", measured(index) ? `translate(${position(index)})` : null);
  };
  const sweep = (start, end) =>
    swept.attr("d", start == null ? null : `M${start},${TOP}H${end}V${floor + LANE}H${start}Z`);
  return { x, y, point, sweep };
}
