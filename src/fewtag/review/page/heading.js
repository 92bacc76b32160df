// What stands above the cards: the label's name and progress, its tabs and its cut.

import { byId, element, replaceIfChanged } from "./dom.js";
import { go, position, sortAgain } from "./navigation.js";
import { change, groupOf, labelOf, page } from "./server.js";
import { counted, groupRule, groupText, hint, percent, progressText } from "./wording.js";

const TITLES = { questions: "Questions", unreadable: "Unreadable" };
// "Go to the cut" shows this many tagged pictures before the first that is not.
const CARDS_ABOVE_THE_CUT = 6;
let unsavedCuts = 0;

function currentLabel() {
  return labelOf(position.view.label);
}

export function drawHeading(list, isOutOfOrder) {
  const label = currentLabel();
  const { show } = position.view;
  const group = label && groupOf(label);
  byId("title").textContent = label?.written ?? TITLES[show] ?? "All pictures";
  byId("group").textContent = group ? `${group.name}: ${groupRule(group)}` : "";
  byId("hint").textContent = hint(label, show, list, isOutOfOrder);
  replaceIfChanged(byId("files"), list.files.map(buildFileRow));
  for (const id of ["label-actions", "summary", "tabs"]) byId(id).hidden = !label;
  byId("cut-bar").hidden = !label || show !== "ranked";
  byId("start-audit").hidden = !label || show !== "audit";
  if (!label) return;

  byId("progress").textContent = progressText(label);
  byId("expected").textContent = label.expected;
  byId("start-audit").textContent = label.audit ? "Start a new audit" : "Start an audit";
  byId("start-audit").disabled = !label.ranked;
  drawTabs(label, show);
  drawCut(label, group);
}

function buildFileRow([path, reason]) {
  return element("li", {}, element("b", {}, path), `: ${reason}`);
}

function drawTabs(label, show) {
  const texts = {
    ranked: "Ranked",
    questions: "Questions",
    audit: "Audit",
    yes: `Yes ${label.yes}`,
    no: `No ${label.no}`,
    skipped: `Skipped ${label.skipped}`,
    suspects: `Look wrong ${label.suspects}`,
  };
  for (const tab of byId("tabs").children) {
    tab.textContent = texts[tab.value];
    tab.ariaSelected = tab.value === show;
    tab.hidden = tab.value === "suspects" && !label.suspects && show !== "suspects";
  }
}

// In a group of which exactly one label applies, the likeliest is given, so a label has no cut.
function drawCut(label, group) {
  const hasCut = !group?.required;
  byId("cut-slider").hidden = !hasCut;
  byId("cut-note").textContent = hasCut ? "" : groupText(label, group);
  byId("cut").disabled = !label.ranked;
  byId("cut-reset").hidden = !hasCut && !label.moved;
  byId("cut-reset").disabled = !label.moved;
  byId("to-cut").hidden = !hasCut;
  byId("to-cut").disabled = !label.ranked;

  const isBeingMoved = unsavedCuts > 0 || byId("cut").matches(":active");
  if (isBeingMoved) return;
  byId("cut").value = label.cut ?? 0.5;
  byId("cut-value").textContent = label.cut === null ? "" : percent(label.cut);
}

async function moveCut(cut) {
  unsavedCuts++;
  await change("cut", { label: position.view.label, cut });
  unsavedCuts--;
  if (!unsavedCuts) page.refresh();
}

async function rename() {
  const label = currentLabel();
  const name = prompt("A new name, or name = description", label.written);
  if (name === null) return;
  // Another name gives other scores, so the cards' order would mean nothing.
  if (await change("rename", { label: label.id, name })) await sortAgain();
}

function remove() {
  const label = currentLabel();
  const question =
    `Remove “${label.name}” and its ${counted(label.answers, "answer")}? ` +
    "You can bring it back from the list of labels.";
  if (!label.answers || confirm(question)) change("remove", { label: label.id });
}

async function startAudit() {
  if (await change("audit", { label: position.view.label })) await sortAgain();
}

function goToTheCut() {
  const label = currentLabel();
  go({ label: label.id, start: Math.max(label.above - CARDS_ABOVE_THE_CUT, 0) });
}

for (const tab of byId("tabs").children) {
  tab.onclick = () => go({ label: position.view.label, show: tab.value });
}
byId("rename").onclick = rename;
byId("remove").onclick = remove;
byId("start-audit").onclick = startAudit;
byId("to-cut").onclick = goToTheCut;
byId("cut-reset").onclick = () => moveCut(null);
byId("cut").onchange = () => moveCut(Number(byId("cut").value));
byId("cut").oninput = () => {
  byId("cut-value").textContent = percent(byId("cut").value);
};
