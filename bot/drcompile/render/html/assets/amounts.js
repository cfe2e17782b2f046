// Formats numbers of instructions as `numbers.count` does, so that one figure has one spelling.
"use strict";

function amount(n) {
  const text = d3.format(Math.abs(n) < 1000 ? "d" : ".4s")(n);
  return text.replace("−", "-").replace(/[a-zA-Z]$/, " $&");
}

const signed = (n) => (n > 0 ? "+" : "") + amount(n);
