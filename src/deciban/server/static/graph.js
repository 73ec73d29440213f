// A card for each variable, drawn as a graph or flowing as a list.

import { fill, make, percent, setShare } from "./parts.js";

// In pixels. The style sheet takes the cards' sizes from here.
const SIZE = { width: 164, title: 26, state: 20, foot: 6 };
const [PITCH, MARGIN, ARROW] = [182, 16, 7];
const [TIGHT_GAP, ROOMY_GAP, FEW_LAYERS] = [40, 68, 8];

const heightOf = (variable) => SIZE.title + SIZE.state * variable.states.length + SIZE.foot;

/** A card is one stop for Tab, and the up and down arrows move within it. */
export function makeCard(variable, { observe, choose }) {
  const { name } = variable;
  const title = make("button.title", { title: `Ask about ${name}`, onclick: () => choose(name) }, name);
  const states = variable.states.map((state) =>
    make(
      "button.state",
      { tabindex: -1, onclick: () => observe(name, state) },
      make("span.name", { title: state }, state),
      " ",
      make("span.figure"),
    ),
  );
  const buttons = [title, ...states];
  const onkeydown = (event) => {
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (!step) return;
    event.preventDefault();
    buttons.at((buttons.indexOf(event.target) + step) % buttons.length).focus();
  };
  const parents = variable.parents.length ? `, child of ${variable.parents.join(", ")}` : "";
  const element = make("div.card", { role: "group", "aria-label": name + parents, onkeydown }, buttons);
  for (const button of buttons) button.onfocus = () => buttons.forEach((other) => (other.tabIndex = other === button ? 0 : -1));

  return {
    element,
    focus() {
      states[0].focus({ preventScroll: true });
      element.scrollIntoView({ block: "center", inline: "center" });
    },
    show(chances, finding, isTarget) {
      element.classList.toggle("observed", finding !== undefined);
      element.classList.toggle("target", isTarget);
      title.setAttribute("aria-pressed", isTarget);
      variable.states.forEach((state, at) => {
        states[at].setAttribute("aria-pressed", state === finding);
        states[at].lastChild.textContent = percent(chances[state]);
        setShare(states[at], chances[state]);
      });
    },
  };
}

/** Put the cards where the server's arrangement says, over their arcs. Returns the canvas and its size. */
export function makeCanvas(variables, cards, arrangement) {
  const canvas = make("div.canvas");
  for (const [name, pixels] of Object.entries(SIZE)) canvas.style.setProperty(`--${name}`, `${pixels}px`);
  if (!arrangement) return { canvas: fill(canvas, cards.map((card) => card.element)) };

  const { layers, across, arcs } = arrangement;
  const heights = [];
  variables.forEach((variable, at) => (heights[layers[at]] = Math.max(heights[layers[at]] ?? 0, heightOf(variable))));
  const gap = heights.length > FEW_LAYERS ? TIGHT_GAP : ROOMY_GAP;
  const tops = [MARGIN];
  for (const height of heights) tops.push(tops.at(-1) + (height ?? 0) + gap);
  const pixels = (place) => MARGIN + place * PITCH;
  const width = pixels(Math.max(...across.map((place) => place + 0.5), ...arcs.flatMap((arc) => arc[2]))) + MARGIN;
  const height = tops.at(-1) - gap + MARGIN;
  canvas.style.setProperty("--canvas-width", `${width}px`);
  canvas.style.setProperty("--canvas-height", `${height}px`);

  const [leaving, entering] = [ports(arcs, across, 0), ports(arcs, across, 1)];
  const paths = arcs.map(([parent, child, bends], at) => {
    let x = pixels(across[parent]) + leaving[at];
    let line = `M${x},${tops[layers[parent]] + heightOf(variables[parent])}`;
    [...bends.map(pixels), pixels(across[child]) + entering[at]].forEach((next, step) => {
      const bottom = tops[layers[parent] + step + 1];
      const [top, end] = [bottom - gap, step === bends.length ? bottom - ARROW : bottom];
      const middle = (top + end) / 2;
      line += `V${top}C${x},${middle + 4} ${next},${middle - 6} ${next},${end}`;
      x = next;
    });
    const tip = tops[layers[child]];
    return make("g", {}, make("path", { d: line }), make("path.head", { d: `M${x},${tip}l-4,${-ARROW}h8z` }));
  });

  cards.forEach(({ element }, box) => {
    element.style.setProperty("--left", `${pixels(across[box]) - SIZE.width / 2}px`);
    element.style.setProperty("--top", `${tops[layers[box]]}px`);
    const light = (on) => () => arcs.forEach((arc, at) => paths[at].classList.toggle("lit", on && arc.slice(0, 2).includes(box)));
    for (const event of ["pointerenter", "focusin"]) element.addEventListener(event, light(true));
    for (const event of ["pointerleave", "focusout"]) element.addEventListener(event, light(false));
  });
  const reading = cards.map((_, box) => box).sort((a, b) => layers[a] - layers[b] || across[a] - across[b]);
  fill(canvas, make("svg", { width, height, "aria-hidden": "true" }, paths), reading.map((box) => cards[box].element));
  return { canvas, width, height };
}

/** How far from its card's middle each arc leaves (`end` 0) or enters (1), so that none cross there. */
function ports(arcs, across, end) {
  const towards = (at) => arcs[at][2].at(-end) ?? across[arcs[at][1 - end]];
  const offsets = [];
  for (const group of Map.groupBy(arcs.keys(), (at) => arcs[at][end]).values()) {
    const step = Math.min(22, (SIZE.width - 24) / group.length);
    group.sort((a, b) => towards(a) - towards(b));
    group.forEach((at, place) => (offsets[at] = (place - (group.length - 1) / 2) * step));
  }
  return offsets;
}
