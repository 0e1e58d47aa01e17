// The settings beside the views. Each form edits the state in place, and then calls `changed`.
import { button, element } from "./shared/dom.js";

const MAIN_SETTINGS = ["alpha", "epsilon"]; // the others are folded away

function field(name, values, changed, key = name) {
  const oninput = (event) => ((values[key] = event.target.value), changed());
  const properties = { type: "text", name: key, value: values[key] ?? "", autocomplete: "off", spellcheck: "false", oninput };
  return element("label", { class: "field" }, name.replaceAll("_", " "), element("input", properties));
}

function choice(label, names, current, onchange) {
  const options = names.map((name) => element("option", { value: name, selected: name === current }, name));
  return element("select", { "aria-label": label, onchange: (event) => onchange(event.target.value) }, options);
}

/** Shows the values that empty fields stand for. */
export function showDefaults(form, values) {
  for (const input of form.querySelectorAll("input")) input.placeholder = values[input.name] ?? "";
}

export function problemForm(root, state, offer, { pick, reset, changed }) {
  const world = offer.worlds[state.world];
  root.replaceChildren(
    element("legend", {}, "Problem"),
    choice("World", Object.keys(offer.worlds), state.world, (name) => (pick(name), root.querySelector("select").focus())),
    element("p", { class: "dim" }, world.description),
    ...Object.keys(world.settings).map((name) => field(name, state.settings, changed)),
    button("Reset this world", null, () => (reset(), root.querySelector("select").focus()), { class: "quiet" }));
}

export function learnerForms(root, state, offer, changed) {
  const redraw = (focused) => {
    learnerForms(root, state, offer, changed);
    root.querySelectorAll("select")[focused].focus();
    changed();
  };
  const forms = state.learners.map((learner, at) => {
    const { description, settings } = offer.learners[learner.name];
    const pick = (name) => {
      const kept = Object.entries(learner.settings).filter(([key]) => key in offer.learners[name].settings);
      state.learners[at] = { name, settings: Object.fromEntries(kept) };
      redraw(at);
    };
    const fields = (main) => Object.keys(settings).filter((name) => MAIN_SETTINGS.includes(name) === main).sort()
      .map((name) => field(name, learner.settings, changed));
    const stated = Object.entries(learner.settings).some(([name, text]) => text && !MAIN_SETTINGS.includes(name));
    const hint = "exploration" in settings && element("p", { class: "dim" }, `Exploration, in place of epsilon: ${offer.explorations.join(", ")}.`);
    return element("fieldset", {},
      element("legend", {}, at ? "Second learner" : "Learner"),
      choice(at ? "Second learner" : "Learner", Object.keys(offer.learners), learner.name, pick),
      element("p", { class: "dim" }, description),
      fields(true),
      element("details", { open: stated }, element("summary", {}, "More settings"), fields(false), hint));
  });
  const add = () => {
    const [first] = state.learners;
    const settings = Object.entries(first.settings).filter(([key]) => key in offer.learners.sarsa.settings);
    state.learners.push({ name: first.name === "sarsa" ? "q-learning" : "sarsa", settings: Object.fromEntries(settings) });
    redraw(1);
  };
  const remove = () => (state.learners.pop(), redraw(0));
  const [text, action] = forms.length > 1 ? ["Remove the second learner", remove] : ["Compare with a second learner", add];
  root.replaceChildren(...forms, button(text, null, action, { class: "quiet" }));
}

export function budgetForm(root, state, changed) {
  root.replaceChildren(element("legend", {}, "Training"), field("episodes", state, changed), field("root seed", state, changed, "seed"));
}
