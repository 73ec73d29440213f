// What both pages are built from. Strings only ever become text nodes or attribute values.

const STEPS_SHOWN = 8;

/** `make("p.note", {title: "…", onclick() {}}, "text", child)`. Absent children are skipped. */
export function make(selector, attributes = {}, ...children) {
  const [tag, ...classes] = selector.split(".");
  const isDrawn = ["svg", "g", "path"].includes(tag);
  const element = isDrawn ? document.createElementNS("http://www.w3.org/2000/svg", tag) : document.createElement(tag);
  if (classes.length) element.classList.add(...classes);
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element[name] = value;
    else if (value !== undefined) element.setAttribute(name, value);
  }
  return fill(element, ...children);
}

export function fill(element, ...children) {
  const content = new DocumentFragment();
  for (const child of children.flat(2)) if (child) content.append(child);
  element.replaceChildren(content);
  return element;
}

/** A probability that never rounds to a certainty that it is not. */
export function percent(probability) {
  const share = probability * 100;
  if (share === 0 || share === 100) return `${share}%`;
  if (share < 0.1) return "<0.1%";
  return share > 99.9 ? ">99.9%" : `${share.toFixed(1)}%`;
}

export function decibans(weight) {
  const size = Math.abs(weight) === Infinity ? "∞" : Math.abs(weight).toFixed(1);
  return `${size === "0.0" ? "" : weight < 0 ? "−" : "+"}${size} db`;
}

export const plural = (count, noun, nouns = `${noun}s`) =>
  `${count.toLocaleString("en")} ${count === 1 ? noun : nouns}`;

export const side = (weight) => (weight < 0 ? "against" : "for");

export const setShare = (element, share) => element.style.setProperty("--share", share);

/** A name, a bar from 0 to 1, and a figure. `tag` may make it a button. */
export function barRow(name, share, figure, tag = "li", attributes = {}) {
  const row = make(
    `${tag}.row`,
    attributes,
    make("span.name", { title: name }, name),
    make("span.track", {}, make("span.bar")),
    make("span.figure", {}, figure),
  );
  setShare(row, share);
  return row;
}

export const heading = (title, ...extras) => make("div.heading", {}, make("h2", {}, title), ...extras);

/** An explanation's steps as bars to either side. The weakest are summed, so the list always adds up. */
export function weights(belief) {
  const [prior, ...steps] = belief.steps.map((step) => ({ name: step.name, weight: Number(step.decibans) }));
  steps.sort((a, b) => Math.abs(b.weight) - Math.abs(a.weight) || 0);
  if (steps.length > STEPS_SHOWN + 1) {
    const rest = steps.splice(STEPS_SHOWN);
    const weight = rest.reduce((sum, step) => sum + step.weight, 0);
    steps.push({ name: `${rest.length.toLocaleString("en")} others`, weight, quiet: true });
  }
  steps.push({ ...prior, quiet: true });
  const scale = Math.max(3, ...steps.map((step) => Math.abs(step.weight)).filter(Number.isFinite));
  const rows = steps.map(({ name, weight, quiet }) =>
    barRow(name, Math.min(1, Math.abs(weight) / scale), decibans(weight), `li.${side(weight)}${quiet ? ".quiet" : ""}`),
  );
  const total = Number(belief.decibans);
  return make(
    "div.weights",
    {},
    make(
      "p.sides",
      {},
      make("span.against", {}, `for ${belief.against}`),
      make("span.for", {}, `for ${belief.hypothesis}`),
    ),
    make("ul", {}, rows),
    make("p.total", {}, make("span", {}, odds(total)), make("span.figure", {}, decibans(total))),
  );
}

function odds(weight) {
  if (Math.abs(weight) === Infinity) return "Certain";
  const ratio = 10 ** (Math.abs(weight) / 10);
  const figure = Math.min(ratio, 1e6).toLocaleString("en", { maximumSignificantDigits: 2 });
  return `Odds ${ratio > 1e6 ? "beyond" : "of"} ${weight < 0 ? `1 to ${figure}` : `${figure} to 1`}`;
}
