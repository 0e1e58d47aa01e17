// A problem on screen: its map or graph, and tables of numbers.
// A `view` is { values, actionsOf(state), shade(value), agent, left }, and all of it is given.
import { element, shape, toNumbers, written } from "./dom.js";

const MOST_NUMBERED = 14; // columns of a map with numbers in its cells
const FORBIDDEN = "·";
const MOST_ROWS = 40; // of a table; a longer one shows those around the current state

const CELL_PARTS = {
  classes: (cell, text) => (cell.className = text),
  // Not through an inherited variable, which would have the cell's children styled again too.
  shade: (cell, text) => (cell.style.backgroundColor = text && `color-mix(in oklab, var(--high) ${text}%, var(--low))`),
  corner: (cell, text) => (cell.dataset.corner = text),
  main: (cell, text) => (cell.firstChild.textContent = text),
  below: (cell, text) => (cell.lastChild.textContent = text),
};

/** Maps the finite range of `values` to 0..1. */
export function shadeFor(values, terminal) {
  const shown = Array.from(values).filter((value, state) => Number.isFinite(value) && !terminal[state]);
  const [low, high] = [Math.min(...shown), Math.max(...shown)];
  return (value) => (high - low > 1e-9 ? Math.min(1, Math.max(0, (value - low) / (high - low))) : 0.4) || 0;
}

export function optimalView(scene) {
  const values = toNumbers(scene.values);
  const actions = [...scene.actions.keys()];
  const actionsOf = (state) => actions.filter((action) => scene.best[state * actions.length + action]);
  return { values, actionsOf, shade: shadeFor(values, scene.terminal) };
}

/** Draws scenes, and touches only what changed. */
export class Board {
  constructor(title) {
    this.frame = element("div", { class: "frame" });
    this.root = element("div", { class: "board" }, title && element("p", { class: "dim" }, title), this.frame);
    this.cells = [];
    this.frame.addEventListener("pointerover", ({ target }) => {
      const cell = target.closest("[data-row]");
      if (cell) cell.title = cell.look.title ?? "";
    });
  }

  draw(scene, view) {
    this.root.hidden = !scene.grid && !scene.graph;
    if (scene.grid) return this.#drawMap(scene, view);
    this.size = null;
    this.frame.replaceChildren(scene.graph ? graphOf(scene, view) : "");
  }

  #drawMap(scene, view) {
    const rows = scene.grid.rows.map((row) => [...row]);
    const size = `${rows.length} rows, ${rows[0].length} columns`;
    const dense = Math.max(rows.length, rows[0].length) > MOST_NUMBERED;
    if (size !== this.size) {
      this.size = size;
      this.cells = rows.flatMap((row, y) => row.map((_, x) => element("div", { "data-row": y, "data-column": x }, element("b"), element("small"))));
      this.root.style.cssText = `--columns: ${rows[0].length}; --rows: ${rows.length}`;
      this.frame.replaceChildren(element("div", { class: dense ? "map dense" : "map" }, this.cells));
    }
    const states = scene.grid.state_at.flat();
    rows.flat().forEach((character, at) => {
      const [cell, look] = [this.cells[at], cellLook(scene, view, character, states[at])];
      for (const [part, set] of Object.entries(CELL_PARTS)) {
        if (look[part] !== cell.look?.[part] && !(dense && part === "below")) set(cell, look[part] ?? "");
      }
      cell.look = look;
    });
  }
}

function cellLook(scene, view, character, state) {
  if (state < 0) return { classes: "wall" };
  const mark = ". ".includes(character) ? "" : character;
  if (!view) return { classes: "", main: mark };
  const place = (state === view.agent ? " agent" : "") + (state === view.left ? " left" : "");
  if (scene.terminal[state] || scene.grid.impassable.includes(character)) {
    const prize = scene.prizes[state];
    const tone = prize > 0 || scene.goals.includes(state) ? "good" : prize < 0 || !scene.terminal[state] ? "bad" : "plain";
    const below = prize === null ? "" : (prize > 0 ? "+" : "") + written(prize, 3);
    return { classes: `ending ${tone}${place}`, main: mark, below, title: scene.states[state] };
  }
  const [value, arrows] = [view.values[state], [...scene.grid.arrows]];
  const actions = view.actionsOf(state);
  return {
    classes: `${["", "", "tied"][actions.length] ?? "tied crowded"}${place}`,
    main: actions.map((action) => arrows[action]).join(""),
    below: written(value, value < 0.1 && value > -1 ? 2 : 3),
    corner: scene.starts.length > 4 && scene.starts.includes(state) ? "" : mark,
    shade: String(Math.round(view.shade(value) * 25) * 4),
    title: `${scene.states[state]}: ${written(value, 6)}`,
  };
}

function graphOf(scene, view) {
  const { places, edges } = scene.graph;
  const flat = places.every(([, y]) => y === 0);
  const radius = Math.min(20, 330 / places.length);
  const points = places.map(([x, y]) => [x * 170, y * 125]);
  const isTaken = (edge) => edge[0] === view.left && edge[1] === view.agent;
  const arrows = edges.map((edge) => {
    const [source, target, text, chance, actions] = edge;
    const chosen = view.actionsOf(source).some((action) => actions.includes(action));
    const kind = isTaken(edge) ? "taken" : chosen ? "chosen" : "";
    const [path, tip] = source === target ? loop(points[source], radius, flat) : arc(points[source], points[target], radius);
    return shape("g", { class: `edge ${kind}` }, shape("title", {}, text),
      shape("path", { d: path, "stroke-width": 0.6 + 1.2 * chance }),
      shape("polygon", { points: "0,0 -8,3.2 -8,-3.2", transform: tip }));
  });
  const nodes = points.map(([x, y], state) => {
    const ends = scene.terminal[state];
    const actions = view.actionsOf(state).map((action) => scene.actions[action]).join(" | ");
    const name = scene.states[state];
    const style = `--shade: ${ends ? 0 : view.shade(view.values[state])}; font-size: ${Math.min(13, radius)}px`;
    return shape("g", { class: state === view.agent ? "node agent" : "node", transform: `translate(${x} ${y})`, style },
      shape("title", {}, `${name}: ${written(view.values[state])} ${actions}`),
      shape("rect", { x: -radius, y: -radius, width: 2 * radius, height: 2 * radius, rx: ends ? 3 : radius }),
      shape("text", {}, name.length > 9 ? `${name.slice(0, 8)}…` : name));
  });
  const viewBox = flat ? "-215 -75 430 130" : "-220 -175 440 350";
  return shape("svg", { class: "graph", viewBox, role: "img", "aria-label": "The transition graph" }, arrows, nodes);
}

/** A bent arrow between two nodes: its path, and the transform that places its head. */
function arc([x0, y0], [x1, y1], radius) {
  const bend = [(x0 + x1) / 2 + (y1 - y0) * 0.2, (y0 + y1) / 2 - (x1 - x0) * 0.2];
  const [start, end] = [[x0, y0], [x1, y1]].map(([x, y]) => {
    const way = (radius + 1) / Math.hypot(bend[0] - x, bend[1] - y);
    return [x + (bend[0] - x) * way, y + (bend[1] - y) * way];
  });
  return [`M${start} Q${bend} ${end}`, head(bend, end)];
}

function loop([x, y], radius, flat) {
  const outward = flat ? -Math.PI / 2 : Math.atan2(y, x);
  const at = (turn, far) => [x + far * radius * Math.cos(outward + turn), y + far * radius * Math.sin(outward + turn)];
  return [`M${at(-0.45, 1)} C${at(-0.5, 2.8)} ${at(0.5, 2.8)} ${at(0.45, 1)}`, head(at(0.55, 2.8), at(0.45, 1))];
}

const head = ([x0, y0], [x, y]) => `translate(${x} ${y}) rotate(${(Math.atan2(y - y0, x - x0) * 180) / Math.PI})`;

/** A row for each state. A group is { title, columns, cell(state, column) -> [text, classes] }. */
export function stateTable(scene, groups, current = -1) {
  const live = [...scene.states.keys()].filter((state) => !scene.terminal[state]);
  const centre = Math.max(live.indexOf(current), 0);
  const first = Math.max(0, Math.min(centre - (centre % (MOST_ROWS / 2)) - MOST_ROWS / 4, live.length - MOST_ROWS));
  const cells = (tag, of) => groups.flatMap((group) => group.columns.map((name, column) => {
    const [text, classes = ""] = of(group, name, column);
    return element(tag, { class: `right ${column ? "" : "divides"} ${classes}` }, text);
  }));
  const titles = groups.map((group) => element("th", { class: "divides group", colspan: group.columns.length }, group.title));
  const rows = live.slice(first, first + MOST_ROWS).map((state) =>
    element("tr", { class: state === current && "current" },
      element("th", { scope: "row" }, scene.states[state]),
      cells("td", (group, _, column) => group.cell(state, column))));
  const caption = live.length > MOST_ROWS && element("caption", {}, `Rows ${first + 1} to ${first + MOST_ROWS} of ${live.length}`);
  const header = element("thead", {},
    element("tr", {}, element("th"), titles),
    element("tr", {}, element("th", {}, scene.fields), cells("th", (_, name) => [name])));
  return element("table", {}, caption, header, element("tbody", {}, rows));
}

/** The same groups for one state alone, with a row for each action: for when there are many. */
export function actionTable(scene, groups, state, current) {
  const forbidden = scene.actions.map((_, action) => groups[0].cell(state, action)[0] === FORBIDDEN);
  const turned = { title: `In state ${scene.states[state]}`, columns: groups.map((group) => group.title), cell: (action, at) => groups[at].cell(state, action) };
  return stateTable({ fields: "action", states: scene.actions, terminal: forbidden }, [turned], current);
}

/** The columns of a flat (states, actions) table. */
export function actionColumns(scene, title, q, view, changed = new Set()) {
  const cell = (state, action) => {
    const place = state * scene.actions.length + action;
    if (q[place] === -Infinity) return [FORBIDDEN, "dim"];
    const best = view.actionsOf(state).includes(action) ? "bold" : "dim";
    return [written(q[place]), changed.has(place) ? `${best} changed` : best];
  };
  return { title, columns: scene.actions, cell };
}
