// Painting a map. The user's map is the truth here; the server's scene is drawn over it.
import { Board } from "./shared/board.js";
import { element } from "./shared/dom.js";

const PLAIN = { ".": "Floor", "#": "Wall", S: "Start" };
const GOAL = { ends: true, goal: true };
const SPARE = { t: { reward: 2, ends: true }, X: { reward: -10, ends: true }, m: { reward: -5 } };
const EFFECTS = {
  "is a goal": GOAL,
  "ends it": { ends: true, goal: false },
  "restarts": { restart: true, ends: false, goal: false },
  "goes on": { ends: false, goal: false },
};
const HEADINGS = { ArrowUp: [-1, 0], ArrowDown: [1, 0], ArrowLeft: [0, -1], ArrowRight: [0, 1] };

export class Editor {
  constructor(root, mostSide, changed) {
    Object.assign(this, { root, mostSide, changed, brush: "#", cursor: [0, 0], board: new Board() });
    const board = this.board.root;
    const paintAt = (event) => {
      const { row, column } = document.elementFromPoint(event.clientX, event.clientY)?.closest("[data-row]")?.dataset ?? {};
      if (this.grid && row && event.buttons === 1) this.#paint(Number(row), Number(column));
    };
    board.addEventListener("pointerdown", (event) => ((this.stroke = true), paintAt(event)));
    board.addEventListener("pointermove", (event) => this.stroke && paintAt(event));
    addEventListener("pointerup", () => (this.stroke = false));
    board.addEventListener("keydown", (event) => this.#press(event));
  }

  /** Edit `grid` in place. With none, only show scenes. */
  edit(grid) {
    this.grid = grid;
    const board = this.board.root;
    board.classList.toggle("paints", Boolean(grid));
    board.tabIndex = grid ? 0 : -1;
    board.role = grid ? "application" : null;
    this.cursor = [0, 0];
    this.root.replaceChildren(board, grid ? this.#palette() : "");
  }

  draw(scene, view) {
    if (this.grid && !scene.grid) return this.sketch(); // under a horizon, a cell has many values
    this.board.draw(scene, view);
    if (this.grid) this.#point(...this.cursor);
  }

  /** The bare map, for when it has no optimum to show. */
  sketch() {
    if (!this.grid) return;
    const width = Math.max(1, ...this.grid.map.map((row) => [...row].length));
    const rows = this.grid.map.slice(0, this.mostSide).map((row) => [...row.padEnd(width, " ")].slice(0, Math.min(width, this.mostSide)));
    const stateAt = rows.map((row) => row.map((character) => (this.#meaning(character).wall ? -1 : 0)));
    this.draw({ grid: { rows: rows.map((row) => row.join("")), state_at: stateAt } });
  }

  #meaning(character) {
    return { ...{ "#": { wall: true }, G: GOAL, S: { start: true } }[character], ...(this.grid.cells[character] ?? SPARE[character]) };
  }

  #paint(row, column) {
    const cells = [...(this.grid.map[row] ?? "")];
    this.#point(row, column);
    if (cells[column] === this.brush) return;
    const starts = this.grid.map.join("").split("S").length - 1;
    if (this.brush === "S" && starts === 1) this.grid.map = this.grid.map.map((line) => line.replace("S", "."));
    if (this.brush in SPARE) this.grid.cells[this.brush] ??= { ...SPARE[this.brush] };
    const line = [...this.grid.map[row]];
    this.grid.map[row] = Array.from({ length: Math.max(line.length, column + 1) }, (_, at) => (at === column ? this.brush : line[at] ?? ".")).join("");
    this.#edited();
  }

  #point(row, column) {
    const cell = this.board.root.querySelector(`[data-row="${row}"][data-column="${column}"]`);
    if (!cell) return;
    this.board.root.querySelector("[data-cursor]")?.removeAttribute("data-cursor");
    cell.setAttribute("data-cursor", "");
    this.cursor = [row, column];
    this.board.root.ariaLabel = `Map, at row ${row}, column ${column}: ${[...(this.grid.map[row] ?? "")][column]}`;
  }

  #press(event) {
    if (!this.grid || event.ctrlKey || event.metaKey || event.altKey) return;
    const typed = [...this.root.querySelectorAll("[name=brush]")].find((input) => input.value === event.key);
    if (event.key in HEADINGS) this.#point(...this.cursor.map((at, axis) => at + HEADINGS[event.key][axis]));
    else if (typed || event.key === " " || event.key === "Enter") typed?.click(), this.#paint(...this.cursor);
    else return;
    event.preventDefault();
  }

  #edited(source) {
    if (source !== this.text) this.text.value = this.grid.map.join("\n");
    this.sizes.forEach((input, axis) => (input.value = axis ? [...this.grid.map[0]].length : this.grid.map.length));
    this.changed();
  }

  #palette() {
    const size = (name, value) => element("input", { type: "number", min: 1, max: this.mostSide, value, "aria-label": name, onchange: () => this.#resize() });
    this.sizes = [size("Rows", this.grid.map.length), size("Columns", [...this.grid.map[0]].length)];
    const retyped = () => ((this.grid.map = this.text.value.trimEnd().split("\n")), this.#edited(this.text));
    this.text = element("textarea", { rows: 6, "aria-label": "The map as text", spellcheck: "false", oninput: retyped }, this.grid.map.join("\n"));
    const own = Object.keys(this.grid.cells);
    const characters = new Set([...Object.keys(PLAIN), "G", ...own, ...Object.keys(SPARE).slice(own.length > 2 ? 2 : 0)]);
    return element("div", { class: "palette" },
      element("fieldset", {}, element("legend", {}, "Paint with"), [...characters].map((character) => this.#brush(character))),
      element("div", { class: "controls" }, element("div", { class: "group" }, this.sizes[0], "rows ×", this.sizes[1], "columns")),
      element("p", { class: "dim" }, "Click or drag on the map. By keyboard: focus it, move with the arrows, and press Space or a brush's character."),
      element("details", {}, element("summary", {}, "The map as text"), this.text));
  }

  #brush(character) {
    const meaning = this.#meaning(character);
    const tone = meaning.wall ? "wall" : meaning.goal || meaning.reward > 0 ? "good" : meaning.reward < 0 && (meaning.ends || meaning.restart) ? "bad" : "";
    const kind = meaning.wall ? "Wall" : meaning.start ? "Start" : meaning.goal ? "Goal" : meaning.restart ? "Cliff" : { good: "Prize", bad: "Pit" }[tone] ?? (meaning.reward < 0 ? "Mud" : "Floor");
    const radio = element("input", { type: "radio", name: "brush", value: character, checked: character === this.brush, onchange: () => (this.brush = character) });
    const label = element("label", {}, radio, element("span", { class: `swatch ${tone}`, "aria-hidden": "true" }, character), kind);
    if (meaning.wall || meaning.start || character === ".") return element("div", { class: "brush" }, label);
    const update = () => {
      const amount = reward.value.trim().replace(",", ".");
      const paid = amount ? { reward: Number.isFinite(Number(amount)) ? Number(amount) : amount } : {};
      this.grid.cells[character] = { ...paid, ...EFFECTS[effect.value] };
      this.changed();
    };
    const current = Object.keys(EFFECTS)[meaning.goal ? 0 : meaning.ends ? 1 : meaning.restart ? 2 : 3];
    const reward = element("input", { type: "text", value: meaning.reward ?? "", placeholder: "step", title: "The reward for moving in", "aria-label": `Reward of ${character}`, oninput: update });
    const effect = element("select", { "aria-label": `Effect of ${character}`, onchange: update },
      Object.keys(EFFECTS).map((name) => element("option", { selected: name === current }, name)));
    return element("div", { class: "brush" }, label, reward, effect);
  }

  /** Cells that a smaller size cuts off come back if the map grows again. */
  #resize() {
    const [rows, columns] = this.sizes.map((input) => Math.min(this.mostSide, Math.max(1, Math.round(input.value) || 1)));
    if (this.whole?.grid !== this.grid) this.whole = { grid: this.grid, cells: new Map() };
    this.grid.map.forEach((line, row) => [...line].forEach((character, column) => this.whole.cells.set(`${row},${column}`, character)));
    const line = (row) => Array.from({ length: columns }, (_, column) => this.whole.cells.get(`${row},${column}`) ?? ".").join("");
    this.grid.map = Array.from({ length: rows }, (_, row) => line(row));
    this.#edited();
  }
}
