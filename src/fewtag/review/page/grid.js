// The grid holds still: a card that has been in view keeps its place until the person moves on.
// Only the cards further down follow each new ranking. A key acts only on a card in view.

import { buildCard, keyOf, updateCard } from "./card.js";
import { $, change, toast } from "./kit.js";

const IN_VIEW = 0.6;
export const grid = { cards: [], open: null };
const nodes = new Map();
const selected = new Set();
const saving = new Map();
let seen = 0;
let anchor = null;
// Undefined until the first cards arrive, and null once the last has been answered.
let focused;
let pinned = [];

const placeOf = (key) => grid.cards.findIndex((card) => keyOf(card) === key);
const isOpen = (card) => card.belongs && !card.gone && !saving.has(keyOf(card));

// `kept` is what `memo` gave: the cards to begin with.
export function resetGrid(kept = {}) {
  [grid.cards, pinned, focused, anchor, seen] = [[], kept.cards ?? [], kept.focused, null, 0];
  for (const store of [nodes, selected]) store.clear();
  $("cards").replaceChildren();
  mark();
}

export const gridTop = () => $("cards").getBoundingClientRect().top;
export const held = () => (grid.cards.length ? grid.cards.map((card) => [card.picture, card.label]) : pinned);
export const memo = () => ({ cards: grid.cards.length ? held().slice(0, seen) : pinned, focused });

// `updated` has the cards that `held` named, and `fresh` the page as it would be ranked now.
export function showCards(updated, fresh, size, withLabel) {
  noteSeen();
  const current = new Map([...fresh, ...updated].map((card) => [keyOf(card), card]));
  const kept = grid.cards.length
    ? grid.cards.slice(0, seen).map((card) => current.get(keyOf(card)) ?? { ...card, gone: true })
    : updated;
  const keys = new Set(kept.map(keyOf));
  grid.cards = [...kept, ...fresh.filter((card) => !keys.has(keyOf(card)))].slice(0, Math.max(size, kept.length));
  const children = grid.cards.map((card, at) => {
    const isNew = !nodes.has(keyOf(card));
    if (isNew) nodes.set(keyOf(card), buildCard(card, withLabel));
    updateCard(nodes.get(keyOf(card)), card, !isNew && at < seen);
    return nodes.get(keyOf(card));
  });
  for (const [key, node] of nodes) if (!children.includes(node)) (node.remove(), nodes.delete(key));
  children.forEach((child, at) => $("cards").children[at] === child || $("cards").insertBefore(child, $("cards").children[at]));
  seen = kept.length;
  if (focused !== null && !nodes.has(focused)) focused = grid.cards.length ? keyOf(grid.cards[0]) : undefined;
  const first = grid.cards.find(isOpen);
  $("sort").classList.toggle("stale", Boolean(fresh.length) && (!first || keyOf(first) !== keyOf(fresh[0])));
  noteSeen();
  mark();
}

function uncovered() {
  const top = document.querySelector("header").getBoundingClientRect().bottom;
  return [top, innerHeight - $("keys").offsetHeight];
}

function isInView(key) {
  const shot = nodes.get(key)?.querySelector(".shot").getBoundingClientRect();
  const [top, bottom] = uncovered();
  return Boolean(shot) && Math.min(shot.bottom, bottom) - Math.max(shot.top, top) >= IN_VIEW * Math.min(shot.height, bottom - top);
}

function noteSeen() {
  const [, bottom] = uncovered();
  const matters = (key) => key === focused || selected.has(key) || saving.has(key) || nodes.get(key).getBoundingClientRect().top < bottom;
  seen = Math.max(seen, grid.cards.findLastIndex((card) => matters(keyOf(card))) + 1);
}

function focusInView() {
  noteSeen();
  if (!focused || isInView(focused)) return;
  const card = grid.cards.find((one) => isOpen(one) && isInView(keyOf(one)));
  if (card) focused = keyOf(card);
  mark();
}
addEventListener("scroll", focusInView);
addEventListener("resize", focusInView);

function mark() {
  for (const [key, node] of nodes) {
    node.classList.toggle("focused", key === focused);
    node.dataset.saving = saving.get(key)?.word ?? "";
    node.ariaSelected = selected.has(key);
    const box = node.querySelector("input");
    if (box) box.checked = selected.has(key);
  }
  $("chosen").textContent = selected.size ? `${selected.size} selected` : "";
}

// Whether the grid has the first of these cards. If so it is shown, and several are selected.
export function returnTo(cards) {
  const keys = cards.map(keyOf).filter((key) => nodes.has(key));
  if (!keys.length || keys[0] !== keyOf(cards[0])) return false;
  selected.clear();
  if (keys.length > 1) keys.forEach((key) => selected.add(key));
  moveTo(keys[0]);
  return true;
}

function moveTo(key) {
  focused = key;
  nodes.get(key).scrollIntoView({ block: "nearest" });
  noteSeen();
  mark();
}

export function neighbour(card, step) {
  const at = grid.cards.findIndex((one) => one.picture === card.picture && [null, card.label].includes(one.label));
  return grid.cards[(at < 0 ? placeOf(focused) : at) + step];
}

async function answer(cards, word) {
  const ticket = { word };
  for (const card of cards) (saving.set(keyOf(card), ticket), selected.delete(keyOf(card)));
  const last = Math.max(...cards.map((card) => placeOf(keyOf(card))));
  const next = word === "clear" ? grid.cards[last] : grid.cards.slice(last + 1).find(isOpen);
  focused = next ? keyOf(next) : null;
  mark();
  const saved = await change("answer", { word, cards: cards.map((card) => [card.picture, card.label]) });
  for (const card of cards) if (saving.get(keyOf(card)) === ticket) saving.delete(keyOf(card));
  if (!saved) returnTo(cards);
  mark();
}

// Answer the selection, or else the card in focus.
export function say(word) {
  const chosen = grid.cards.filter((card) => (selected.size ? selected.has(keyOf(card)) : keyOf(card) === focused));
  const cards = chosen.filter((card) => card.label !== null && !card.gone);
  if (focused === null && !selected.size && grid.cards.length) return toast("That was the last picture here. Sort again, or go to the next page.");
  if (!cards.length) return;
  if (!cards.some((card) => isInView(keyOf(card)))) {
    moveTo(keyOf(cards[0]));
    return toast("That picture was out of view, so it was not answered. Here it is.");
  }
  answer(cards, word);
  if (focused) moveTo(focused);
  else if (!$("pager").hidden) $("next").focus();
}

const toggle = (key) => ((anchor = key), selected.delete(key) || selected.add(key));

$("cards").onclick = ({ target, shiftKey, ctrlKey, metaKey }) => {
  const card = grid.cards.find((one) => nodes.get(keyOf(one)).contains(target));
  if (!card || card.gone) return;
  const key = keyOf(card);
  document.activeElement.blur();
  if (target.matches("button")) return (answer([card], target.value), focusInView());
  if (shiftKey) {
    const [from, to] = [placeOf(nodes.has(anchor) ? anchor : (focused ?? key)), placeOf(key)].sort((a, b) => a - b);
    grid.cards.slice(from, to + 1).forEach((one) => selected.add(keyOf(one)));
  } else if (ctrlKey || metaKey || target.matches("input")) toggle(key);
  else {
    anchor = key;
    if (target.closest(".shot")) grid.open(card);
  }
  focused = key;
  noteSeen();
  mark();
};

export const GRID_KEYS = ["arrowleft", "arrowright", "arrowup", "arrowdown", " ", "a", "escape", "enter"];

export function pressOnGrid(key, shiftKey) {
  if (!grid.cards.length) return;
  const across = getComputedStyle($("cards")).gridTemplateColumns.split(" ").length;
  const step = { arrowleft: -1, arrowright: 1, arrowup: -across, arrowdown: across }[key];
  if (step) {
    if (shiftKey && focused) selected.add(focused);
    const to = focused ? placeOf(focused) + step : grid.cards.length;
    moveTo((anchor = keyOf(grid.cards[Math.min(Math.max(to, 0), grid.cards.length - 1)])));
    if (shiftKey) selected.add(focused);
  } else if (key === "a") grid.cards.filter(isOpen).forEach((card) => selected.add(keyOf(card)));
  else if (key === "escape") selected.clear();
  else if (focused && !isInView(focused)) moveTo(focused);
  else if (focused && key === " ") toggle(focused);
  else if (focused) grid.open(grid.cards[placeOf(focused)]);
  noteSeen();
  mark();
}
