
// Zooming, and selecting a record. Untrusted text is never inserted as HTML.

const [FEWEST_RECORDS, ROWS_AT_FIRST, REACH] = [5, 20, 10];
const container = document.getElementById("plot");
const MARKED = d3.sort(new Set([...DATA.steps, ...EVENTS.map((event) => event.first)]));
const SINCE = Math.max(DATA.anchor ?? FIRST, FIRST);
const clamp = (number, low, high) => Math.max(low, Math.min(number, high));
const percent = (hundredths) => d3.format("+.2f")(hundredths / 100) + "%";
let [view, chosen, plot, pressed] = [[FIRST, LAST], LAST, null, null];

function show(from, to) {
  const narrowest = Math.min(FEWEST_RECORDS - 1, LAST - FIRST);
  const span = clamp(Math.round(to - from), narrowest, LAST - FIRST);
  const start = clamp(Math.round((from + to - span) / 2), FIRST, LAST - span);
  view = [start, start + span];
  plot = drawPlot(container, view);
  plot.point(chosen);
  const [shown, all] = [span + 1, LAST + 1 - FIRST].map((count) => count.toLocaleString("en"));
  d3.select("#shown").text(`${shown} of ${all} records`);
  listSteps(ROWS_AT_FIRST);
  listEvents(ROWS_AT_FIRST);
}

function link(parent, path) {
  return DATA.url ? parent.append("a").attr("href", `${DATA.url}/${path}`) : parent;
}

function updateSection(section, inRange, most, list) {
  section.property("hidden", false).select("table").property("hidden", !inRange);
  section.select(".none").property("hidden", inRange > 0);
  section.select(".more").property("hidden", inRange <= most)
    .text(`Show all ${inRange.toLocaleString("en")}`).on("click", () => list(Infinity));
}

function listSteps(most) {
  let inRange = 0;
  for (const row of document.querySelectorAll("#steps tbody tr")) {
    row.hidden = +row.dataset.at < view[0] || +row.dataset.at > view[1] || ++inRange > most;
  }
  updateSection(d3.select("#steps"), inRange, most, listSteps);
}

function listEvents(most) {
  const [events, body] = [eventsIn(view), d3.select("#events tbody").html("")];
  for (const { first, last, description } of events.slice(0, most)) {
    const [[commit, day], row] = [RECORDS[first], body.append("tr")];
    row.append("td").attr("class", "day").append("a").attr("href", `#${commit}`).text(day);
    link(row.append("td").attr("class", "day"), `commit/${commit}`)
      .append("code").text(commit.slice(0, 7));
    row.append("td").attr("class", "whole")
      .text(last > first ? `${description} (${last + 1 - first} records)` : description);
  }
  updateSection(d3.select("#events"), events.length, most, listEvents);
}

function describe(index) {
  const [commit, day, subject, pull, commits] = RECORDS[index];
  const panel = d3.select("#record").html("");
  const title = panel.append("div");
  title.append("span").text(`${day} `);
  link(title, `commit/${commit}`).append("code").text(commit.slice(0, 7));
  const linked = pull && DATA.url;
  title.append("span").text(` ${linked ? subject.replace(` (#${pull})`, "") : subject} `);
  if (linked) link(title, `pull/${pull}`).text(`#${pull}`);

  const step = document.querySelector(`#steps tr[data-at="${index}"]`);
  if (measured(index)) {
    const figures = panel.append("div");
    const [change, margin, count] = ["change", "margin", "count"].map((name) => field(name, index));
    const moved = `${percent(change)} ± ${(margin / 100).toFixed(2)}`;
    const over = commits > 1 ? ` over ${commits} commits` : "";
    const amount = d3.format(".4s")(count * DATA.unit).replace(/[a-zA-Z]$/, " $&");
    const correction = percent(field("level", index) - chainedLevel(index));
    figures.append("b").text(percent(field("level", index)));
    figures.append("span").text([
      DATA.anchor == null ? " from the first record." : " from the anchor.",
      step ? `A step of ${moved}.`
        : change || margin ? `No significant step: ${moved}${over}.` : "",
      count ? `${amount} instructions.` : "",
      CHECKED.has(index) ? `Re-measuring against the anchor moved the level by ${correction}.` : "",
    ].join(" "));
  }
  for (const event of eventsIn([index, index])) {
    panel.append("div").attr("class", "mark").text(event.description);
  }
  if (step) {
    const cause = step.querySelector(".cause code");
    if (cause) panel.append("div").text("Main cause: ").append(() => cause.cloneNode(true));
    // The title already names a step's only commit.
    const lines = step.querySelector(".landed").children;
    const more = lines.length > 1 ? lines : step.querySelectorAll(".changed");
    for (const part of more) panel.append(() => part.cloneNode(true));
  }
  plot.point(index);
}

function choose(index) {
  if (index == null) return;
  chosen = clamp(index, FIRST, LAST);
  const half = (view[1] - view[0]) / 2;
  if (chosen < view[0] || chosen > view[1]) show(chosen - half, chosen + half);
  describe(chosen);
}

function zoom(factor) {
  const [from, to] = view;
  const centre = from <= chosen && chosen <= to ? chosen : (from + to) / 2;
  const half = Math.min((to - from) * factor, LAST - FIRST) / 2;
  show(centre - half, centre + half);
}

function pan(direction) {
  const by = direction * Math.ceil((view[1] - view[0]) / 2);
  show(view[0] + by, view[1] + by);
}

// Many records may share a pixel, so prefer a step or an event near the pointer.
function recordAt([pointerX, pointerY]) {
  const under = clamp(Math.round(plot.x.invert(pointerX)), ...view);
  const near = (index) =>
    view[0] <= index && index <= view[1] && Math.abs(plot.x(index) - pointerX) < REACH;
  const distance = (index) => Math.hypot(
    plot.x(index) - pointerX, measured(index) ? plot.y(field("level", index)) - pointerY : REACH);
  const crowded = plot.x(1) - plot.x(0) < REACH / 2;
  return (crowded ? d3.least(MARKED.filter(near), distance) : null) ?? under;
}

function followHash() {
  const wanted = location.hash.slice(1, 13);
  const index = wanted.length < 7 ? -1 : RECORDS.findIndex(([commit]) => commit.startsWith(wanted));
  if (index < 0) return;
  const centre = clamp(index, FIRST, LAST);
  if (view[1] - view[0] > 100) show(centre - 50, centre + 50);
  choose(centre);
  container.focus();
}

const pointer = (event) => d3.pointer(event, container);
const isDrag = (event) => pressed != null && Math.abs(pointer(event)[0] - pressed) > REACH;
function release() {
  pressed = null;
  plot.sweep(null);
}
d3.select(container)
  .on("pointerdown", (event) => {
    if (event.button) return;
    pressed = pointer(event)[0];
    container.setPointerCapture(event.pointerId);
  })
  .on("pointermove", (event) => {
    if (isDrag(event)) plot.sweep(pressed, clamp(pointer(event)[0], ...plot.x.range()));
    else if (event.pointerType === "mouse") describe(recordAt(pointer(event)));
  })
  .on("pointerup", (event) => {
    if (pressed == null) return;
    if (isDrag(event)) {
      show(...d3.sort([pressed, pointer(event)[0]])
        .map((index) => clamp(plot.x.invert(index), ...view)));
    } else {
      choose(recordAt(pointer(event)));
      history.replaceState(null, "", `#${RECORDS[chosen][0]}`);
    }
    release();
  })
  .on("pointercancel", release)
  .on("pointerleave", () => describe(chosen))
  .on("keydown", (event) => {
    // A selection that is out of view must not pull the view back.
    const here = clamp(chosen, view[0] - 1, view[1] + 1);
    const act = {
      ArrowLeft: () => choose(event.shiftKey ? MARKED.findLast((index) => index < here) : here - 1),
      ArrowRight: () => choose(event.shiftKey ? MARKED.find((index) => index > here) : here + 1),
      Home: () => choose(FIRST),
      End: () => choose(LAST),
      "+": () => zoom(1 / 3),
      "=": () => zoom(1 / 3),
      "-": () => zoom(3),
      0: () => show(FIRST, LAST),
    }[event.key];
    if (!act || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    act();
  });

d3.select("#in").on("click", () => zoom(1 / 3));
d3.select("#out").on("click", () => zoom(3));
d3.select("#earlier").on("click", () => pan(-1));
d3.select("#later").on("click", () => pan(1));
d3.select("#all").on("click", () => show(FIRST, LAST));
d3.select("#since").on("click", () => show(SINCE, LAST)).property("hidden", SINCE === FIRST);
// A link to the record that is already in the URL raises no hashchange event.
d3.selectAll("section").on("click", ({ target }) => {
  if (target.hash && target.href === location.href) followHash();
});
window.addEventListener("hashchange", followHash);
window.addEventListener("resize", () => {
  if (container.clientWidth !== container.firstChild.clientWidth) show(...view);
});
show(FIRST, LAST);
describe(chosen);
followHash();
