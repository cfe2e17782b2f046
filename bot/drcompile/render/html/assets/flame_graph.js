// One flame graph with its controls and its causes, all inside one element of class "view".
// Names are untrusted, so they are inserted only as text.
"use strict";

const FRAME_HEIGHT = 18;
// In pixels: the narrowest frame that is easy to see, and the narrowest that has a label.
const [VISIBLE_WIDTH, LABELLED_WIDTH] = [6, 40];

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

const costText = ({ base, head, change }) =>
  `${amount(base)} → ${amount(head)} (${signed(change)})`;

// Draws the graph in `view`, which must be visible and have an id. Returns a function that fits
// the graph to the view's width.
function drawFlameGraph(view, { flames, causes }) {
  const part = (selector) => view.querySelector(selector);
  const [container, search, widths] = [".flames", ".controls input", ".controls select"].map(part);
  const whole = frameTree(flames);
  const saved = pageState.get(view.id);
  widths.value = whole.change < 0 ? "base" : "head";
  let [matches, lit, position, current] = [[], new Set(), 0, null];

  const chart = flamegraph.default()
    .width(container.clientWidth).cellHeight(FRAME_HEIGHT).inverted(true).minFrameSize(1)
    .transitionDuration(0).resetHeightOnZoom(true).sort(true)
    .getValue((frame) => frame[widths.value])
    .setLabelHandler(({ data }) => `${data.name}: ${costText(data)}`)
    .setColorMapper((node) =>
      lit.has(node) ? "var(--match)" : frameColour(node.data, whole, flames.tick));
  d3.select(container).datum(whole).call(chart);
  const root = d3.select(container).datum();
  const framesOf = d3.group(root.descendants(), (node) => node.data.source);
  const isCause = ([name, file], source) => source.name === name && source.file === file;
  // The side and the zoom on screen, and those that the reader chose, which a search tries first.
  let shown = { side: widths.value, zoom: root };
  let chosen = shown;

  function describe(node) {
    if (!node) return "Click a frame to zoom in on it.";
    const { name, source } = node.data;
    const place = source.file + (source.line ? `:${source.line}` : "");
    const frames = framesOf.get(source);
    const total = signed(totalOf(frames).change);
    const listed = causes.filter((cause) => isCause(cause, source)).map(([, , n]) => signed(n));
    return [
      `${name}: ${costText(node.data)}, ${place}${source.changed ? ", changed" : ""}.`,
      frames.length > 1 ? `Its ${frames.length} frames come to ${total}.` : "",
      listed.some((figure) => figure !== total)
        ? `As a cause it has ${listed.join(" and ")}: see the note under the causes.` : "",
    ].join(" ").trim();
  }
  const point = (node) => { part(".pointed").textContent = describe(node); };

  function afterDrawing() {
    d3.select(container).selectAll("rect").classed("current", (node) => node === current);
    point(current);
    pageState.set(view.id, {
      query: search.value, position, side: shown.side, zoom: shown.zoom.id, current: current?.id,
    });
  }

  function show({ side, zoom }) {
    widths.value = side;
    // Zooming does not bring back the ancestors that an earlier zoom hid.
    if (!zoom.ancestors().includes(shown.zoom) && zoom !== root) chart.resetZoom();
    chart.zoomTo(zoom);
    shown = { side, zoom };
    afterDrawing();
  }

  function choose(side, zoom, node = null) {
    current = node;
    show(chosen = { side, zoom });
  }

  function scrollTo(node) {
    container.scrollTop = node.depth * FRAME_HEIGHT - container.clientHeight / 2;
  }

  // Finds a side and a zoom at which a frame can be seen.
  function placeOf(node) {
    const side = node.data[chosen.side] ? chosen.side : chosen.side === "head" ? "base" : "head";
    const widthIn = (zoom) => container.clientWidth * node.data[side] / zoom.data[side];
    const path = node.ancestors().reverse();
    const zoom = [chosen.zoom, root].find((zoom) =>
      path.includes(zoom) && widthIn(zoom) >= VISIBLE_WIDTH);
    return { side, zoom: zoom ?? path.find((zoom) => widthIn(zoom) >= LABELLED_WIDTH) ?? node };
  }

  function findMatches() {
    matches = searchFrames(root, search.value);
    lit = new Set(matches);
    part(".found").textContent = matches.length ? `Matches: ${costText(totalOf(matches))}`
      : search.value.trim() ? "No match" : "";
    part(".steps").hidden = !matches.length;
  }

  function setPosition(index) {
    position = matches.length && (index + matches.length) % matches.length;
    part(".position").textContent = `${position + 1} of ${matches.length}`;
  }

  function goToMatch(index) {
    setPosition(index);
    current = matches[position];
    show(current ? placeOf(current) : shown);
    if (current) scrollTo(current);
  }

  chart.onHover(point).setDetailsHandler((text) => text ?? point(current));
  // The chart's own click handler also runs when this script zooms.
  container.addEventListener("click", ({ target }) => {
    const frame = target.closest("g.frame");
    if (!frame) return;
    current = d3.select(frame).datum();
    chosen = shown = { side: shown.side, zoom: current };
    afterDrawing();
  });
  search.addEventListener("input", () => {
    findMatches();
    goToMatch(0);
  });
  search.addEventListener("keydown", ({ key, shiftKey, isComposing }) => {
    if (key === "Enter" && !isComposing) goToMatch(position + (shiftKey ? -1 : 1));
  });
  part(".previous").addEventListener("click", () => goToMatch(position - 1));
  part(".next").addEventListener("click", () => goToMatch(position + 1));
  widths.addEventListener("change", () => choose(widths.value, root));
  part(".reset").addEventListener("click", () => choose(shown.side, root));

  const causeFrames = causes.map((cause) =>
    framesWhere(root, ({ source }) => isCause(cause, source)));
  view.querySelectorAll(".causes tbody tr").forEach((row, index) => {
    const [button, [node]] = [row.querySelector(".show"), causeFrames[index]];
    // A function too short to be sampled has no frame.
    button.hidden = !node;
    if (!node) return;
    const total = signed(totalOf(causeFrames[index]).change);
    if (total !== signed(causes[index][2])) {
      row.querySelector(".in-graph").textContent = `${total} in the graph`;
      part(".two-figures").hidden = false;
    }
    button.addEventListener("click", () => {
      choose(node.data.change < 0 ? "base" : "head", node, node);
      scrollTo(node);
      container.scrollIntoView({ block: "nearest" });
    });
  });

  if (saved) {
    search.value = saved.query;
    findMatches();
    setPosition(saved.position);
    // The file may have been written again since, with other frames.
    const zoom = chart.findById(saved.zoom);
    choose(saved.side, zoom?.data[saved.side] ? zoom : root, chart.findById(saved.current));
  }
  const first = current ?? causeFrames[0]?.[0];
  if (first) scrollTo(first);
  point(current);

  return () => {
    if (chart.width() === container.clientWidth) return;
    chart.width(container.clientWidth);
    show(shown);
  };
}
