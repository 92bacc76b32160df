// Talking to the server, and building elements. Users' text only ever becomes text nodes.

export const $ = (id) => document.getElementById(id);
export const percent = (share) => `${Math.round(100 * share)}%`;
export const number = (count) => count.toLocaleString("en");
export const counted = (count, thing) => `${number(count)} ${thing}${count === 1 ? "" : "s"}`;

// What the server last said, and the function that asks it again and draws the page.
export const page = { overview: { version: -1, labels: [], groups: [] }, refresh: null, unsaved: 0 };
export const labelOf = (id) => page.overview.labels.find((label) => label.id === id);

// Undo takes back this tab's changes. A reload keeps the name; a duplicated tab gets its own.
const tab = sessionStorage.getItem("tab") ?? crypto.randomUUID();
addEventListener("pagehide", () => sessionStorage.setItem("tab", tab));
addEventListener("pageshow", () => sessionStorage.removeItem("tab"));

export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children.filter((child) => child));
  return made;
}

// Replacing a button between press and release would swallow the click.
export function replaceIfChanged(parent, children) {
  const alike = (child, at) => child.isEqualNode(parent.children[at]);
  if (children.length !== parent.children.length || !children.every(alike)) parent.replaceChildren(...children);
}

export function onSubmit(id, work) {
  $(id).onsubmit = (event) => {
    event.preventDefault();
    work();
  };
}

export async function call(action, order = {}) {
  const body = JSON.stringify({ tab, ...order });
  const response = await fetch(`api/${action}`, { method: "POST", body }).catch(() => null);
  if (!response || response.status === 403) {
    throw new Error("fewtag is not answering. If you started it again, open its new address.");
  }
  const reply = await response.json().catch(() => ({ error: "fewtag failed. Its terminal says why." }));
  if (!response.ok) throw new Error(reply.error);
  return reply.result;
}

let fading;
export function toast(message, isError = false) {
  // An open dialog lies above everything that is not inside it.
  (document.querySelector("dialog[open]") ?? document.body).append($("toast"));
  Object.assign($("toast"), { textContent: message, hidden: false, className: isError ? "error" : "" });
  clearTimeout(fading);
  fading = setTimeout(() => ($("toast").hidden = true), isError ? 15_000 : 5_000);
}

let queue = Promise.resolve();
export const saved = () => queue;

// Changes are sent in the order made. Resolves once the page shows it, to null if it was refused.
export async function change(action, order) {
  page.unsaved++;
  queue = queue
    .then(async () => (await call(action, order)) ?? true)
    .catch((error) => (toast(error.message, true), null));
  const result = await queue;
  page.unsaved--;
  await page.refresh();
  return result;
}

addEventListener("beforeunload", (event) => page.unsaved && event.preventDefault());

// The second click of a double click must not fall on whatever the first one brought up.
let last = { timeStamp: -Infinity };
addEventListener(
  "click",
  (event) => {
    if (!event.detail) return;
    const near = Math.hypot(event.clientX - last.clientX, event.clientY - last.clientY) < 5;
    const twice = near && (event.detail > 1 || event.timeStamp - last.timeStamp < 400);
    const isEcho = event.target.matches("input") && last.target?.closest("label")?.control === event.target;
    if (twice && event.target !== last.target && !isEcho) {
      event.stopPropagation();
      event.preventDefault();
    } else last = event;
  },
  { capture: true },
);
