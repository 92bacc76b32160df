// Selecting and answering the grid's cards. A key acts only on a card that is in view.

import { keyOf, pairOf } from "./card.js";
import { byId, clamp, toast } from "./dom.js";
import {
  cardAround,
  drawMarks,
  focusOn,
  grid,
  indexOf,
  isInView,
  isWaiting,
  keepFocusInView,
  noteSeen,
  offeredCards,
  returnTo,
} from "./grid.js";
import { openPicture, position } from "./navigation.js";
import { change } from "./server.js";

// The card from which a range is selected.
let anchor = null;

// Return what the server needs to know of where an answer was given.
export function whereAnswered() {
  return { show: position.view.show, offered: offeredCards() };
}

// Answer the selection, or else the card in focus.
export function answerByKey(word) {
  if (!grid.selected.size && grid.focused === null && grid.cards.length) {
    toast("That was the last picture here. Sort again, or go to the next page.");
    return;
  }
  const focusedCards = grid.cards.filter((card) => keyOf(card) === grid.focused);
  const cards = (grid.selected.size ? selectedCards() : focusedCards).filter(canBeAnswered);
  if (!cards.length) {
    toast("There is nothing to answer here.");
    return;
  }
  if (!cards.some((card) => isInView(keyOf(card)))) {
    focusOn(keyOf(cards[0]));
    toast("That picture was out of view, so it was not answered. Here it is.");
    return;
  }
  answerCards(cards, word);
  if (grid.focused) focusOn(grid.focused);
  else if (!byId("pager").hidden) byId("next").focus();
}

function selectedCards() {
  return grid.cards.filter((card) => grid.selected.has(keyOf(card)));
}

function canBeAnswered(card) {
  return card.label !== null && !card.gone;
}

// The focus moves on at once, so that the next key need not wait for the server.
async function answerCards(cards, word) {
  const reply = { word };
  const keys = cards.map(keyOf);
  for (const key of keys) {
    grid.saving.set(key, reply);
    grid.selected.delete(key);
  }
  const lastIndex = Math.max(...keys.map(indexOf));
  const following = grid.cards.slice(lastIndex + 1).find(isWaiting);
  const next = word === "clear" ? grid.cards[lastIndex] : following;
  grid.focused = next ? keyOf(next) : null;
  drawMarks();

  const saved = await change("answer", { word, cards: cards.map(pairOf), ...whereAnswered() });
  for (const key of keys) {
    if (grid.saving.get(key) === reply) grid.saving.delete(key);
  }
  if (!saved) returnTo(cards);
  drawMarks();
}

function toggleSelection(key) {
  anchor = key;
  if (grid.selected.has(key)) grid.selected.delete(key);
  else grid.selected.add(key);
}

function selectRangeTo(key) {
  const start = indexOf(anchor) >= 0 ? anchor : (grid.focused ?? key);
  const first = Math.min(indexOf(start), indexOf(key));
  const last = Math.max(indexOf(start), indexOf(key));
  for (const card of grid.cards.slice(first, last + 1)) grid.selected.add(keyOf(card));
}

function clickOnCard({ target, shiftKey, ctrlKey, metaKey }) {
  const card = cardAround(target);
  if (!card || card.gone) return;
  const key = keyOf(card);
  document.activeElement.blur();
  if (target.matches("button")) {
    const cards = grid.selected.has(key) ? selectedCards() : [card];
    answerCards(cards.filter(canBeAnswered), target.value);
    keepFocusInView();
    return;
  }
  if (shiftKey) {
    selectRangeTo(key);
  } else if (ctrlKey || metaKey || target.matches("input")) {
    toggleSelection(key);
  } else {
    anchor = key;
    if (target.closest(".shot")) openPicture(card);
  }
  grid.focused = key;
  noteSeen();
  drawMarks();
}

function moveFocus(step, isSelecting) {
  if (isSelecting && grid.focused) grid.selected.add(grid.focused);
  const index = grid.focused ? indexOf(grid.focused) + step : grid.cards.length;
  anchor = keyOf(grid.cards[clamp(index, 0, grid.cards.length - 1)]);
  if (isSelecting) grid.selected.add(anchor);
  focusOn(anchor);
}

export const GRID_KEYS = [
  ...["arrowleft", "arrowright", "arrowup", "arrowdown"],
  ...[" ", "a", "escape", "enter"],
];

export function pressOnGrid(key, shiftKey) {
  if (!grid.cards.length) return;
  const columns = getComputedStyle(byId("cards")).gridTemplateColumns.split(" ").length;
  const steps = { arrowleft: -1, arrowright: 1, arrowup: -columns, arrowdown: columns };
  if (key in steps) {
    moveFocus(steps[key], shiftKey);
  } else if (key === "a") {
    for (const card of grid.cards.filter(isWaiting)) grid.selected.add(keyOf(card));
  } else if (key === "escape") {
    grid.selected.clear();
  } else if (grid.focused && !isInView(grid.focused)) {
    focusOn(grid.focused);
  } else if (grid.focused && key === " ") {
    toggleSelection(grid.focused);
  } else if (grid.focused) {
    openPicture(grid.cards[indexOf(grid.focused)]);
  }
  noteSeen();
  drawMarks();
}

byId("cards").onclick = clickOnCard;
