// The page's frame: the labels, the tabs, the cut and the audit.

import { detail, showDetail } from "./detail.js";
import { drawGroups } from "./dialogs.js";
import { grid, gridTop, held, showCards } from "./grid.js";
import "./keys.js";
import { $, call, change, counted, element, labelOf, number, onSubmit, page, percent, replaceIfChanged } from "./kit.js";
import { HOME, close, followAddress, go, open, place } from "./place.js";
import { estimate, groupRule, hint, progress, status } from "./wording.js";

const POLL_MILLISECONDS = { busy: 100, idle: 500 };
const current = () => labelOf(place.view.label);
let listing;
let activity = "";
let drawn = 0;
let movingCut = 0;

let latest = Promise.resolve();
let waiting = null;
// One request at a time. It resolves once the page shows a state no older than the call.
page.refresh = () => (waiting ??= latest = latest.then(() => ((waiting = null), draw()).catch(showFailure)));

function showFailure(error) {
  $("status").textContent = error.message;
  page.overview.version = -1;
}

async function draw() {
  const [{ view, visit }, { picture }] = [place, detail];
  const shown = await call("view", { ...view, held: held(), picture });
  if (visit !== place.visit) return;
  page.overview = shown.overview;
  if (!shown.grid) return void go(HOME, {}, true);
  listing = shown.grid;
  holdingStill(visit === drawn && grid.cards.length, () => (drawFrame(), drawHeading()));
  // On a phone the labels are one row, which scrolls sideways.
  if (visit !== drawn) $("places").scrollLeft = $("places").querySelector("[aria-current=true]")?.offsetLeft - 120;
  drawn = visit;
  showCards(listing.held, listing.cards, listing.size, !view.label && view.show === "questions");
  drawPager();
  if (place.top !== null && grid.cards.length) {
    scrollBy(0, gridTop() - place.top);
    place.top = null;
  }
  if (picture && picture === detail.picture && !shown.details) close();
  showDetail(shown.details);
  drawGroups();
}

// Text above the cards may grow or shrink, and the cards must not move with it.
function holdingStill(isHeld, redraw) {
  const before = gridTop();
  $("heading").style.minHeight = isHeld ? `${$("heading").getBoundingClientRect().height}px` : "";
  redraw();
  if (isHeld) scrollBy(0, gridTop() - before);
}

function drawStatus() {
  const text = status(page.overview, activity);
  if (text !== $("status").textContent) $("status").textContent = $("status").title = text;
}

function drawFrame() {
  const { overview } = page;
  drawStatus();
  $("choices").textContent = overview.choices.join(" ");
  $("kept").textContent = `Every answer is already saved in ${overview.file}`;
  $("open-export").disabled = !overview.labels.length;
  for (const direction of ["undo", "redo"]) {
    Object.assign($(direction), { disabled: !overview[direction], title: overview[direction] ?? "" });
  }
  const link = (text, count, to, here = !place.view.label && place.view.show === to.show) => {
    const made = element("button", { className: "place", ariaCurrent: here, onclick: () => go(to) }, element("span", {}, text), element("small", {}, count));
    made.dataset.label = to.label ?? "";
    return made;
  };
  const count = (label) => `${label.ranked ? number(label.tagged) : ""}${label.drift.settled ? " ✓" : ""}`;
  const links = [
    link("All pictures", "", HOME),
    overview.labels.length && link("Questions", "", { show: "questions" }),
    overview.unreadable && link("Unreadable", number(overview.unreadable), { show: "unreadable" }),
    overview.labels.length > 1 && element("button", { id: "open-groups", className: "place", onclick: () => $("groups").showModal() }, "Groups…"),
    overview.labels.length && element("hr"),
    ...overview.labels.map((label) => link(label.name, count(label), { label: label.id }, label.id === place.view.label)),
  ];
  replaceIfChanged($("places"), links.filter(Boolean));
}

function drawHeading() {
  const [label, { show }] = [current(), place.view];
  const group = page.overview.groups.find((one) => one.labels.includes(label?.id));
  $("title").textContent = label?.written ?? { questions: "Questions", unreadable: "Unreadable" }[show] ?? "All pictures";
  $("group").textContent = group ? `${group.name}: ${groupRule(group)}` : "";
  $("label-actions").hidden = $("tabs").hidden = $("progress").hidden = !label;
  $("keys").hidden = !label && show !== "questions";
  $("cut-bar").hidden = !label || show !== "ranked";
  $("audit").hidden = !label || show !== "audit";
  $("hint").textContent = hint(label, show, listing);
  replaceIfChanged($("files"), listing.files.map(([name, reason]) => element("li", {}, element("b", {}, name), `: ${reason}`)));
  if (!label) return;
  const tabs = { ranked: "Ranked", questions: "Questions", audit: "Audit", yes: `Yes ${label.yes}`, no: `No ${label.no}`, skipped: `Skipped ${label.skipped}` };
  for (const button of $("tabs").children) Object.assign(button, { textContent: tabs[button.value], ariaSelected: button.value === show });
  $("progress").textContent = progress(label, page.overview);
  $("cut").disabled = $("to-cut").disabled = $("start-audit").disabled = !label.ranked;
  $("cut-reset").disabled = !label.moved;
  if (!movingCut && !$("cut").matches(":active")) {
    $("cut").value = label.cut ?? 0.5;
    $("cut-value").textContent = label.cut === null ? "" : percent(label.cut);
  }
  replaceIfChanged($("estimate"), estimate(label));
  $("start-audit").textContent = label.audit ? "Start a new audit" : "Start an audit";
}

// Cards that were answered have left the list, so they do not count towards the next page.
const nextStart = () => listing.start + grid.cards.filter((card) => card.belongs).length;

function drawPager() {
  $("previous").disabled = !listing.start;
  $("next").disabled = nextStart() >= listing.total;
  $("pager").hidden = $("previous").disabled && $("next").disabled;
  $("range").textContent = `${number(Math.max(listing.total - nextStart(), 0))} more`;
}

async function addLabel(input, where = {}) {
  const label = await change("add", { name: input.value, ...where });
  if (!label) return;
  input.value = "";
  await go({ label });
}

async function moveCut(cut) {
  movingCut++;
  await change("cut", { label: place.view.label, cut });
  if (!--movingCut) page.refresh();
}

grid.open = open;
onSubmit("add", () => addLabel($("new-label")));
onSubmit("add-here", () => addLabel($("label-here"), { picture: detail.picture, box: detail.box }));
for (const button of $("tabs").children) button.onclick = () => go({ label: place.view.label, show: button.value });
$("rename").onclick = () => {
  const { id: label, written } = current();
  const name = prompt("A new name, or name = description", written);
  if (name !== null) change("rename", { label, name });
};
$("remove").onclick = () => {
  const { id: label, name, yes, no, missing } = current();
  const answers = yes + no + missing;
  if (!answers || confirm(`Remove “${name}” and its ${counted(answers, "answer")}? Undo brings them back.`)) change("remove", { label });
};
$("cut").oninput = () => ($("cut-value").textContent = percent($("cut").value));
$("cut").onchange = () => moveCut(Number($("cut").value));
$("cut-reset").onclick = () => moveCut(null);
$("to-cut").onclick = () => go({ ...place.view, start: Math.max(current().above - 6, 0) });
$("start-audit").onclick = async () => (await change("audit", { label: place.view.label })) && go({ ...place.view, start: 0 });
$("previous").onclick = () => go({ ...place.view, start: Math.max(listing.start - listing.size, 0) });
$("next").onclick = () => go({ ...place.view, start: nextStart() });
$("detail").querySelector(".close").onclick = close;
$("detail").oncancel = close;
$("detail").onclose = () => $("detail").open || close();

// Polling also shows what another tab has done.
async function poll() {
  try {
    let version;
    [version, activity] = await call("version");
    if (version !== page.overview.version) await page.refresh();
    else drawStatus();
  } catch (error) {
    showFailure(error);
  }
  setTimeout(poll, POLL_MILLISECONDS[page.overview.busy ? "busy" : "idle"]);
}
followAddress().then(poll);
