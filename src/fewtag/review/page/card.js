// One card of the grid. What changes on it never changes its size.

import { element, labelOf, percent } from "./kit.js";
import { WHOLE, frame, outline, outlines, zoomFor } from "./picture.js";

export const keyOf = (card) => `${card.picture} ${card.label}`;
export const isAnswered = (card) => ["yes", "no"].includes(card.answer);

export function standing(card) {
  if (card.gone) return "Not here";
  if (isAnswered(card)) return card.answer === "yes" ? "Yes" : "No";
  if (card.skipped) return "Skipped";
  return card.chance === null ? "" : percent(card.chance);
}

export function buildCard(card, withLabel) {
  const button = (word, text) => element("button", { className: word, value: word, ariaLabel: word, title: word, tabIndex: -1 }, text);
  const asks = card.label !== null;
  return element(
    "div",
    { className: "card", role: "option" },
    element("div", { className: "shot", title: card.name }),
    asks && element("input", { type: "checkbox", ariaLabel: "Select", tabIndex: -1 }),
    withLabel && element("div", { className: "asks" }, `${labelOf(card.label).name}?`),
    element("div", { className: "bar" }, element("span", { className: "score" }), ...(asks ? [button("yes", "✓"), button("no", "✕"), button("skip", "–")] : [])),
  );
}

// A card that has been `seen` keeps its zoom, unless a person has marked a place on it since.
export function updateCard(node, card, seen) {
  node.querySelector(".score").textContent = card.label === null ? card.name : standing(card);
  Object.assign(node.dataset, { name: card.name, answer: card.skipped ? "skip" : card.answer });
  node.classList.toggle("tagged", card.tagged);
  node.classList.toggle("gone", card.gone);
  const shot = node.querySelector(".shot");
  const [marked, evidence] = [String(card.boxes), String(card.evidence)];
  if (shot.dataset.marked === marked && (seen || shot.dataset.evidence === evidence)) return;
  Object.assign(shot.dataset, { marked, evidence });
  const part = card.boxes.length > 1 ? WHOLE : zoomFor(card.boxes[0] ?? card.evidence);
  const main = frame(card, "small", part);
  main.append(...outlines(card, part));
  shot.replaceChildren(main);
  // An answer is about the whole picture, so a zoomed card shows that too.
  if (part !== WHOLE) {
    const whole = frame(card, "small");
    whole.append(outline(part, "evidence"));
    whole.querySelector("img").alt = "";
    shot.append(element("div", { className: "inset" }, whole));
  }
}
