// The opened picture: all its labels, where their evidence lies, and pointing at the thing.

import { isAnswered, standing } from "./card.js";
import { $, change, element, labelOf, page, replaceIfChanged } from "./kit.js";
import { frame, outline, outlines } from "./picture.js";

const DRAG_PIXELS = 6;
// `label` is the one that keys and pointing answer. `box` waits for a label, while there is none.
export const detail = { picture: null, label: null, box: null };
let cards = [];

export function openDetail({ picture, label, name = "" }) {
  if (picture !== detail.picture) {
    [cards, detail.box] = [[], null];
    $("stage").replaceChildren(frame({ picture, name }, "large"));
    $("stage").firstChild.append(element("div", { id: "boxes" }));
    $("detail-name").textContent = name;
    $("detail-labels").replaceChildren();
  }
  Object.assign(detail, { picture, label });
  if (!$("detail").open) $("detail").showModal();
  $("stage").focus({ preventScroll: true });
  draw();
}

export function closeDetail() {
  detail.picture = null;
  $("detail").close();
}

export function showDetail(shown) {
  if (!shown || shown.picture !== detail.picture) return;
  cards = shown.cards;
  $("detail-name").textContent = shown.name;
  if (!labelOf(detail.label)) detail.label = null;
  draw();
}

function draw(isChosen = false) {
  const rows = $("detail-labels");
  const isNew = String([...rows.children].map((row) => row.dataset.label)) !== String(cards.map((card) => card.label));
  if (isNew) rows.replaceChildren(...cards.map(buildRow));
  cards.forEach((card, at) => {
    const row = rows.children[at];
    row.className = `detail-row ${card.tagged ? "tagged" : ""} ${card.label === detail.label ? "shown" : ""}`;
    row.querySelector(".name").textContent = labelOf(card.label).name;
    row.querySelector(".score").textContent = isAnswered(card) ? "" : standing(card);
    row.querySelector(".clear").disabled = !isAnswered(card) && !card.skipped;
    for (const word of ["yes", "no"]) row.querySelector(`.${word}`).ariaPressed = card.answer === word;
  });
  const shown = rows.querySelector(".shown");
  if (shown && (isNew || isChosen)) rows.scrollTop = shown.offsetTop - rows.clientHeight / 2;
  const card = cards.find((one) => one.label === detail.label);
  if (!dragging) replaceIfChanged($("boxes"), detail.box ? [outline(detail.box, "marked")] : card ? outlines(card) : []);
  $("where").textContent = advice(card);
}

function advice(card) {
  if (detail.box) return "What is that? Say yes to a label, or type a new one.";
  if (!card) return "Drag a box around the thing, or click on it. Then give it a label.";
  const evidence = card.evidence && !card.boxes.length ? "The dashed box is the tagger's best evidence. " : "";
  return `${evidence}Drag a box around “${labelOf(card.label).name}”, or click on it: that is a yes with a place.`;
}

function buildRow({ label }) {
  const choose = () => ((detail.label = label), draw());
  const button = (word, text) => element("button", { className: word, onclick: () => (choose(), answerOpened(word)) }, text);
  const name = element("button", { className: "name", onclick: choose });
  const row = element("div", {}, name, element("span", { className: "score" }), button("yes", "Yes"), button("no", "No"), button("clear", "Clear"));
  row.dataset.label = label;
  return row;
}

export function answerOpened(word) {
  if (detail.label === null || !$("stage").querySelector(".loaded")) return;
  const box = word === "yes" ? detail.box : null;
  detail.box = null;
  change("answer", { word, box, cards: [[detail.picture, detail.label]] });
}

export function nextLabel(step) {
  const { labels } = page.overview;
  const at = labels.findIndex((label) => label.id === detail.label);
  detail.label = labels[Math.min(Math.max(at + step, 0), labels.length - 1)]?.id ?? null;
  draw(true);
}

let dragging = null;
let dragged = false;

function boxBetween(from, to) {
  const { left, top, width, height } = $("stage").firstChild.getBoundingClientRect();
  const fraction = (offset, size) => Number(Math.min(Math.max(offset / size, 0), 1).toFixed(4));
  const [xs, ys] = [[from, to].map((at) => fraction(at.clientX - left, width)), [from, to].map((at) => fraction(at.clientY - top, height))];
  return [Math.min(...xs), Math.min(...ys), Math.max(...xs), Math.max(...ys)];
}

function point(box) {
  detail.box = box;
  $("boxes").append(outline(box, "marked"));
  if (detail.label !== null) return answerOpened("yes");
  draw();
  if (!page.overview.labels.length) $("label-here").focus();
}

const isOnPicture = (event) => Boolean(event.target.closest(".frame.loaded"));
const isFar = (event) => Math.hypot(event.clientX - dragging.clientX, event.clientY - dragging.clientY) >= DRAG_PIXELS;

$("stage").onpointerdown = (event) => {
  dragged = false;
  dragging = event.isPrimary && !event.button && isOnPicture(event) ? event : null;
  if (dragging) event.target.setPointerCapture(event.pointerId);
};
$("stage").onpointermove = (event) => {
  if (!dragging || !isFar(event)) return;
  $("boxes").querySelector(".drawing")?.remove();
  $("boxes").append(outline(boxBetween(dragging, event), "marked drawing"));
};
$("stage").onpointerup = $("stage").onpointercancel = (event) => {
  if (!dragging) return;
  const box = boxBetween(dragging, event);
  dragged = event.type === "pointerup" && isFar(event) && dragging.target.isConnected;
  dragging = null;
  if (dragged) point(box);
  else draw();
};
// A point is taken from the click, which a double click on a card never delivers here.
$("stage").onclick = (event) => !dragged && event.detail < 2 && isOnPicture(event) && point(boxBetween(event, event));
