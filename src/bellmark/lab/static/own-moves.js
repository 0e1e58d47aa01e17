// The user picks each move, and the learner learns from it.
import { button, element } from "./shared/dom.js";

const ARROWS = { ArrowUp: "↑", ArrowDown: "↓", ArrowLeft: "←", ArrowRight: "→" };

export class OwnMoves {
  /** `state.moves` lists the actions taken, or is null while the learner chooses. */
  constructor(checkbox, root, state, changed) {
    Object.assign(this, { checkbox, root, state, changed });
    checkbox.addEventListener("change", () => {
      Object.assign(state, { moves: checkbox.checked ? [] : null, at: [0] });
      changed();
    });
  }

  /** The last step of each trace only tells where the next move starts, so it is cut off. */
  shown(scene, traces) {
    const { moves } = this.state;
    this.scene = scene;
    this.checkbox.checked = Boolean(moves);
    if (!moves) return this.root.replaceChildren(), traces;
    this.states = traces[0].steps.state;
    if (this.built !== scene || !this.root.children.length) {
      this.built = scene;
      this.buttons = scene.actions.map((name, action) => button(`${[...(scene.grid?.arrows ?? "")][action] ?? ""} ${name}`.trim(), null, () => this.take(action)));
      this.root.replaceChildren(...this.buttons, (this.hint = element("span", { class: "dim" })));
    }
    const length = Math.min(moves.length, this.states.length);
    return traces.map((trace) => ({
      ...trace,
      length,
      complete: true,
      settings: trace.settings.replace(`exploration=script:${moves.map((move) => scene.actions[move]).join(":")}`, "your moves"),
      first_goal: trace.first_goal <= length ? trace.first_goal : null,
    }));
  }

  /** Offer the moves that are allowed after `step` steps. */
  at(step) {
    if (!this.state.moves || !this.buttons) return;
    const [state, { scene }] = [this.states[step], this];
    this.buttons.forEach((each, action) => (each.disabled = state === undefined || scene.q[state * scene.actions.length + action] === "-inf" && scene.values[state] !== "-inf"));
    const keys = scene.grid ? " The arrow keys move too, and Backspace goes back." : "";
    this.hint.textContent = state === undefined ? "The episodes are used up." : `Next from ${scene.states[state]}.${keys}`;
  }

  /** A move made after going back replaces those that followed. */
  take(action) {
    const moves = [...this.state.moves.slice(0, this.state.at[0]), action];
    Object.assign(this.state, { moves, at: [moves.length] });
    this.changed();
  }

  press(event) {
    if (!this.state.moves || !this.scene || event.altKey || event.target.matches("input:not([type=checkbox]), select, textarea, [role=tab]")) return;
    const action = [...(this.scene.grid?.arrows ?? "")].indexOf(ARROWS[event.key]);
    if (action >= 0) this.buttons[action].click();
    else if (event.key === "Backspace") (this.state.at = [Math.max(this.state.at[0] - 1, 0)]), this.changed();
    else if (!(this.scene.grid && event.key in ARROWS)) return;
    event.preventDefault();
  }
}
