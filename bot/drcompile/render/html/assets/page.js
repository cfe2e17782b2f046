// Draws a row's plots when it is opened. Names are untrusted, so they are inserted only as text.
"use strict";

const ROWS = JSON.parse(document.getElementById("data").textContent);
const FRAME_HEIGHT = 18;
const amount = (n) => d3.format(".4~s")(n).replace(/[a-zA-Z]$/, " $&");
const signed = (n) => (n > 0 ? "+" : "") + amount(n);

function plotSamples(container, row) {
  const [width, height, left] = [container.clientWidth, 150, 48];
  const sides = ["base", "head"].filter((side) => row[side].length);
  const origin = d3.mean(row[sides[0]]);
  const share = (count) => count / origin - 1;
  const threshold = sides.length === 2 ? [row.threshold / 100] : [];
  const [low, high] = d3.extent([...row.base, ...row.head].map(share).concat(threshold));
  const margin = Math.max(high - low, 0.002) * 0.08;
  const x = d3.scaleLinear([low - margin, high + margin], [left, width - 20]);
  const y = d3.scalePoint(sides, [14, height - 42]).padding(0.5);
  const svg = d3.select(container).html("").append("svg")
    .attr("width", width).attr("height", height);
  svg.attr("role", "img").attr("aria-label", "Each sample's count, by side");
  const line = (kind, value, from, to) =>
    svg.append("line").attr("class", kind)
      .attr("x1", x(value)).attr("x2", x(value)).attr("y1", from).attr("y2", to);
  const label = (text, labelX, labelY, anchor = "middle") =>
    svg.append("text").attr("x", labelX).attr("y", labelY).attr("text-anchor", anchor).text(text);

  svg.append("g").attr("transform", `translate(0,${height - 42})`)
    .call(d3.axisBottom(x).ticks(width / 90, "+~%"));
  label(`from the ${sides[0]} mean of ${amount(origin)} instructions`,
    (left + width) / 2, height - 4);
  for (const value of threshold) {
    line("threshold", value, 16, height - 42);
    label("threshold", x(value), 11);
  }
  for (const side of sides) {
    const counts = row[side];
    label(side, 0, y(side) + 4, "start");
    line("mean", share(d3.mean(counts)), y(side) - 19, y(side) + 19);
    // In the order taken, from the top down, so that equal counts do not hide each other.
    const lane = d3.scalePoint(d3.range(counts.length), [y(side) - 13, y(side) + 13]);
    svg.append("g").attr("class", side).selectAll("circle").data(counts).join("circle")
      .attr("r", 4).attr("cx", (count) => x(share(count))).attr("cy", (_, index) => lane(index))
      .append("title").text((count) => count.toLocaleString("en"));
  }
}

function frameTree({ functions, frames }) {
  const nodes = frames.map(([, index, base, head]) => {
    const [name, file, line, changed] = functions[index];
    return { name, file, line, changed, base, head, change: head - base, children: [] };
  });
  frames.forEach(([parent], index) => index && nodes[parent].children.push(nodes[index]));
  return Object.assign(nodes[0], { name: "all" });
}

// The colour is strong where a frame changed by a large share of its own cost, and paler on the
// frames that lead there.
function frameColour(frame, whole, tick) {
  const size = Math.abs(frame.change);
  const ofWhole = size / Math.max(Math.abs(whole.change), whole.base / 100);
  const noise = 2 * Math.sqrt(tick * (frame.base + frame.head));
  if (size <= noise && ofWhole < 0.25) return "var(--frame)";
  const strength = Math.max(size / Math.max(frame.base, frame.head), 0.4 * Math.min(ofWhole, 1));
  const hue = frame.change > 0 ? "--up" : "--down";
  return `color-mix(in srgb, var(${hue}) ${Math.round(100 * strength)}%, var(--frame))`;
}

function describe(frame) {
  const place = frame.file + (frame.line ? `:${frame.line}` : "");
  const cost = `${amount(frame.base)} → ${amount(frame.head)} (${signed(frame.change)})`;
  return `${frame.name}: ${cost}, ${place}${frame.changed ? ", changed" : ""}`;
}

function plotFlames(section, row) {
  const [container, search, widths, found, pointed] =
    [".flames", "input", "select", ".found", ".pointed"].map((s) => section.querySelector(s));
  const whole = frameTree(row.flames);
  const showDetails = (text) => {
    pointed.textContent = text || "Click a frame to zoom in on it.";
  };
  let matches = () => false;
  widths.value = whole.change < 0 ? "base" : "head";

  const chart = flamegraph.default()
    .width(container.clientWidth).cellHeight(FRAME_HEIGHT).inverted(true).minFrameSize(1)
    .transitionDuration(0).resetHeightOnZoom(true).sort(true)
    .getValue((frame) => frame[widths.value])
    .setLabelHandler((node) => describe(node.data))
    .setDetailsHandler(showDetails)
    .setColorMapper((node) =>
      matches(node.data) ? "var(--match)" : frameColour(node.data, whole, row.flames.tick));
  d3.select(container).datum(whole).call(chart);
  const root = d3.select(container).datum();

  // A match inside another match is already counted in it.
  const outermost = (node, test) =>
    test(node.data) ? [node] : (node.children ?? []).flatMap((child) => outermost(child, test));
  const scrollTo = (node) => {
    container.scrollTop = node.depth * FRAME_HEIGHT - container.clientHeight / 2;
  };
  const frameOf = ([name, file]) => d3.greatest(
    outermost(root, (frame) => frame.name === name && frame.file === file),
    (node) => Math.abs(node.data.change));

  search.addEventListener("input", () => {
    const term = search.value.trim().toLowerCase();
    matches = (frame) => term !== "" && `${frame.name} ${frame.file}`.toLowerCase().includes(term);
    const nodes = outermost(root, matches);
    const [base, head] = ["base", "head"].map((side) => d3.sum(nodes, (node) => node.data[side]));
    const cost = `${amount(base)} → ${amount(head)} (${signed(head - base)})`;
    found.textContent = !term ? "" : nodes.length ? `Matches: ${cost}` : "No match";
    chart.update();
    if (nodes.length) scrollTo(d3.greatest(nodes, (node) => node.value));
  });
  widths.addEventListener("change", () => chart.resetZoom());
  section.querySelector(".reset").addEventListener("click", () => chart.resetZoom());
  section.querySelectorAll(".show").forEach((button, index) => {
    const node = frameOf(row.causes[index]);
    // A function too short to be sampled has no frame.
    button.hidden = !node;
    button.addEventListener("click", () => {
      widths.value = node.data.change < 0 ? "base" : "head";
      chart.resetZoom();
      chart.zoomTo(node);
      scrollTo(node);
      showDetails(describe(node.data));
      container.scrollIntoView({ block: "nearest" });
    });
  });
  const fitWidth = () => section.open && chart.width(container.clientWidth).update();
  window.addEventListener("resize", fitWidth);
  section.addEventListener("toggle", fitWidth);
  const first = row.causes.length && frameOf(row.causes[0]);
  if (first) scrollTo(first);
  showDetails();
}

document.querySelectorAll(".row").forEach((section, index) => {
  const samples = section.querySelector(".samples");
  let flamesDrawn = false;
  const draw = () => {
    if (!section.open) return;
    if (samples) plotSamples(samples, ROWS[index]);
    if (ROWS[index].flames && !flamesDrawn) plotFlames(section, ROWS[index]);
    flamesDrawn = true;
  };
  section.addEventListener("toggle", draw);
  window.addEventListener("resize", draw);
  document.querySelector(`#rows a[href="#${section.id}"]`)
    .addEventListener("click", () => { section.open = true; });
  if (location.hash === `#${section.id}`) section.open = true;
  draw();
});
