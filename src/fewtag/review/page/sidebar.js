// The list of labels, and of the places that are about all of them.

import { byId, element, onSubmit, replaceIfChanged } from "./dom.js";
import { HOME, go, position } from "./navigation.js";
import { change, page } from "./server.js";
import { counted, number } from "./wording.js";

const PIXELS_BEFORE_CURRENT = 120;

export function drawSidebar() {
  const { labels, removed, unreadable, choices } = page.overview;
  const entries = [buildLink("All pictures", "", HOME)];
  if (labels.length) entries.push(buildLink("Questions", "", { show: "questions" }));
  if (unreadable) entries.push(buildLink("Unreadable", number(unreadable), { show: "unreadable" }));
  if (labels.length > 1) {
    const onclick = () => byId("groups").showModal();
    const properties = { id: "open-groups", className: "place", onclick };
    entries.push(element("button", properties, "Groups…"));
  }
  if (labels.length) entries.push(element("hr"));
  for (const label of labels) {
    entries.push(buildLink(label.name, tagCount(label), { label: label.id }));
  }
  if (removed.length) entries.push(element("hr"), ...removed.map(buildRestoreButton));
  replaceIfChanged(byId("places"), entries);
  byId("choices").textContent = choices.join(" ");
}

// On a phone the labels are one row, which scrolls sideways.
export function scrollToCurrentLabel() {
  const current = byId("places").querySelector("[aria-current=true]");
  if (current) byId("places").scrollLeft = current.offsetLeft - PIXELS_BEFORE_CURRENT;
}

function tagCount(label) {
  if (!label.ranked) return "";
  if (label.scored < page.overview.total) return `${number(label.tagged)} so far`;
  return number(label.tagged);
}

function buildLink(text, count, target) {
  const { label, show } = position.view;
  const isCurrent = target.label ? target.label === label : !label && target.show === show;
  const link = element("button", { className: "place", ariaCurrent: isCurrent });
  link.append(element("span", {}, text), element("small", {}, count));
  link.dataset.label = target.label ?? "";
  link.onclick = () => go(target);
  return link;
}

function buildRestoreButton(label) {
  const title = `Removed, with ${counted(label.answers, "answer")}`;
  const button = element("button", { className: "place removed", title });
  button.append(element("span", {}, `Bring back “${label.name}”`));
  button.dataset.removed = label.id;
  button.onclick = async () => {
    if (await change("restore", { label: label.id })) await go({ label: label.id });
  };
  return button;
}

async function addLabel() {
  const field = byId("new-label");
  const result = await change("add", { name: field.value });
  if (!result) return;
  field.value = "";
  await go({ label: result.label });
}

onSubmit("add", addLabel);
