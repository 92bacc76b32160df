// One card of the grid: a picture, and the label that is asked about. Its size never changes.

import { element } from "./dom.js";
import { WHOLE, buildFrame, buildOutline, buildOutlines, zoomFor } from "./picture.js";
import { labelOf } from "./server.js";
import { percent } from "./wording.js";

const BUTTONS = { yes: "✓", no: "✕", skip: "–" };

export function keyOf(card) {
  return `${card.picture} ${card.label}`;
}

// Return the card as the server names it.
export function pairOf(card) {
  return [card.picture, card.label];
}

export function isAnswered(card) {
  return card.answer === "yes" || card.answer === "no";
}

export function scoreText(card) {
  if (card.gone) return "Not here";
  if (card.answer === "yes") return "Yes";
  if (card.answer === "no") return "No";
  if (card.skipped) return "Skipped";
  return card.chance === null ? "" : percent(card.chance);
}

// `namesLabel`: whether the grid mixes labels, so that each card must say which it asks about.
export function buildCard(card, namesLabel) {
  const node = element("div", { className: "card", role: "option" });
  node.append(element("div", { className: "shot", title: card.name }));
  const bar = element("div", { className: "bar" }, element("span", { className: "score" }));
  if (card.label !== null) {
    node.append(element("input", { type: "checkbox", ariaLabel: "Select", tabIndex: -1 }));
    for (const [word, sign] of Object.entries(BUTTONS)) {
      const properties = { className: word, value: word, ariaLabel: word, title: word };
      bar.append(element("button", { ...properties, tabIndex: -1 }, sign));
    }
  }
  if (namesLabel) {
    node.append(element("div", { className: "asks" }, `${labelOf(card.label).name}?`));
  }
  node.append(bar);
  return node;
}

// A card that has been seen keeps its zoom, unless a person has marked a place on it since.
export function updateCard(node, card, hasBeenSeen) {
  node.querySelector(".score").textContent = card.label === null ? card.name : scoreText(card);
  node.dataset.name = card.name;
  node.dataset.answer = card.skipped ? "skip" : card.answer;
  node.classList.toggle("tagged", card.tagged);
  node.classList.toggle("gone", card.gone);

  const shot = node.querySelector(".shot");
  const hasSameBoxes = shot.dataset.boxes === String(card.boxes);
  const hasSameEvidence = shot.dataset.evidence === String(card.evidence);
  if (hasSameBoxes && (hasBeenSeen || hasSameEvidence)) return;
  shot.dataset.boxes = String(card.boxes);
  shot.dataset.evidence = String(card.evidence);
  drawShot(shot, card);
}

function drawShot(shot, card) {
  const part = card.boxes.length > 1 ? WHOLE : zoomFor(card.boxes[0] ?? card.evidence);
  const frame = buildFrame(card, "small", part);
  frame.append(...buildOutlines(card, part));
  shot.replaceChildren(frame);
  if (part === WHOLE) return;

  // An answer is about the whole picture, so a zoomed card shows that too.
  const whole = buildFrame(card, "small");
  whole.append(buildOutline(part, "evidence"));
  whole.querySelector("img").alt = "";
  shot.append(element("div", { className: "inset" }, whole));
}
