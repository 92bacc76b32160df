// The grid holds still: a card that has been in view keeps its place until the person moves on.
// Only the cards further down follow each new ranking.

import { buildCard, keyOf, pairOf, updateCard } from "./card.js";
import { byId } from "./dom.js";

// A card is in view when this share of its picture is.
const IN_VIEW_SHARE = 0.6;
// The order is out of date when a card scores this much above one before it.
const OUT_OF_ORDER_GAP = 0.2;

// A card is named by its `keyOf`.
export const grid = {
  cards: [],
  // The card that a key answers: undefined until the first arrive, and null after the last.
  focused: undefined,
  selected: new Set(),
  // The cards whose answers are on their way to the server, each with its reply.
  saving: new Map(),
};
const nodes = new Map();
// The cards that fewtag put here by their scores or at random, while they were unanswered.
let offered = new Set();
let seenCount = 0;
let firstCards = [];

// Empty the grid. `memory` is what `rememberGrid` gave, if the grid is to begin with those cards.
export function resetGrid(memory = {}) {
  grid.cards = [];
  grid.focused = memory.focused;
  grid.selected.clear();
  nodes.clear();
  offered = new Set(memory.offered);
  seenCount = 0;
  firstCards = memory.cards ?? [];
  byId("cards").replaceChildren();
  drawMarks();
}

export function rememberGrid() {
  const cards = grid.cards.length ? heldCards().slice(0, seenCount) : firstCards;
  return { cards, focused: grid.focused, offered: [...offered] };
}

// Return the cards whose present state the server must send, wherever they rank now.
export function heldCards() {
  return grid.cards.length ? grid.cards.map(pairOf) : firstCards;
}

export function offeredCards() {
  return grid.cards.filter((card) => offered.has(keyOf(card))).map(pairOf);
}

// `list.held` has the cards that `heldCards` named, and `list.cards` the page as it ranks now.
export function showCards(list, namesLabel) {
  noteSeen();
  const kept = grid.cards.length ? seenCardsUpdated(list) : list.held;
  const keptKeys = new Set(kept.map(keyOf));
  const room = Math.max(list.size - kept.length, 0);
  const added = list.cards.filter((card) => !keptKeys.has(keyOf(card))).slice(0, room);
  if (list.is_offered) added.forEach((card) => offered.add(keyOf(card)));
  grid.cards = [...kept, ...added];
  drawNodes(namesLabel);

  seenCount = kept.length;
  if (grid.focused !== null && !nodes.has(grid.focused)) {
    grid.focused = grid.cards.length ? keyOf(grid.cards[0]) : undefined;
  }
  noteSeen();
  drawMarks();
}

function seenCardsUpdated(list) {
  const latest = new Map([...list.cards, ...list.held].map((card) => [keyOf(card), card]));
  const seen = grid.cards.slice(0, seenCount);
  return seen.map((card) => latest.get(keyOf(card)) ?? { ...card, gone: true });
}

function drawNodes(namesLabel) {
  const keys = new Set(grid.cards.map(keyOf));
  for (const [key, node] of nodes) {
    if (keys.has(key)) continue;
    node.remove();
    nodes.delete(key);
  }
  const container = byId("cards");
  for (const [index, card] of grid.cards.entries()) {
    const isNew = !nodes.has(keyOf(card));
    if (isNew) nodes.set(keyOf(card), buildCard(card, namesLabel));
    const node = nodes.get(keyOf(card));
    updateCard(node, card, !isNew && index < seenCount);
    const occupant = container.children[index];
    if (occupant !== node) container.insertBefore(node, occupant);
  }
}

// Show which cards are focused, selected or being saved.
export function drawMarks() {
  for (const [key, node] of nodes) {
    node.classList.toggle("focused", key === grid.focused);
    node.dataset.saving = grid.saving.get(key)?.word ?? "";
    node.ariaSelected = grid.selected.has(key);
    const checkbox = node.querySelector("input");
    if (checkbox) checkbox.checked = grid.selected.has(key);
  }
  byId("chosen").textContent = grid.selected.size ? `${grid.selected.size} selected` : "";
}

// Return whether the card still waits for an answer in this list.
export function isWaiting(card) {
  return card.belongs && !card.gone && !grid.saving.has(keyOf(card));
}

// Return whether holding the cards still has left them far from the order of their scores.
export function isOutOfOrder() {
  let lowestSoFar = Infinity;
  for (const card of grid.cards) {
    if (!isWaiting(card) || card.chance === null) continue;
    if (card.chance > lowestSoFar + OUT_OF_ORDER_GAP) return true;
    lowestSoFar = Math.min(lowestSoFar, card.chance);
  }
  return false;
}

export function indexOf(key) {
  return grid.cards.findIndex((card) => keyOf(card) === key);
}

export function cardAround(target) {
  return grid.cards.find((card) => nodes.get(keyOf(card)).contains(target));
}

// Return the card that lies `step` places from the one with this opened picture.
export function neighbour({ picture, label }, step) {
  const isOpened = (card) => card.picture === picture && [null, label].includes(card.label);
  const index = grid.cards.findIndex(isOpened);
  return grid.cards[(index < 0 ? indexOf(grid.focused) : index) + step];
}

export function gridTop() {
  return byId("cards").getBoundingClientRect().top;
}

// Return the top and bottom of the window's part between the header and the footer.
function uncovered() {
  const top = document.querySelector("header").getBoundingClientRect().bottom;
  return { top, bottom: innerHeight - byId("keys").offsetHeight };
}

export function isInView(key) {
  if (!nodes.has(key)) return false;
  const shot = nodes.get(key).querySelector(".shot").getBoundingClientRect();
  const { top, bottom } = uncovered();
  const visibleHeight = Math.min(shot.bottom, bottom) - Math.max(shot.top, top);
  return visibleHeight >= IN_VIEW_SHARE * Math.min(shot.height, bottom - top);
}

// From now on, hold still every card up to the last that is in view or in use.
export function noteSeen() {
  const { bottom } = uncovered();
  const lastSeen = grid.cards.map(keyOf).findLastIndex((key) => {
    const isInUse = key === grid.focused || grid.selected.has(key) || grid.saving.has(key);
    return isInUse || nodes.get(key).getBoundingClientRect().top < bottom;
  });
  seenCount = Math.max(seenCount, lastSeen + 1);
}

export function focusOn(key) {
  grid.focused = key;
  nodes.get(key).scrollIntoView({ block: "nearest" });
  noteSeen();
  drawMarks();
}

// Focus on the first of these cards, and select them if there are several. Return whether the grid
// has the first.
export function returnTo(cards) {
  if (!nodes.has(keyOf(cards[0]))) return false;
  const keys = cards.map(keyOf).filter((key) => nodes.has(key));
  grid.selected.clear();
  if (keys.length > 1) keys.forEach((key) => grid.selected.add(key));
  focusOn(keys[0]);
  return true;
}

export function keepFocusInView() {
  noteSeen();
  if (!grid.focused || isInView(grid.focused)) return;
  const firstInView = grid.cards.find((card) => isWaiting(card) && isInView(keyOf(card)));
  if (firstInView) grid.focused = keyOf(firstInView);
  drawMarks();
}

addEventListener("scroll", keepFocusInView);
addEventListener("resize", keepFocusInView);
