// Talking to the server, building elements, and undo. Users' text only ever becomes text nodes.

export const $ = (id) => document.getElementById(id);
export const percent = (share) => `${Math.round(100 * share)}%`;
export const number = (count) => count.toLocaleString("en");

export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children.filter((child) => child));
  return made;
}

export async function call(action, order = {}) {
  const gone = new Error("fewtag is not answering. If you started it again, open its new address.");
  const response = await fetch(`api/${action}`, { method: "POST", body: JSON.stringify(order) }).catch(() => null);
  if (!response || response.status === 403) throw gone;
  const body = await response.json();
  if (!response.ok) throw new Error(body.error);
  return body.result;
}

let fading;
export function toast(message) {
  Object.assign($("toast"), { textContent: message, hidden: false });
  clearTimeout(fading);
  fading = setTimeout(() => ($("toast").hidden = true), 6000);
}

const undone = [];
let queue = Promise.resolve();

// Changes run one after another. Each may return the function that takes it back.
export function change(work, report = toast) {
  queue = queue.then(async () => {
    try {
      const undo = await work();
      if (typeof undo === "function") undone.push(undo);
    } catch (error) {
      report(error.message);
    }
    $("undo").disabled = !undone.length;
    await new Promise((done) => dispatchEvent(new CustomEvent("changed", { detail: done })));
  });
  return queue;
}

export const undo = () => change(async () => void (await undone.pop()?.()));

export async function answer(cards, word) {
  const each = (words) => cards.map(({ id, label }, at) => ({ id, label, answer: words(at) }));
  const before = await call("answer", { answers: each(() => word) });
  return () => call("answer", { answers: each((at) => before[at]) });
}

export async function skip(cards) {
  const set = async (on) => {
    for (const label of new Set(cards.map((card) => card.label))) {
      await call("skip", { label, on, ids: cards.filter((card) => card.label === label).map((card) => card.id) });
    }
  };
  await set(true);
  return () => set(false);
}
