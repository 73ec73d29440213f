// Fetches the model's description, shows the page for its kind, and follows the server's state.

import { ask, hasToken, keepToken } from "./api.js";
import { showClassifier } from "./classifier.js";
import { showNetwork } from "./network.js";
import { fill, make } from "./parts.js";

const POLL_MILLISECONDS = 2000;
const [main, notice, name, summary, api] = ["main", "notice", "name", "summary", "api"].map((id) =>
  document.getElementById(id),
);

// What was typed or observed, which outlives a change of model.
const kept = { cells: new Map(), findings: new Map() };
let loadedAt;

function say(message) {
  if (notice.textContent !== message) notice.textContent = message;
}

async function load() {
  const model = await ask("model");
  loadedAt = model.loaded_at;
  document.title = `${model.name} · deciban`;
  name.textContent = model.name;
  main.className = model.kind;
  const focused = document.activeElement.id;
  summary.textContent = (model.kind === "network" ? showNetwork : showClassifier)(main, model, kept);
  document.getElementById(focused)?.focus();
}

function askForToken() {
  const input = make("input", { id: "token", type: "password", required: "", pattern: "[!-~]+", autocomplete: "off" });
  const onsubmit = (event) => {
    event.preventDefault();
    keepToken(input.value);
    follow();
  };
  main.className = "locked";
  fill(
    main,
    make(
      "form.panel",
      { onsubmit },
      make("label", { for: "token" }, "This server needs its token"),
      input,
      hasToken() && make("p.problem", { role: "alert" }, "That token was not accepted."),
      make("button.plain", {}, "Open"),
    ),
  );
  input.focus();
}

async function follow() {
  try {
    const health = await ask("health");
    if (loadedAt === undefined || health.loaded_at !== loadedAt) await load();
    say(health.problem ? `The file changed, but the earlier model still answers. ${health.problem}` : "");
  } catch (error) {
    if (error.status === 401) return askForToken();
    say(error.message);
  }
  setTimeout(follow, POLL_MILLISECONDS);
}

// A link cannot carry the token, so with one the description is fetched and saved.
api.onclick = async (event) => {
  if (!hasToken()) return;
  event.preventDefault();
  const file = new Blob([JSON.stringify(await ask("openapi.json"), null, 2)], { type: "application/json" });
  make("a", { href: URL.createObjectURL(file), download: "openapi.json" }).click();
};

follow();
