// A network's posteriors under the findings clicked, with one variable's reasons and best next tests.

import { ask, oneAtATime } from "./api.js";
import { makeCanvas, makeCard } from "./graph.js";
import { barRow, fill, heading, make, percent, plural, weights } from "./parts.js";

const TESTS_SHOWN = 6;
const STATES_SHOWN = 6;
const [LEAST_ZOOM, MOST_ZOOM, ZOOM_STEP] = [0.2, 2, 1.2];
const [LEGIBLE_ZOOM, ROOMY_ZOOM] = [0.65, 1.35];

export function showNetwork(main, model, kept) {
  const { variables, arrangement } = model;
  const byName = new Map(variables.map((variable) => [variable.name, variable]));
  let findings = new Map([...kept.findings].filter(([name, state]) => byName.get(name)?.states.includes(state)));
  let possible = new Map(); // the last findings that the server could answer
  if (!byName.has(kept.target)) kept.target = (variables.find(({ parents }) => !parents.length) ?? variables[0]).name;

  const problem = make("p.problem", { role: "alert" });
  const [answer, tests, chips, reasons] = [make("div"), make("div.tests"), make("div.chips"), make("div")];
  const ticker = make("p.ticker", { "aria-live": "polite" });

  const update = oneAtATime(async () => {
    const [asked, target] = [findings, kept.target];
    const given = Object.fromEntries(asked);
    try {
      const { marginals } = await ask("query", { given });
      kept.findings = possible = asked;
      for (const [name, card] of cards) card.show(marginals[name], asked.get(name), name === target);
      showTarget(target, marginals[target]);
      showFindings(asked);
      const [ranking, belief] = await Promise.all([ask("next", { target, given }), ask("explain", { target, given })]);
      showTests(ranking, asked.has(target));
      fill(reasons, asked.size > 0 && belief.hypothesis !== belief.against && weights(belief));
    } catch (error) {
      problem.textContent = error.message;
      if (findings === asked) findings = possible;
    }
  }, main);

  function change(next, target = kept.target) {
    [findings, kept.target, targets.value, problem.textContent] = [next, target, target, ""];
    update();
  }

  function observe(name, state) {
    const next = new Map(findings);
    next.get(name) === state ? next.delete(name) : next.set(name, state);
    change(next);
  }

  const choose = (name) => change(findings, name);
  const cards = new Map(variables.map((variable) => [variable.name, makeCard(variable, { observe, choose })]));

  function showTarget(target, chances) {
    const { states } = byName.get(target);
    const ranked = states.toSorted((a, b) => chances[b] - chances[a]);
    const rows = (states.length > STATES_SHOWN ? ranked.slice(0, STATES_SHOWN) : states).map((state) =>
      barRow(state, chances[state], percent(chances[state]), state === ranked[0] ? "li.for" : "li"),
    );
    fill(answer, make("ul.chances", { "aria-label": "Probabilities" }, rows));
    fill(ticker, `${target}: `, make("strong", {}, ranked[0]), ` ${percent(chances[ranked[0]])}`);
  }

  function showFindings(asked) {
    const chip = ([name, state]) => {
      const onclick = () => {
        observe(name, state);
        cards.get(name).focus();
      };
      return make("button.chip", { onclick, "aria-label": `Remove ${name} = ${state}` }, `${name} = ${state} ×`);
    };
    const hint = "Click a state to observe it, and a name to ask about it. By keyboard: Tab, ↑ ↓ and Enter.";
    fill(chips, asked.size ? [...asked].map(chip) : make("p.hint", {}, hint));
    clear.hidden = !asked.size;
  }

  function showTests({ tests: ranked, entropy, target }, isObserved) {
    const rows = ranked
      .filter((test) => test.information > 0)
      .slice(0, TESTS_SHOWN)
      .map(({ variable, information }) => {
        const attributes = { onclick: () => cards.get(variable).focus() };
        return make("li", {}, barRow(variable, information / entropy, bits(information), "button.for", attributes));
      });
    const none = isObserved ? `${target} is observed.` : `No single test tells more about ${target}.`;
    const scale = `What each is expected to tell, of the ${bits(entropy)} still unknown.`;
    fill(tests, rows.length > 0 && make("ol", {}, rows), make("p.hint", {}, rows.length ? scale : none));
  }

  const options = () => variables.map(({ name }) => make("option", { value: name }, name));
  const targets = make("select", { id: "target", onchange: () => choose(targets.value) }, options());
  targets.value = kept.target;
  const clearAll = () => {
    change(new Map());
    targets.focus();
  };
  const clear = make("button.plain", { onclick: clearAll, hidden: "" }, "Clear");
  const aside = make(
    "aside",
    {},
    make("section.panel", {}, heading(make("label", { for: "target" }, "Asking about")), targets, answer),
    make("section.panel", {}, heading("Best next tests"), tests),
    make("section.panel", {}, heading("Findings", clear), chips, reasons),
  );
  const board = makeBoard(model, cards, kept, problem);
  fill(main, aside, board.element, ticker);
  board.fit();
  update();
  const arcs = variables.reduce((sum, { parents }) => sum + parents.length, 0);
  return `Network · ${plural(variables.length, "variable")} · ${plural(arcs, "arc")}${arrangement ? "" : " · too large to draw"}`;
}

const bits = (amount) => `${amount && amount < 0.001 ? "<0.001" : amount.toFixed(3)} bits`;

/** The cards, with tools to find one, to zoom, and to switch between the graph and the list. */
function makeBoard({ variables, arrangement }, cards, kept, problem) {
  const { canvas, width, height } = makeCanvas(variables, [...cards.values()], arrangement);
  const view = make("div.view", {}, canvas);
  let zoom = 1;

  function setZoom(wanted) {
    const middle = [(view.scrollLeft + view.clientWidth / 2) / zoom, (view.scrollTop + view.clientHeight / 2) / zoom];
    zoom = Math.min(MOST_ZOOM, Math.max(LEAST_ZOOM, wanted));
    canvas.style.setProperty("--zoom", zoom);
    view.scrollTo(middle[0] * zoom - view.clientWidth / 2, middle[1] * zoom - view.clientHeight / 2);
  }
  const fitting = () => [(view.clientWidth - 2) / width, (view.clientHeight - 2) / height];

  /** All of the graph if that leaves it legible; or else all of its width. */
  function fit() {
    const narrow = matchMedia("(max-width: 860px)").matches;
    const asList = !arrangement || (kept.asList ?? (narrow && view.clientWidth / width < LEGIBLE_ZOOM));
    element.classList.toggle("list", asList);
    element.classList.toggle("graph", !asList);
    modes.forEach((button, at) => button.setAttribute("aria-pressed", asList === (at === 1)));
    if (asList) return;
    const [across, down] = fitting();
    const whole = Math.min(across, narrow ? Infinity : down, ROOMY_ZOOM);
    setZoom(whole >= LEGIBLE_ZOOM ? whole : Math.max(LEGIBLE_ZOOM, Math.min(1, (view.offsetWidth - 18) / width)));
    const [card, frame] = [cards.get(kept.target).element, view].map((part) => part.getBoundingClientRect());
    view.scrollBy(card.x - frame.x + (card.width - frame.width) / 2, card.y - frame.y + (card.height - frame.height) / 2);
  }

  const modes = ["Graph", "List"].map((name, at) => {
    const onclick = () => {
      kept.asList = at === 1;
      fit();
    };
    return make("button.plain", { onclick }, name);
  });
  const zooms = [
    make("button.plain", { "aria-label": "Zoom out", onclick: () => setZoom(zoom / ZOOM_STEP) }, "−"),
    make("button.plain", { onclick: () => setZoom(Math.min(...fitting(), ROOMY_ZOOM)) }, "Fit"),
    make("button.plain", { "aria-label": "Zoom in", onclick: () => setZoom(zoom * ZOOM_STEP) }, "+"),
  ];
  const tools = make(
    "div.tools",
    {},
    makeSearch(cards),
    make("div.switch.zooms", {}, zooms),
    arrangement && make("div.switch", {}, modes),
  );
  const element = make("section.panel.board.list", { "aria-label": "Variables" }, tools, view, problem);
  dragToScroll(view);
  return { element, fit };
}

/** Typing sets apart the variables that match, and Enter goes to the first. */
function makeSearch(cards) {
  const search = make("input", { id: "find", type: "search", placeholder: "Find a variable", "aria-label": "Find a variable" });
  const matches = (name) => name.toLowerCase().includes(search.value.trim().toLowerCase());
  const first = () => {
    const names = [...cards.keys()].filter(matches);
    return cards.get(names.find((name) => name.length === search.value.trim().length) ?? names[0]);
  };
  search.oninput = () => {
    for (const [name, card] of cards) card.element.classList.toggle("unmatched", !matches(name));
    if (search.value) first()?.element.scrollIntoView({ block: "nearest", inline: "nearest" });
  };
  search.onkeydown = (event) => {
    const card = event.key === "Enter" && first();
    if (!card) return;
    event.preventDefault();
    search.value = "";
    search.oninput();
    card.focus();
  };
  return search;
}

function dragToScroll(view) {
  view.onpointerdown = (event) => {
    const onCanvas = event.target !== view && !event.target.closest(".card");
    if (event.pointerType === "mouse" && onCanvas) view.setPointerCapture(event.pointerId);
  };
  view.onpointermove = (event) => {
    if (view.hasPointerCapture(event.pointerId)) view.scrollBy(-event.movementX, -event.movementY);
  };
}
