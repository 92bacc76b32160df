// Building elements. Users' text only ever becomes text nodes.

const NOTICE_MILLISECONDS = 5_000;
const ERROR_MILLISECONDS = 15_000;
let toastTimer;

export function byId(id) {
  return document.getElementById(id);
}

// Return a new element. Children that are null or empty are left out.
export function element(tag, properties = {}, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children.filter(Boolean));
  return node;
}

// Replacing a button between its press and its release would swallow the click.
export function replaceIfChanged(parent, children) {
  const isSame =
    children.length === parent.children.length &&
    children.every((child, index) => child.isEqualNode(parent.children[index]));
  if (!isSame) parent.replaceChildren(...children);
}

export function onSubmit(id, handle) {
  byId(id).onsubmit = (event) => {
    event.preventDefault();
    handle();
  };
}

// Show a message for a few seconds.
export function toast(message, isError = false) {
  const node = byId("toast");
  // An open dialog lies above everything that is not inside it.
  const parent = document.querySelector("dialog[open]") ?? document.body;
  parent.append(node);
  node.textContent = message;
  node.className = isError ? "error" : "";
  node.hidden = false;
  clearTimeout(toastTimer);
  const duration = isError ? ERROR_MILLISECONDS : NOTICE_MILLISECONDS;
  toastTimer = setTimeout(() => (node.hidden = true), duration);
}

export function clamp(value, lowest, highest) {
  return Math.min(Math.max(value, lowest), highest);
}
