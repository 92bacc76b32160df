// The dialogs for groups and for exports.

import { $, call, change, element, labelOf, onSubmit, page, replaceIfChanged, saved } from "./kit.js";
import { groupRule } from "./wording.js";

export function drawGroups() {
  const { groups, labels } = page.overview;
  const grouped = groups.flatMap((group) => group.labels);
  const row = (group) =>
    element(
      "div",
      { className: "row" },
      element("p", {}, element("b", {}, group.name), `: ${groupRule(group)} of ${group.labels.map((id) => labelOf(id).name).join(", ")}`),
      element("button", { className: "quiet", onclick: () => change("ungroup", { name: group.name }) }, "Ungroup"),
    );
  const choice = ({ id, name }) => element("label", {}, element("input", { type: "checkbox", value: id }), name);
  replaceIfChanged($("group-list"), groups.map(row));
  replaceIfChanged($("group-labels"), labels.filter(({ id }) => !grouped.includes(id)).map(choice));
}

onSubmit("group-form", async () => {
  const labels = [...$("group-labels").querySelectorAll(":checked")].map((box) => Number(box.value));
  const required = $("group-rule").value === "exactly";
  if (await change("group", { name: $("group-name").value, labels, required })) $("group-form").reset();
});

onSubmit("export-form", async () => {
  const button = $("export-form").querySelector("button");
  [button.disabled, $("exported").textContent] = [true, "Writing…"];
  await saved();
  $("exported").textContent = await call("export", { name: $("kind").value }).catch((error) => error.message);
  button.disabled = false;
});

$("open-export").onclick = () => {
  $("exported").textContent = "";
  $("export").showModal();
};
for (const id of ["export", "groups"]) $(id).querySelector(".close").onclick = () => $(id).close();
