// The page's frame: the labels, the tabs, the cut, the audit and the export.

import { $, call, change, element, number, percent, toast, undo } from "./kit.js";
import { heldQuestion, press, resetCards, say, showCards } from "./cards.js";
import { complain, opened, refreshDetail } from "./detail.js";

const PAGE = 60;
const POLL_MILLISECONDS = { busy: 80, idle: 600 };
let view = { label: null, show: "ranked", start: 0 };
let overview = { version: -1, labels: [] };
let newest = 0;
const current = () => overview.labels.find((label) => label.name === view.label);

function go(place) {
  view = { ...view, start: 0, ...place };
  resetCards();
  document.activeElement.blur();
  scrollTo(0, 0);
  return refresh();
}

async function refresh() {
  const ticket = ++newest;
  try {
    const fresh = await call("overview");
    if (ticket !== newest) return;
    overview = fresh;
    if (view.label !== null && !current()) view = { label: null, show: "ranked", start: 0 };
    const toHold = () => (["ranked", "questions"].includes(view.show) ? heldQuestion() : null);
    const held = toHold();
    const grid = await call("grid", { ...view, held });
    if (ticket !== newest) return;
    if (String(held) !== String(toHold())) return refresh();
    view.start = grid.start;
    drawFrame();
    drawView(grid);
    await refreshDetail();
  } catch (error) {
    toast(error.message);
  }
}

function drawFrame() {
  const { encoded, total, unreadable, busy, problem, labels } = overview;
  const pictures = encoded < total ? `Encoding ${number(encoded)} of ${number(total)}` : `${number(total)} pictures`;
  $("status").textContent = problem ?? [pictures, unreadable && `${number(unreadable)} unreadable`, busy && "ranking…"].filter(Boolean).join(" · ");
  $("status").dataset.busy = busy || encoded < total;
  $("kept").textContent = `Every answer is already saved in ${overview.file}`;
  $("open-export").disabled = !labels.length;
  const place = (text, count, to, here) =>
    element("button", { className: "place", ariaCurrent: here, title: text, onclick: () => go(to) }, element("span", {}, text), element("small", {}, count));
  const asking = view.label === null && view.show === "questions";
  replaceIfChanged($("places"), [
    place("All pictures", "", { label: null, show: "ranked" }, view.label === null && !asking),
    ...(labels.length ? [place("Questions", "", { label: null, show: "questions" }, asking), element("hr")] : []),
    ...labels.map((label) => place(label.name, number(label.tagged + label.yes), { label: label.name, show: "ranked" }, label.name === view.label)),
  ]);
}

// Replacing a button between press and release would swallow the click.
function replaceIfChanged(parent, children) {
  const alike = (child, at) => child.isEqualNode(parent.children[at]);
  if (children.length !== parent.children.length || !children.every(alike)) parent.replaceChildren(...children);
}

function drawView(grid) {
  const label = current();
  const ranked = Boolean(label?.ranked) && view.show === "ranked";
  $("title").textContent = label?.written ?? (view.show === "questions" ? "Questions" : "All pictures");
  $("label-actions").hidden = $("tabs").hidden = !label;
  const tabs = label ? { ranked: "Ranked", questions: "Questions", audit: "Audit", yes: `Yes ${label.yes}`, no: `No ${label.no}` } : {};
  replaceIfChanged($("tabs"), Object.entries(tabs).map(([show, text]) => element("button", { role: "tab", ariaSelected: show === view.show, onclick: () => go({ show }) }, text)));
  $("cut-bar").hidden = !ranked;
  if (ranked && !$("cut").matches(":active")) {
    $("cut").value = label.cut;
    $("cut-value").textContent = `${percent(label.cut)} · tags ${number(label.tagged)} more`;
    $("cut-reset").hidden = !label.moved;
  }
  $("hint").textContent = hint(label, grid);
  $("audit").hidden = !label || view.show !== "audit";
  if (label) drawEstimate(label);
  const withLabel = !label && view.show === "questions";
  const cards = grid.held ? [grid.held, ...grid.cards] : grid.cards;
  if (ranked && grid.held) cards.sort((a, b) => b.chance - a.chance);
  // The best questions come right after the one in focus.
  const inFocus = (card) => String([card.id, card.label]) === String(heldQuestion());
  if (view.show === "questions") cards.sort((a, b) => inFocus(b) - inFocus(a));
  const cut = ranked && label.tagged >= grid.start ? cards.filter((card) => card.tagged).length : null;
  showCards(cards, { cut, withLabel, blind: view.show === "audit" });
  $("pager").hidden = grid.total <= PAGE;
  $("range").textContent = `${number(grid.start + 1)}–${number(grid.start + grid.cards.length)} of ${number(grid.total)}`;
  $("previous").disabled = !grid.start;
  $("next").disabled = grid.start + PAGE >= grid.total;
}

function hint(label, grid) {
  if (view.show === "audit") return "Pictures drawn at random. Answer them in order: about thirty give a first estimate.";
  if (label && !label.ranked) {
    return $("status").dataset.busy === "true" ? "Looking for it…" : "The name alone is not enough. Say yes to a picture that shows it.";
  }
  if (view.show === "questions") return grid.total ? "These answers teach the tagger the most." : "There is nothing to ask yet.";
  if (!label) return "Type a label, or click a picture to start a label from it.";
  if (!grid.total) return "No pictures here.";
  return label.unreliable ? "The answers so far do not look alike to the tagger. Do not trust these tags yet." : "";
}

function drawEstimate({ audit, cut }) {
  const figure = (name, share) =>
    element("span", { className: "figure" }, `${name} `, element("b", {}, share ? percent(share.value) : "–"), share && ` (${percent(share.low)} to ${percent(share.high)})`);
  const note = audit && `95% intervals from ${audit.answers} answers, for the tags as they were when the audit began, at a cut of ${percent(audit.cut)}.`;
  $("estimate").replaceChildren(...(audit ? [figure("Precision", audit.precision), figure("Recall", audit.recall), element("small", {}, note)] : []));
  $("start-audit").textContent = audit ? "Start a new audit" : "Start an audit";
  $("start-audit").disabled = cut === null;
}

function addLabel(input, id, report) {
  const name = input.value;
  change(async () => {
    const label = await call("add", { name, id });
    input.value = "";
    $("detail").close();
    await go({ label, show: "ranked" });
    return () => call("remove", { label });
  }, report);
}

function moveCut(cut) {
  const { name: label, moved, cut: before } = current();
  $("cut").blur();
  change(async () => (await call("cut", { label, cut }), () => call("cut", { label, cut: moved ? before : null })));
}

const onSubmit = (id, work) => ($(id).onsubmit = (event) => (event.preventDefault(), work()));
onSubmit("add", () => addLabel($("new-label"), null, toast));
onSubmit("add-here", () => addLabel($("label-here"), opened, complain));
onSubmit("export-form", async () => {
  const button = $("export-form").querySelector("button");
  [button.disabled, $("exported").textContent] = [true, "Writing…"];
  $("exported").textContent = await call("export", { name: $("kind").value }).catch((error) => error.message);
  button.disabled = false;
});
$("rename").onclick = () => {
  const { name: label, written } = current();
  const name = prompt("A new name, or name = description", written);
  if (name === null) return;
  const rename = async (label, name) => (view.label = await call("rename", { label, name }));
  change(async () => {
    const renamed = await rename(label, name);
    return () => rename(renamed, written);
  });
};
$("remove").onclick = () => {
  const { name: label, yes, no } = current();
  if (yes + no && !confirm(`Remove “${label}” and its ${yes + no} answers?`)) return;
  change(async () => (await call("remove", { label }), () => call("restore", { label })));
};
$("cut").oninput = () => ($("cut-value").textContent = percent($("cut").value));
$("cut").onchange = () => moveCut(Number($("cut").value));
$("cut-reset").onclick = () => moveCut(null);
$("to-cut").onclick = async () => {
  await go({ start: Math.max(current().tagged - PAGE / 2, 0) });
  document.querySelector(".cut-line")?.scrollIntoView({ block: "center" });
};
$("start-audit").onclick = (event) => (event.target.blur(), change(() => call("audit", { label: view.label })));
$("previous").onclick = () => go({ start: Math.max(view.start - PAGE, 0) });
$("next").onclick = () => go({ start: view.start + PAGE });
$("undo").onclick = (event) => (event.target.blur(), undo());
$("open-export").onclick = () => (($("exported").textContent = ""), $("export").showModal());
for (const button of $("keys").querySelectorAll("button")) button.onclick = () => (button.blur(), say(button.dataset.answer));
for (const button of document.querySelectorAll(".close")) button.onclick = () => button.closest("dialog").close();

addEventListener("changed", (event) => (event.detail(), refresh()));
addEventListener("keydown", (event) => {
  const onControl = event.target.matches("button:not([tabindex])") && [" ", "Enter"].includes(event.key);
  if (onControl || event.target.matches("input, select") || document.querySelector("dialog[open]")) return;
  if (event.key.toLowerCase() === "z") undo();
  else if (!event.ctrlKey && !event.metaKey && !event.altKey) press(event);
});

// Polling also shows what another tab has done.
for (;;) {
  try {
    if ((await call("version")) !== overview.version) await refresh();
  } catch (error) {
    $("status").textContent = error.message;
  }
  await new Promise((wake) => setTimeout(wake, POLL_MILLISECONDS[overview.busy ? "busy" : "idle"]));
}
