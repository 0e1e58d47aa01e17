// The lab's state, which lives in the address, and the views that follow it.
import { Trouble, ask, oneAtATime } from "./api.js";
import { Editor } from "./editor.js";
import { budgetForm, learnerForms, problemForm, showDefaults } from "./forms.js";
import { OwnMoves } from "./own-moves.js";
import { actionColumns, optimalView, stateTable } from "./shared/board.js";
import { element, toNumbers } from "./shared/dom.js";
import { Stepper } from "./shared/stepper.js";
import { Sweeps } from "./sweeps.js";

const TABS = ["optimum", "steps", "sweeps", "seeds"];
const byId = (id) => document.getElementById(id);
const offer = await ask("start").catch((error) => (tell(error.message), Promise.reject(error)));
const state = {};
const edits = new Map(); // of the worlds that the user has left, for when they come back
const shown = {}; // for each view, the question that it now answers
let solved = null;

const refresh = oneAtATime(update);
const changed = () => (remember(), refresh());
const problemChanged = () => (state.moves && Object.assign(state, { moves: [], at: [0] }), changed());
const editor = new Editor(byId("editor"), offer.most_side, problemChanged);
const ownMoves = new OwnMoves(byId("own-moves"), byId("moves"), state, changed);
const sweeps = new Sweeps(byId("sweeps"), state, changed, remember);
const stepper = new Stepper(byId("stepper"), (steps) => {
  state.at = steps;
  ownMoves.at(steps[0]);
  remember();
});

function tell(message) {
  byId("trouble").hidden = !message;
  byId("trouble").firstChild.textContent = message ?? "";
}

/** Browsers limit how often an address may change, so it is written after a pause. */
function remember() {
  clearTimeout(remember.timer);
  remember.timer = setTimeout(() => history.replaceState(null, "", `#${encodeURIComponent(JSON.stringify(state))}`), 150);
}

function worldState(name) {
  const { settings, grid } = structuredClone(edits.get(name) ?? offer.worlds[name]);
  return { world: name, settings, grid };
}

function showWorld(name) {
  Object.assign(state, worldState(name), { at: [1], sweep: 1 });
  showProblemForms();
  problemChanged();
}

function showProblemForms() {
  const pick = (name) => (edits.set(state.world, { settings: state.settings, grid: state.grid }), showWorld(name));
  const reset = () => (edits.delete(state.world), showWorld(state.world));
  problemForm(byId("problem"), state, offer, { pick, reset, changed: problemChanged });
  editor.edit(state.grid);
}

function open(view) {
  const learners = [{ name: "q-learning", settings: { alpha: "0.1", epsilon: "0.1" } }];
  const usual = { learners, episodes: "500", seed: "0", seeds: "200", moves: null, at: [1], method: "value-iteration", sweep: 1, tab: "optimum" };
  Object.assign(state, worldState(offer.first), usual, view);
  if (state.grid && !offer.worlds[state.world]?.grid) state.world = "jackpot"; // a map from another lab
  if (!TABS.includes(state.tab) || !Array.isArray(state.at)) throw new Error("no such view");
  showProblemForms();
  learnerForms(byId("learners"), state, offer, changed);
  budgetForm(byId("budget"), state, changed);
  byId("seed-count").value = state.seeds;
  for (const name of Object.keys(shown)) delete shown[name];
  showTab(state.tab);
}

async function openAddress() {
  try {
    open(location.hash ? JSON.parse(decodeURIComponent(location.hash.slice(1))) : {});
    await refresh();
  } catch {
    open({});
    await refresh();
    tell("This address does not hold a view that this lab has, so it shows its first problem.");
  }
}

function showTab(name) {
  state.tab = name;
  stepper.pause();
  for (const tab of TABS) {
    byId(tab).hidden = tab !== name;
    byId(`tab-${tab}`).ariaSelected = tab === name;
    byId(`tab-${tab}`).tabIndex = tab === name ? 0 : -1;
  }
}

/** Ask for what a view needs, unless it already shows that. */
async function follow(name, question, show) {
  const key = JSON.stringify(question);
  if (shown[name] === key) return false;
  delete shown[name];
  const answer = await ask(name, question);
  // More moves came meanwhile. This answer stops short of them, and would disable their keys.
  if ("moves" in question && JSON.stringify(question.moves) !== JSON.stringify(state.moves)) return true;
  show(answer);
  shown[name] = key;
  return true;
}

async function update() {
  const { world, settings, grid, learners, episodes, seed, seeds, moves, method, tab } = structuredClone(state);
  const problem = { world, settings, grid, seed };
  const training = { ...problem, learners, episodes };
  try {
    await follow("optimum", problem, showOptimum).catch((error) => Promise.reject((showUnsolved(), error)));
    if (tab === "steps") await follow("steps", { ...training, moves }, showSteps) || stepper.move((_, at) => state.at[at] ?? state.at[0]);
    if (tab === "sweeps") await follow("sweeps", { ...problem, method }, (answer) => sweeps.show(solved.scene, answer));
    await follow("command", { ...training, seeds }, showCommand);
    if (tab === "seeds") await follow("seeds", { ...training, seeds }, ({ html }) => (byId("report").innerHTML = html));
    tell(null);
  } catch (error) {
    if (!(error instanceof Trouble)) throw error;
    tell(error.message);
  }
  for (const [name, id] of [["steps", "stepper"], ["sweeps", "sweeps"], ["seeds", "report"], ["command", "command"], ["optimum", "true-q"]]) {
    byId(id).classList.toggle("stale", !shown[name] || !shown.optimum);
  }
}

function showOptimum(answer) {
  solved = answer;
  const { scene } = answer;
  const view = optimalView(scene);
  byId("verdict").textContent = answer.verdict;
  byId("notes").textContent = answer.notes.join(" ");
  byId("true-q").replaceChildren(stateTable(scene, [actionColumns(scene, "True Q", toNumbers(scene.q), view)]));
  byId("download").disabled = !answer.toml;
  byId("download").title = answer.toml ? "" : "Only a painted map has a TOML file.";
  editor.draw(scene, view);
  showDefaults(byId("problem"), answer.in_force);
}

function showUnsolved() {
  byId("verdict").textContent = "No optimum to show";
  byId("notes").textContent = "";
  byId("download").disabled = true;
  editor.sketch();
}

function showSteps({ traces }) {
  stepper.show(solved.scene, ownMoves.shown(solved.scene, traces), state.at);
}

function showCommand({ command, in_force: inForce }) {
  const unbroken = (word, at) => (at % 2 ? word : element("span", { class: "option" }, word));
  byId("command").replaceChildren(...command.split(/(\s)/).map(unbroken));
  byId("learners").querySelectorAll("fieldset").forEach((form, at) => showDefaults(form, inForce[at] ?? {}));
}

TABS.forEach((name, at) => {
  const tab = byId(`tab-${name}`);
  tab.addEventListener("click", (event) => {
    showTab(name);
    if (event.detail) tab.blur(); // after a click, the arrow keys belong to the view
    changed();
  });
  tab.addEventListener("keydown", (event) => {
    const turn = { ArrowLeft: TABS.length - 1, ArrowRight: 1 }[event.key];
    if (!turn) return;
    const next = byId(`tab-${TABS[(at + turn) % TABS.length]}`);
    event.stopPropagation();
    next.focus();
    next.click();
  });
});
addEventListener("keydown", (event) => state.tab === "steps" && ownMoves.press(event), { capture: true });
addEventListener("keydown", (event) => ({ steps: stepper, sweeps })[state.tab]?.press(event));
addEventListener("hashchange", openAddress);
byId("retry").addEventListener("click", refresh);
byId("seed-count").addEventListener("change", (event) => ((state.seeds = event.target.value), changed()));
byId("run").addEventListener("click", () => (delete shown.seeds, refresh()));
byId("copy").addEventListener("click", async ({ target }) => {
  const copied = await navigator.clipboard.writeText(byId("command").textContent).then(() => true, () => false);
  target.textContent = copied ? "Copied" : "Select it to copy";
  setTimeout(() => (target.textContent = "Copy command"), 1500);
});
byId("download").addEventListener("click", () => {
  const href = URL.createObjectURL(new Blob([solved.toml], { type: "application/toml" }));
  element("a", { href, download: "problem.toml" }).click();
  URL.revokeObjectURL(href);
});
await openAddress();
