// The replay in a saved page: a choice among its arms, over the stepper.
import { element } from "./dom.js";
import { Stepper } from "./stepper.js";

/** `packed` is JSON, deflated and in base 64: { scene, traces, shown }, with the first arms to show. */
export async function showReplay(root, packed) {
  const bytes = Uint8Array.from(atob(packed), (character) => character.charCodeAt(0));
  const { scene, traces, shown } = await new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"))).json();
  const stepper = new Stepper(element("div"));
  const arms = (chosen) => traces.map((trace, at) => element("option", { value: at, selected: at === chosen }, trace.arm));
  const show = () => stepper.swap(scene, choices.filter(({ value }) => value).map(({ value }) => traces[value]));
  const choices = [
    element("select", { "aria-label": "Arm", onchange: show }, arms(shown[0])),
    element("select", { "aria-label": "Second arm", onchange: show }, element("option", { value: "" }, "nothing"), arms(shown[1])),
  ];
  const picker = element("div", { class: "controls arms" }, element("label", {}, "Show ", choices[0]), element("label", {}, "beside ", choices[1]));
  root.append(traces.length > 1 ? picker : "", stepper.root);
  root.addEventListener("keydown", (event) => stepper.press(event));
  show();
}
