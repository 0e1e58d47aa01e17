// Value and policy iteration, one sweep at a time, beside the optimum.
import { Board, optimalView, stateTable } from "./shared/board.js";
import { button, counted, element, toNumbers, written } from "./shared/dom.js";

const METHODS = { "value-iteration": "Value iteration", "policy-iteration": "Policy iteration" };

export class Sweeps {
  /** Keeps `method` and `sweep` in the state, and reports a change of each. */
  constructor(root, state, methodChanged, moved) {
    Object.assign(this, { state, moved, sweeps: [], board: new Board("After this sweep"), truth: new Board("The optimum") });
    this.keys = { ArrowLeft: () => this.move(state.sweep - 1), ArrowRight: () => this.move(state.sweep + 1) };
    const onchange = () => (Object.assign(state, { method: this.method.value, sweep: 1 }), methodChanged());
    this.method = element("select", { "aria-label": "Method", onchange }, Object.entries(METHODS).map(([value, name]) => element("option", { value }, name)));
    this.slider = element("input", { type: "range", min: 1, "aria-label": "Sweep", oninput: () => this.move(this.slider.valueAsNumber) });
    this.counter = element("output", { class: "dim" });
    this.account = element("p");
    this.table = element("div", { class: "scrolls tall", tabindex: 0, "aria-label": "Values" });
    this.boards = element("div", { class: "boards" }, this.board.root, this.truth.root);
    root.append(
      element("div", { class: "controls" }, this.method,
        element("div", { class: "group" }, button("← Back", "Back (←)", this.keys.ArrowLeft), button("Sweep →", "Sweep (→)", this.keys.ArrowRight, { class: "primary" }))),
      element("div", { class: "timeline" }, this.slider, this.counter),
      this.account, this.boards, this.table);
  }

  show(scene, { sweeps, settled }) {
    Object.assign(this, { scene, sweeps, settled, optimum: optimalView(scene) });
    this.method.value = this.state.method;
    this.slider.max = sweeps.length;
    this.truth.draw(scene, this.optimum);
    this.boards.hidden = this.truth.root.hidden;
    this.move(this.state.sweep);
  }

  move(number) {
    if (!this.sweeps.length) return;
    const { scene, optimum } = this;
    const at = (this.state.sweep = Math.max(1, Math.min(this.sweeps.length, Math.round(number) || 1)));
    const [{ policy, residual, ...sweep }, earlier] = [this.sweeps[at - 1], this.sweeps[at - 2]];
    const values = toNumbers(sweep.values);
    const changed = (state) => (earlier && earlier.policy[state] !== policy[state] ? "changed" : "");
    const wrong = policy.filter((action, state) => !scene.terminal[state] && !optimum.actionsOf(state).includes(action)).length;
    const names = (actions) => actions.slice(0, 4).map((action) => scene.actions[action]).join(" | ") + (actions.length > 4 ? " | …" : "");
    const columns = ["value", "action"];
    this.slider.value = at;
    this.counter.value = `Sweep ${counted(at)} of ${this.settled ? "" : "the first "}${counted(this.sweeps.length)}`;
    this.account.textContent = `One more backup would change a value by up to ${written(residual ?? NaN)}. ` +
      (wrong ? `The policy is not yet optimal in ${counted(wrong)} state${wrong > 1 ? "s" : ""}.` : "The policy is optimal in every state.");
    this.board.draw(scene, { values, actionsOf: (state) => [policy[state]], shade: optimum.shade });
    this.table.replaceChildren(stateTable(scene, [
      { title: "After this sweep", columns, cell: (state, column) => (column ? [names([policy[state]]), changed(state)] : [written(values[state], 6)]) },
      { title: "The optimum", columns, cell: (state, column) => [column ? names(optimum.actionsOf(state)) : written(optimum.values[state], 6)] },
    ]));
    this.moved();
  }

  press(event) {
    if (event.key in this.keys && !event.altKey && !event.target.matches("input, select, textarea, .scrolls")) this.keys[event.key]();
  }
}
