// A form for one row, with the answer and its reasons as it is typed.

import { ask, oneAtATime } from "./api.js";
import { barRow, decibans, fill, heading, make, percent, plural, side, weights } from "./parts.js";

const CLASSES_SHOWN = 6;
const FAINTEST = 0.1; // decibans

export function showClassifier(main, model, { cells }) {
  model.columns.sort((a, b) => (b.role === "text") - (a.role === "text"));
  const problem = make("p.problem", { role: "alert" });
  const verdict = make("div.verdict", { "aria-live": "polite", "aria-atomic": "true" });
  const [chances, reasons] = [make("div"), make("div")];
  const result = make("section.panel.result", { "aria-label": "Answer" }, problem, verdict, chances, reasons);
  let against; // the class chosen to compare with, in place of the runner-up

  const update = oneAtATime(async () => {
    const typed = fields.map((field) => field.value());
    try {
      const belief = typed.some((value) => value !== null) ? await explain(typed) : null;
      belief ? showAnswer(belief) : showBaseRates();
      fields.forEach((field, at) => field.highlight(belief, typed[at]));
      problem.textContent = "";
    } catch (error) {
      problem.textContent = error.message;
    }
  }, main);
  const fields = model.columns.map((column, at) => makeField(column, `cell-${at}`, cells, update));

  async function explain(typed) {
    const named = Object.fromEntries(model.columns.map((column, at) => [column.name, typed[at]]));
    const row = model.columns[0].role === "counts" ? typed[0].trim().split(/[\s,]+/).map(Number) : named;
    const belief = await ask("explain", { row });
    if ([`${belief.hypothesis}`, `${belief.against}`].includes(against)) against = undefined;
    return against === undefined ? belief : ask("explain", { row, against });
  }

  function showAnswer(belief) {
    // A float rounds to 0 or 1 long before the evidence is conclusive.
    const doubt = typeof belief.decibans === "number" && model.classes.length > 1 ? 1e-9 : 0;
    const ranked = Object.entries(belief.probabilities)
      .sort((a, b) => b[1] - a[1])
      .map(([name, chance]) => [name, Math.min(1 - doubt, Math.max(doubt, chance))]);
    const winner = `${belief.most_probable}`;
    const decision = belief.decision === model.handover ? "Hand over for review" : `Decision: ${belief.decision}`;
    fill(
      verdict,
      heading(model.label ? `Most probable ${model.label}` : "Most probable class"),
      make("p.headline", {}, make("strong", {}, winner), " ", make("span", {}, percent(ranked[0][1]))),
      "decision" in belief && make("p.decision", {}, decision),
      belief.notes.map((note) => make("p.note", {}, note)),
    );
    showChances(ranked, winner);
    const rivals = ranked.map(([name]) => name).filter((name) => name !== `${belief.hypothesis}`);
    fill(rival, rivals.map((name) => make("option", { value: name }, name)));
    rival.value = `${belief.against}`;
    fill(steps, weights(belief));
    reasons.hidden = !rivals.length;
  }

  function showBaseRates() {
    const total = model.classes.reduce((sum, { rows }) => sum + rows, 0);
    fill(verdict, heading("Before any evidence"), make("p.hint", {}, "Each class's share of the training rows."));
    showChances(model.classes.map(({ name, rows }) => [name, rows / total]).sort((a, b) => b[1] - a[1]));
    reasons.hidden = true;
  }

  function showChances(ranked, winner) {
    const rest = ranked.length > CLASSES_SHOWN + 1 ? ranked.slice(CLASSES_SHOWN) : [];
    const others = rest.reduce((sum, [, chance]) => sum + chance, 0);
    const rows = ranked
      .slice(0, ranked.length - rest.length)
      .map(([name, chance]) => barRow(name, chance, percent(chance), name === winner ? "li.for" : "li"));
    if (rest.length) rows.push(barRow(`${rest.length.toLocaleString("en")} others`, others, percent(others), "li.quiet"));
    fill(chances, make("ul.chances", { "aria-label": "Probabilities" }, rows));
  }

  const onchange = () => {
    against = rival.value;
    update();
  };
  const [rival, steps] = [make("select", { id: "against", onchange }), make("div")];
  fill(
    reasons,
    heading("Why", make("label.inline", {}, "compared with", rival)),
    steps,
    make("p.hint", {}, "In decibans: +3 db doubles the odds, and +10 db multiplies them by ten."),
  );

  const clear = () => {
    against = undefined;
    for (const field of fields) field.set("");
    fields[0].input.focus();
  };
  const isText = fields.length === 1 && model.columns[0].role === "text";
  const form = make(
    "form.panel.question",
    { onsubmit: (event) => event.preventDefault() },
    heading(isText ? "Type a text" : "Fill in a row", make("button.plain", { type: "button", onclick: clear }, "Clear")),
    make("div.fields", {}, fields.map((field) => field.element)),
    !isText && make("p.hint", {}, "An empty cell counts as missing, which can itself be evidence."),
  );
  fill(main, form, result, clues(model, fields));
  fields[0].input.focus();
  update();
  const rows = Math.round(model.classes.reduce((sum, { rows }) => sum + rows, 0));
  return `Classifier · ${plural(model.classes.length, "class", "classes")} · learnt from ${plural(rows, "row")}`;
}

function makeInput(column, id) {
  if (column.role === "text") return make("textarea", { id, spellcheck: "false", dir: "auto" });
  if (column.role === "number") return make("input", { id, type: "number", step: "any" });
  if (column.role === "date") return make("input", { id, type: column.timed ? "datetime-local" : "date" });
  if (column.role === "boolean") {
    return make("select", { id }, ["", "yes", "no"].map((value) => make("option", { value }, value)));
  }
  if (column.role === "counts") return make("input", { id, placeholder: "0, 2, 1, …" });
  return make("input", { id, list: `${id}-values`, autocomplete: "off" });
}

/** One column's input. A text is typed over a copy of itself, which carries the highlights. */
function makeField(column, id, cells, update) {
  const input = makeInput(column, id);
  const copy = column.role === "text" && make("div.copy", { "aria-hidden": "true", dir: "auto" });
  const badge = make("span.badge");
  input.value = cells.get(column.name) ?? "";
  input.oninput = () => {
    cells.set(column.name, input.value);
    if (copy) keepUnchangedMarks(copy, input.value);
    update();
  };

  function highlight(belief, typed) {
    const own = (belief?.highlights ?? []).filter((place) => place.column === column.name);
    const weightOf = (step) => Number(belief.steps[step].decibans);
    const total = [...new Set(own.map((place) => place.step))].reduce((sum, step) => sum + weightOf(step), 0);
    badge.className = `badge ${side(total)}`;
    badge.textContent = Math.abs(total) >= FAINTEST ? decibans(total) : "";
    if (copy && input.value === (typed ?? "")) {
      fill(copy, marked(input.value, own.map((place) => ({ ...place, weight: weightOf(place.step) }))));
    }
  }

  return {
    column,
    input,
    highlight,
    value: () => (input.value === "" ? null : column.role === "number" ? Number(input.value) : input.value),
    set(value) {
      input.value = value;
      input.oninput();
    },
    element: make(
      `div.field.${column.role}`,
      {},
      make("div.caption", {}, make("label", { for: id }, column.name), badge),
      copy ? make("div.writing", {}, copy, input) : input,
      column.values && make("datalist", { id: `${id}-values` }, column.values.map((value) => make("option", { value }))),
    ),
  };
}

/** The text in pieces, with a mark on each word that weighs something. Places count code points. */
function marked(text, places) {
  const characters = Array.from(text);
  const scale = Math.max(3, ...new Set(places.map((place) => Math.abs(place.weight)).filter(Number.isFinite)));
  const pieces = [];
  let done = 0;
  for (const { start, end, weight } of places) {
    if (start < done || Math.abs(weight) < FAINTEST) continue;
    const mark = make(`mark.${side(weight)}`, {}, characters.slice(start, end).join(""));
    mark.style.setProperty("--strength", Math.min(1, Math.abs(weight) / scale));
    pieces.push(characters.slice(done, start).join(""), mark);
    done = end;
  }
  return [...pieces, characters.slice(done).join("")];
}

/** Until the next answer comes, the marks before an edit stay, and those after it go. */
function keepUnchangedMarks(copy, text) {
  let done = 0;
  const pieces = [];
  for (const piece of copy.childNodes) {
    if (!text.startsWith(piece.textContent, done)) break;
    done += piece.textContent.length;
    pieces.push(piece);
  }
  fill(copy, pieces, text.slice(done));
}

/** The strongest evidence for the commonest classes. A click puts a word or a category into the form. */
function clues(model, fields) {
  const texts = fields.filter((field) => field.column.role === "text");
  const action = (clue) => {
    for (const field of fields) {
      const { name, values } = field.column;
      const value = values?.find((value) => clue === `${name} = ${value}`);
      if (value !== undefined) return () => field.set(value);
    }
    const prefix = (field) => (texts.length > 1 ? `${field.column.name}: ` : "");
    const text = !clue.includes(" = ") && texts.find((field) => clue.startsWith(prefix(field)));
    return text && (() => text.set(`${text.input.value.trimEnd()} ${clue.slice(prefix(text).length)}`.trimStart()));
  };
  const chip = (clue, onclick = action(clue)) =>
    onclick ? make("button.chip", { type: "button", onclick }, clue) : make("span.chip", {}, clue);
  const classes = model.classes.filter(({ strongest }) => strongest.length).sort((a, b) => b.rows - a.rows);
  const rows = classes
    .slice(0, CLASSES_SHOWN)
    .map(({ name, strongest }) => [make("dt", {}, name), make("dd", {}, strongest.map((clue) => chip(clue)))]);
  const title = classes.length > CLASSES_SHOWN ? "Strongest evidence for the commonest classes" : "Strongest evidence";
  return rows.length > 0 && make("section.panel.clues", {}, heading(title), make("dl", {}, rows));
}
