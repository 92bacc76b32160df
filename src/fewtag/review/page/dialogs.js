// The dialogs for groups and for exports.

import { byId, element, onSubmit, replaceIfChanged } from "./dom.js";
import { allSaved, call, change, groupOf, labelOf, page } from "./server.js";
import { counted, groupRule } from "./wording.js";

export function drawDialogs() {
  const { groups, labels, file } = page.overview;
  const ungrouped = labels.filter((label) => !groupOf(label));
  replaceIfChanged(byId("group-list"), groups.map(buildGroupRow));
  replaceIfChanged(byId("group-labels"), ungrouped.map(buildCheckbox));
  byId("kept").textContent = `Every answer is already saved in ${file}`;
}

function buildGroupRow(group) {
  const names = group.labels.map((id) => labelOf(id).name).join(", ");
  const text = element("p", {}, element("b", {}, group.name), `: ${groupRule(group)} of ${names}`);
  const button = element("button", { className: "quiet" }, "Ungroup");
  button.onclick = () => change("ungroup", { name: group.name });
  return element("div", { className: "row" }, text, button);
}

function buildCheckbox(label) {
  return element("label", {}, element("input", { type: "checkbox", value: label.id }), label.name);
}

async function makeGroup() {
  const checked = [...byId("group-labels").querySelectorAll(":checked")];
  const saved = await change("group", {
    name: byId("group-name").value,
    labels: checked.map((checkbox) => Number(checkbox.value)),
    required: byId("group-rule").value === "exactly",
  });
  if (saved) byId("group-form").reset();
}

async function writeExport() {
  const lost = page.overview.lost_with_tagger;
  const question =
    `The saved tagger is gone, with ${counted(lost, "example")}. ` +
    "Export what the rest of the answers give?";
  if (lost && !confirm(question)) return;

  const button = byId("export-form").querySelector("button");
  const outcome = byId("exported");
  button.disabled = true;
  outcome.textContent = "Writing…";
  await allSaved();
  try {
    outcome.textContent = await call("export", { name: byId("kind").value, anyway: lost > 0 });
  } catch (error) {
    outcome.textContent = error.message;
  }
  button.disabled = false;
}

onSubmit("group-form", makeGroup);
onSubmit("export-form", writeExport);
byId("open-export").onclick = () => {
  byId("exported").textContent = "";
  byId("export").showModal();
};
for (const dialog of [byId("export"), byId("groups")]) {
  dialog.querySelector(".close").onclick = () => dialog.close();
}
