// Asking the server, with a word on screen while it works.

const STOPPED = "The lab's server is not answering. Your edits are kept in this page and in its address: start `bellmark lab` again, and try again.";
const busy = document.getElementById("busy");
let waiting = 0;
let timers = [];

/** An error whose message is for the user. */
export class Trouble extends Error {}

export async function ask(name, question) {
  if (!waiting++) {
    const say = (text, after) => setTimeout(() => (busy.textContent = text), after);
    timers = [say("Working…", 250), say("Working… The first use of a learner compiles it.", 2000)];
  }
  try {
    const sent = question && { method: "POST", body: JSON.stringify(question) };
    const response = await fetch(`api/${name}`, sent).catch(() => Promise.reject(new Trouble(STOPPED)));
    if (!response.ok) throw new Trouble(`The lab's server failed on this view (status ${response.status}).`);
    const answer = await response.json();
    if (answer.error) throw new Trouble(answer.error);
    return answer;
  } finally {
    if (!--waiting) {
      timers.forEach(clearTimeout);
      busy.textContent = "";
    }
  }
}

/** Wraps `work` so that one call runs at a time, and calls made meanwhile become one more. */
export function oneAtATime(work) {
  let [running, again] = [false, false];
  return async () => {
    again = true;
    if (running) return;
    running = true;
    try {
      while (again) {
        again = false;
        await work();
      }
    } finally {
      running = false;
    }
  };
}
