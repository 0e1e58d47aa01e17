// Steps through recorded traces. It learns nothing: it only applies and undoes the engine's updates.
import { button, counted, element, toNumbers, written } from "./dom.js";
import { Board, actionColumns, actionTable, optimalView, shadeFor, stateTable } from "./board.js";

const SPEEDS = [2, 10, 60, 600]; // steps a second
const MOST_COLUMNS = 6; // actions, for a table of all states
const MOST_LINES = 40; // updates listed for one step

/** One learner's trace, with its table as it stood after step `at`. */
class Pane {
  constructor(scene, trace, optimum) {
    Object.assign(this, { scene, trace, optimum, steps: trace.steps, at: 0, applied: 0 });
    this.length = trace.length ?? trace.steps.state.length;
    this.q = toNumbers(trace.first_q);
    this.trueQ = toNumbers(scene.q);
    this.after = toNumbers(trace.updates.value);
    this.before = new Float64Array(this.after.length);
    this.board = new Board("Learned so far");
    const truth = new Board("The optimum");
    truth.draw(scene, optimum);
    this.account = element("div", { class: "account", "aria-live": "polite", tabindex: 0 });
    this.table = element("div", { class: "scrolls tall", tabindex: 0, "aria-label": "Action values" });
    this.root = element("div", { class: "pane" },
      element("h3", {}, trace.arm ?? trace.name, " ", element("span", { class: "dim" }, trace.settings)),
      this.account,
      !truth.root.hidden && element("div", { class: "boards" }, this.board.root, truth.root),
      this.table);
  }

  seek(step) {
    this.finished = false;
    this.at = Math.max(0, Math.min(this.length, Math.round(step) || 0));
    const [wanted, places] = [this.#writtenBy(this.at), this.trace.updates.place];
    for (; this.applied < wanted; this.applied++) {
      const place = places[this.applied];
      if (place >= 0) [this.before[this.applied], this.q[place]] = [this.q[place], this.after[this.applied]];
    }
    while (this.applied > wanted) {
      const place = places[--this.applied];
      if (place >= 0) this.q[place] = this.before[this.applied];
    }
    this.#draw();
  }

  /** Show the table at the end of training, which lies beyond the recorded steps. */
  finish() {
    const { q, text } = this.trace.ending;
    this.finished = true;
    this.#show(toNumbers(q), [element("p", { class: "move" }, text)], {});
  }

  get episode() {
    return this.steps.episode[Math.max(this.at - 1, 0)];
  }

  /** The first step of an episode, or the last step there is. */
  startOf(episode) {
    return episode < 1 ? 0 : this.steps.episode.indexOf(episode) + 1 || this.length;
  }

  #writtenBy(step) {
    return step ? this.steps.entries[step - 1] : 0;
  }

  #draw() {
    const { steps, at } = this;
    const changed = new Set(this.trace.updates.place.slice(this.#writtenBy(Math.max(at - 1, 0)), this.applied));
    const agent = at ? steps.next_state[at - 1] : steps.state[0];
    this.#show(this.q, this.#told(), { agent, left: steps.state[at - 1], action: steps.action[at - 1], changed });
  }

  #show(q, told, { agent, left, action, changed }) {
    const { scene } = this;
    const view = { ...this.#greedyView(q), agent, left };
    const title = this.trace.table === "Q" ? "Learned Q" : "Preferences H";
    const groups = [actionColumns(scene, title, q, view, changed), actionColumns(scene, "True Q", this.trueQ, this.optimum)];
    this.board.draw(scene, view);
    this.account.replaceChildren(...told);
    const tableOf = scene.actions.length > MOST_COLUMNS ? actionTable : stateTable;
    this.table.replaceChildren(tableOf(scene, groups, left ?? agent ?? scene.starts[0], action));
    const row = this.table.querySelector(".current");
    if (row) this.table.scrollTop = row.offsetTop - this.table.clientHeight / 2;
  }

  /** The largest entry of each row, and where it is. A row of equal entries shows no arrow. */
  #greedyView(q) {
    const count = this.scene.actions.length;
    const row = (state) => q.subarray(state * count, (state + 1) * count);
    const values = this.scene.states.map((_, state) => Math.max(...row(state)));
    const actionsOf = (state) => {
      const allowed = [...row(state).keys()].filter((action) => row(state)[action] > -Infinity);
      const best = allowed.filter((action) => row(state)[action] === values[state]);
      return best.length > 1 && best.length === allowed.length ? [] : best;
    };
    const shade = this.trace.table === "Q" ? this.optimum.shade : shadeFor(values, this.scene.terminal);
    return { values, actionsOf, shade };
  }

  #told() {
    const { scene, steps } = this;
    const strong = (text) => element("b", {}, text);
    const tag = (text, kind) => element("span", { class: `tag ${kind}` }, text);
    if (!this.at) return [element("p", {}, "No step yet. The first is from ", strong(scene.states[steps.state[0]]), ".")];
    const at = this.at - 1;
    const ending = steps.terminated[at] ? "the episode ends" : steps.ended[at] && "cut off at max steps";
    const move = element("p", { class: "move" },
      `Episode ${counted(this.episode)}. From `, strong(scene.states[steps.state[at]]),
      " it took ", strong(scene.actions[steps.action[at]]), " ", steps.explored[at] ? tag("explored", "explored") : tag("greedy", ""),
      ", got ", strong(written(Number(steps.reward[at]))), " and reached ", strong(scene.states[steps.next_state[at]]),
      ending ? [" ", tag(ending, "")] : ".");
    const first = this.#writtenBy(at);
    const { text, rule } = this.trace.updates;
    const rules = [...new Set(rule.slice(first, this.applied))].map((number) => this.trace.rules[number]);
    const lines = text.slice(first, Math.min(this.applied, first + MOST_LINES));
    const rest = this.applied - first - lines.length;
    return [
      move,
      ...rules.map((line) => element("p", { class: "rule dim" }, line)),
      ...lines.map((line) => element("p", { class: "update" }, line)),
      element("p", { class: "dim" }, rest ? `And ${counted(rest)} more updates.` : lines.length ? "" : "Nothing is updated on this step."),
    ];
  }
}

/** Controls, and a pane for each trace. `onmove` is told the step that each pane is at. */
export class Stepper {
  constructor(root, onmove = () => {}) {
    Object.assign(this, { root, onmove, panes: [], timer: null });
    const pressing = (action) => () => (this.pause(), action());
    const named = (text, name, key, action) => button(text, `${name} (${key})`, pressing(action), { "aria-label": name });
    this.keys = {
      ArrowLeft: () => this.move((pane) => pane.at - 1),
      ArrowRight: () => this.move((pane) => pane.at + 1),
      "[": () => this.move((pane) => pane.startOf(pane.episode - 1)),
      "]": () => this.move((pane) => pane.startOf(pane.episode + 1)),
      g: () => this.move((pane) => pane.trace.first_goal ?? pane.at),
      Home: () => this.move(() => 0),
      End: () => this.move((pane) => pane.length),
    };
    this.play = button("Play", "Play or pause (P)", () => this.toggle(), { class: "primary play" });
    this.speed = element("select", { "aria-label": "Speed" }, SPEEDS.map((speed) => element("option", { value: speed }, `${speed} steps/s`)));
    this.goal = named("First goal", "First goal", "G", this.keys.g);
    this.ending = button("After training", "The table at the end of training", pressing(() => this.finish()));
    this.episode = element("input", { type: "number", min: 1, onchange: pressing(() => this.move((pane) => pane.startOf(Math.round(this.episode.value)))) });
    this.slider = element("input", { type: "range", min: 0, "aria-label": "Step", oninput: pressing(() => this.move(() => this.slider.valueAsNumber)) });
    this.counter = element("output", { class: "dim", "aria-live": "off" });
    this.body = element("div", { class: "panes" });
    const group = (...parts) => element("div", { class: "group" }, parts);
    root.classList.add("stepper");
    root.replaceChildren(
      element("div", { class: "controls" },
        group(named("← Back", "Back", "←", this.keys.ArrowLeft), named("Step →", "Step", "→", this.keys.ArrowRight), this.play, this.speed),
        group(element("label", {}, "Episode ", this.episode), named("−", "Previous episode", "[", this.keys["["]), named("+", "Next episode", "]", this.keys["]"]), this.goal, this.ending)),
      element("div", { class: "timeline" }, this.slider, this.counter),
      this.body);
  }

  show(scene, traces, positions = []) {
    this.pause();
    const optimum = optimalView(scene);
    this.panes = traces.map((trace) => new Pane(scene, trace, optimum));
    this.body.replaceChildren(...this.panes.map((pane) => pane.root));
    this.length = Math.max(...this.panes.map((pane) => pane.length));
    this.slider.max = this.length;
    this.goal.disabled = traces.every((trace) => trace.first_goal === null);
    this.ending.hidden = !traces.every((trace) => trace.ending);
    this.partial = traces.some((trace) => !trace.complete);
    this.move((_, at) => positions[at] ?? positions[0] ?? 0);
  }

  /** Show other traces, at the same point. */
  swap(scene, traces) {
    const [{ at = 1, finished } = {}] = this.panes;
    this.show(scene, traces, [at]);
    if (finished) this.finish();
  }

  finish() {
    this.panes.forEach((pane) => pane.finish());
    this.counter.value = "After training";
  }

  move(stepOf) {
    if (!this.panes.length) return;
    this.panes.map(stepOf).forEach((step, at) => this.panes[at].seek(step));
    const steps = this.panes.map((pane) => pane.at);
    this.slider.value = Math.max(...steps);
    this.episode.value = this.panes[0].episode;
    const now = [...new Set(steps)].map(counted).join(" and ");
    this.counter.value = `Step ${now} of ${this.partial ? "the first " : ""}${counted(this.length)}`;
    this.onmove(steps);
  }

  /** Keys keep their own meaning in a field that takes them. */
  press(event) {
    if (event.defaultPrevented || event.ctrlKey || event.metaKey || event.altKey) return;
    if (event.target.matches("input:not([type=checkbox]), select, textarea, .scrolls")) return;
    if (event.key === "p") this.toggle();
    else if (Object.hasOwn(this.keys, event.key)) this.pause(), this.keys[event.key]();
    else return;
    event.preventDefault();
  }

  toggle() {
    if (this.timer) return this.pause();
    const finished = () => this.panes.every((pane) => pane.at === pane.length);
    const tick = () => {
      const stride = Math.ceil(this.speed.value / 30);
      this.move((pane) => pane.at + stride);
      this.timer = setTimeout(tick, (1000 * stride) / this.speed.value);
      if (finished()) this.pause();
    };
    if (finished()) this.move(() => 0);
    this.#playing(true);
    tick();
  }

  pause() {
    clearTimeout(this.timer);
    this.timer = null;
    this.#playing(false);
  }

  #playing(on) {
    this.play.textContent = on ? "Pause" : "Play";
    for (const pane of this.panes) pane.account.setAttribute("aria-live", on ? "off" : "polite");
  }
}
