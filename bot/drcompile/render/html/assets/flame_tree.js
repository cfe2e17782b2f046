// The frames of one flame graph, and the questions that the page asks of them.
"use strict";

// Builds the tree that the chart draws. The frames of one function share a `source`.
function frameTree({ functions, frames, spans = [] }) {
  const sources = functions.map(([name, file, line, changed], index) =>
    ({ name, file, line, changed, spans: spans[index] ?? [] }));
  const nodes = frames.map(([, index, base, head]) => {
    const source = sources[index];
    return { name: source.name, source, base, head, change: head - base, children: [] };
  });
  frames.forEach(([parent], index) => index && nodes[parent].children.push(nodes[index]));
  return Object.assign(nodes[0], { name: "all" });
}

// Adds up frames. One inside another is already counted in it.
function totalOf(nodes) {
  const [all, total] = [new Set(nodes), { base: 0, head: 0 }];
  for (const node of nodes) {
    let above = node.parent;
    while (above && !all.has(above)) above = above.parent;
    if (above) continue;
    total.base += node.data.base;
    total.head += node.data.head;
  }
  return { ...total, change: total.head - total.base };
}

// Lists the frames that pass a test and have a width on some side, largest change first.
function framesWhere(root, test) {
  return d3.sort(
    root.descendants().filter(({ data }) => (data.base || data.head) && test(data)),
    ({ data }) => -Math.abs(data.change), ({ data }) => -Math.max(data.base, data.head));
}

// Lists the frames that match every word of a query: part of a name or a path, or `path:line`.
function searchFrames(root, query) {
  const tests = query.toLowerCase().split(/\s+/).filter(Boolean).map((word) => {
    const named = ({ name, source }) => `${name} ${source.file}`.toLowerCase().includes(word);
    const [, path, line] = word.match(/^(.+):(\d*)$/) ?? [];
    if (!path) return named;
    const inFile = new Set(root.descendants().map(({ data }) => data.source)
      .filter(({ file }) => file.toLowerCase().includes(path)));
    const found = line ? functionsAt(inFile, +line) : inFile;
    return (frame) => found.has(frame.source) || named(frame);
  });
  return tests.length ? framesWhere(root, (frame) => tests.every((test) => test(frame))) : [];
}

// Finds the functions that are shown with a line, and in each file the innermost that holds it.
function functionsAt(sources, line) {
  const length = ({ spans }) => d3.min(spans, ([first, last]) =>
    first <= line && line <= last ? last - first : undefined);
  const holders = [...sources].filter((source) => length(source) !== undefined);
  return new Set([
    ...[...sources].filter((source) => source.line === line),
    ...d3.rollup(holders, (some) => d3.least(some, length), ({ file }) => file).values(),
  ]);
}
