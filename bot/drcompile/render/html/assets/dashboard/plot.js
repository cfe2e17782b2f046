
// Zooming, and choosing a record. Users' words reach the document only as text.

const [FEWEST_RECORDS, ROWS_AT_FIRST, REACH] = [5, 20, 10];
const holder = document.getElementById("plot");
const MARKED = d3.sort(new Set([...DATA.steps, ...EVENTS.map((event) => event.first)]));
const SINCE = Math.max(DATA.anchor ?? FIRST, FIRST);
const clamp = (number, low, high) => Math.max(low, Math.min(number, high));
const percent = (hundredths) => d3.format("+.2f")(hundredths / 100) + "%";
let [view, chosen, plot, pressed] = [[FIRST, LAST], LAST, null, null];

function show(from, to) {
  const span = clamp(Math.round(to - from), Math.min(FEWEST_RECORDS - 1, LAST - FIRST), LAST - FIRST);
  const start = clamp(Math.round((from + to - span) / 2), FIRST, LAST - span);
  view = [start, start + span];
  plot = drawPlot(holder, view);
  plot.point(chosen);
  const [shown, all] = [span + 1, LAST + 1 - FIRST].map((count) => count.toLocaleString("en"));
  d3.select("#shown").text(`${shown} of ${all} records`);
  listSteps(ROWS_AT_FIRST);
  listEvents(ROWS_AT_FIRST);
}

function link(parent, address) {
  return DATA.url ? parent.append("a").attr("href", `${DATA.url}/${address}`) : parent;
}

function offerRest(section, inRange, most, list) {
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
  offerRest(d3.select("#steps"), inRange, most, listSteps);
}

function listEvents(most) {
  const [events, body] = [eventsIn(view), d3.select("#events tbody").html("")];
  for (const { first, last, words } of events.slice(0, most)) {
    const [[commit, day], row] = [RECORDS[first], body.append("tr")];
    row.append("td").attr("class", "day").append("a").attr("href", `#${commit}`).text(day);
    link(row.append("td").attr("class", "day"), `commit/${commit}`)
      .append("code").text(commit.slice(0, 7));
    row.append("td").attr("class", "whole")
      .text(last > first ? `${words} (${last + 1 - first} records)` : words);
  }
  offerRest(d3.select("#events"), events.length, most, listEvents);
}

function describe(at) {
  const [commit, day, subject, pull, commits] = RECORDS[at];
  const panel = d3.select("#record").html("");
  const title = panel.append("div");
  title.append("span").text(`${day} `);
  link(title, `commit/${commit}`).append("code").text(commit.slice(0, 7));
  const linked = pull && DATA.url;
  title.append("span").text(` ${linked ? subject.replace(` (#${pull})`, "") : subject} `);
  if (linked) link(title, `pull/${pull}`).text(`#${pull}`);

  const step = document.querySelector(`#steps tr[data-at="${at}"]`);
  if (measured(at)) {
    const figures = panel.append("div");
    const [change, margin, count] = ["change", "margin", "count"].map((name) => field(name, at));
    const moved = `${percent(change)} ± ${(margin / 100).toFixed(2)}`;
    const over = commits > 1 ? ` over ${commits} commits` : "";
    const amount = d3.format(".4s")(count * DATA.unit).replace(/[a-zA-Z]$/, " $&");
    const correction = percent(field("level", at) - chainedLevel(at));
    figures.append("b").text(percent(field("level", at)));
    figures.append("span").text([
      DATA.anchor == null ? " from the first record." : " from the anchor.",
      step ? `A step of ${moved}.` : change || margin ? `No significant step: ${moved}${over}.` : "",
      count ? `${amount} instructions.` : "",
      CHECKED.has(at) ? `Re-measuring against the anchor moved the level by ${correction}.` : "",
    ].join(" "));
  }
  for (const event of eventsIn([at, at])) {
    panel.append("div").attr("class", "mark").text(event.words);
  }
  if (step) {
    const cause = step.querySelector(".cause code");
    if (cause) panel.append("div").text("Main cause: ").append(() => cause.cloneNode(true));
    // The title already names a step's only commit.
    const lines = step.querySelector(".landed").children;
    const more = lines.length > 1 ? lines : step.querySelectorAll(".changed");
    for (const part of more) panel.append(() => part.cloneNode(true));
  }
  plot.point(at);
}

function choose(at) {
  if (at == null) return;
  chosen = clamp(at, FIRST, LAST);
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

// Many records may share a pixel, so a step or a mark within reach is taken to be the one meant.
function recordAt([across, down]) {
  const under = clamp(Math.round(plot.x.invert(across)), ...view);
  const near = (at) => view[0] <= at && at <= view[1] && Math.abs(plot.x(at) - across) < REACH;
  const distance = (at) =>
    Math.hypot(plot.x(at) - across, measured(at) ? plot.y(field("level", at)) - down : REACH);
  const crowded = plot.x(1) - plot.x(0) < REACH / 2;
  return (crowded ? d3.least(MARKED.filter(near), distance) : null) ?? under;
}

function followAddress() {
  const wanted = location.hash.slice(1, 13);
  const at = wanted.length < 7 ? -1 : RECORDS.findIndex(([commit]) => commit.startsWith(wanted));
  if (at < 0) return;
  const centre = clamp(at, FIRST, LAST);
  if (view[1] - view[0] > 100) show(centre - 50, centre + 50);
  choose(centre);
  holder.focus();
}

const place = (event) => d3.pointer(event, holder);
const isDrag = (event) => pressed != null && Math.abs(place(event)[0] - pressed) > REACH;
function release() {
  pressed = null;
  plot.sweep(null);
}
d3.select(holder)
  .on("pointerdown", (event) => {
    if (event.button) return;
    pressed = place(event)[0];
    holder.setPointerCapture(event.pointerId);
  })
  .on("pointermove", (event) => {
    if (isDrag(event)) plot.sweep(pressed, clamp(place(event)[0], ...plot.x.range()));
    else if (event.pointerType === "mouse") describe(recordAt(place(event)));
  })
  .on("pointerup", (event) => {
    if (pressed == null) return;
    if (isDrag(event)) {
      show(...d3.sort([pressed, place(event)[0]]).map((at) => clamp(plot.x.invert(at), ...view)));
    } else {
      choose(recordAt(place(event)));
      history.replaceState(null, "", `#${RECORDS[chosen][0]}`);
    }
    release();
  })
  .on("pointercancel", release)
  .on("pointerleave", () => describe(chosen))
  .on("keydown", (event) => {
    // A choice that has gone out of view must not pull the view back.
    const here = clamp(chosen, view[0] - 1, view[1] + 1);
    const act = {
      ArrowLeft: () => choose(event.shiftKey ? MARKED.findLast((at) => at < here) : here - 1),
      ArrowRight: () => choose(event.shiftKey ? MARKED.find((at) => at > here) : here + 1),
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
// A link to the record that the address already names changes nothing, and so raises no event.
d3.selectAll("section").on("click", ({ target }) => {
  if (target.hash && target.href === location.href) followAddress();
});
window.addEventListener("hashchange", followAddress);
window.addEventListener("resize", () => {
  if (holder.clientWidth !== holder.firstChild.clientWidth) show(...view);
});
show(FIRST, LAST);
describe(chosen);
followAddress();
