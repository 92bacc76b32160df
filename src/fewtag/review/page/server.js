// Talking to the server, and what it last said.

import { toast } from "./dom.js";

export const page = {
  overview: { version: -1, labels: [], groups: [] },
  // Asks the server again and draws the page. app.js sets it.
  refresh: null,
  changesSent: 0,
};

// Undo takes back this tab's changes. A reload keeps the name; a duplicated tab gets its own.
const tab = sessionStorage.getItem("tab") ?? crypto.randomUUID();
addEventListener("pagehide", () => sessionStorage.setItem("tab", tab));
addEventListener("pageshow", () => sessionStorage.removeItem("tab"));

let lastChange = Promise.resolve();
let unsavedChanges = 0;

export function labelOf(id) {
  return page.overview.labels.find((label) => label.id === id);
}

export function groupOf(label) {
  return page.overview.groups.find((group) => group.labels.includes(label.id));
}

// Return the result of one request, or throw an error that a person can read.
export async function call(action, fields = {}) {
  const body = JSON.stringify({ tab, ...fields });
  const response = await fetch(`api/${action}`, { method: "POST", body }).catch(() => null);
  if (!response || response.status === 403) {
    throw new Error("fewtag is not answering. If you started it again, open its new address.");
  }
  const reply = await response.json().catch(() => ({ error: "fewtag failed. See its terminal." }));
  if (!response.ok) throw new Error(reply.error);
  return reply.result;
}

// Send a change after all earlier ones. Once the page shows it, return its result, or null if it
// was refused.
export async function change(action, fields) {
  page.changesSent++;
  unsavedChanges++;
  lastChange = lastChange.then(() => send(action, fields));
  const result = await lastChange;
  unsavedChanges--;
  await page.refresh();
  return result;
}

async function send(action, fields) {
  try {
    const result = await call(action, fields);
    if (result.notice) toast(result.notice);
    return result;
  } catch (error) {
    toast(error.message, true);
    return null;
  }
}

// Resolves once every change so far has been saved or refused.
export function allSaved() {
  return lastChange;
}

addEventListener("beforeunload", (event) => {
  if (unsavedChanges) event.preventDefault();
});
