// Plots each sample of a row, by side.
"use strict";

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
