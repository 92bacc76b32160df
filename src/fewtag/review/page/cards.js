// The grid. Focus and selection follow a picture, not a place, so re-ranking cannot move them.

import { $, answer, change, element, percent, skip } from "./kit.js";
import { openDetail } from "./detail.js";

let cards = [];
let focused = null;
const selected = new Set();
const nodes = new Map();
const keyOf = (card) => `${card.id} ${card.label ?? ""}`;
const placeOf = (key) => cards.findIndex((card) => keyOf(card) === key);
const chosen = () => cards.filter((card) => (selected.size ? selected.has(keyOf(card)) : keyOf(card) === focused));

export function resetCards() {
  focused = null;
  selected.clear();
}

// The question under the focus. It must stay on the page, or the next key would answer another.
export function heldQuestion() {
  const card = cards[placeOf(focused)];
  return card?.chance == null ? null : [card.id, card.label];
}

// `blind` hides the scores, which would sway an audit.
export function showCards(fresh, { cut, withLabel, blind }) {
  const place = Math.max(placeOf(focused), 0);
  cards = fresh;
  const keys = new Set(cards.map(keyOf));
  for (const kept of [selected, nodes]) for (const key of [...kept.keys()]) if (!keys.has(key)) kept.delete(key);
  if (!keys.has(focused)) focused = cards.length ? keyOf(cards[Math.min(place, cards.length - 1)]) : null;
  const children = cards.map((card) => draw(card, withLabel, blind));
  if (cut !== null && cut < cards.length) {
    children.splice(cut, 0, element("div", { className: "cut-line" }, "Below the cut: not tagged"));
  }
  const grid = $("cards");
  for (const old of [...grid.children]) if (!children.includes(old)) old.remove();
  children.forEach((child, at) => grid.children[at] === child || grid.insertBefore(child, grid.children[at]));
  mark();
}

function draw(card, withLabel, blind) {
  const key = keyOf(card);
  if (!nodes.has(key)) nodes.set(key, build(card));
  const node = nodes.get(key);
  const score = blind || card.chance == null || ["yes", "no"].includes(card.answer) ? "" : percent(card.chance);
  node.querySelector(".score").textContent = card.label ? score : card.name;
  node.querySelector(".asks").textContent = withLabel ? `${card.label}?` : "";
  node.dataset.answer = card.answer ?? "";
  node.classList.toggle("tagged", Boolean(card.tagged) && !blind);
  return node;
}

function build(card) {
  const key = keyOf(card);
  const button = (word, text) =>
    element("button", { className: word, ariaLabel: word, title: word, tabIndex: -1, onclick: () => say(word, [card]) }, text);
  const image = element("img", { src: `picture/${card.id}/small`, alt: card.name, title: card.name, loading: "lazy" });
  image.onclick = (event) => {
    if (event.shiftKey) {
      const [from, to] = [placeOf(focused), placeOf(key)].sort((a, b) => a - b);
      cards.slice(from, to + 1).forEach((one) => selected.add(keyOf(one)));
    } else if (event.ctrlKey || event.metaKey) toggle(key);
    else openDetail(card);
    focused = key;
    mark();
  };
  const box = element("input", { type: "checkbox", ariaLabel: "Select", tabIndex: -1 });
  box.onchange = () => (toggle(key), box.blur(), mark());
  const buttons = card.label ? [button("yes", "✓"), button("no", "✕"), button("skip", "–")] : [];
  const bar = element("div", { className: "bar" }, element("span", { className: "score" }), ...buttons);
  return element("div", { className: "card", role: "option" }, image, card.label && box, element("div", { className: "asks" }), bar);
}

const toggle = (key) => selected.delete(key) || selected.add(key);

function mark() {
  for (const [key, node] of nodes) {
    node.classList.toggle("focused", key === focused);
    node.ariaSelected = selected.has(key);
    const box = node.querySelector("input");
    if (box) box.checked = selected.has(key);
  }
  $("chosen").textContent = selected.size ? `${selected.size} selected` : "";
  $("keys").hidden = !cards.some((card) => card.label);
}

// An answer goes to what was chosen when it was given, whatever has been re-ranked since.
export function say(word, targets = chosen()) {
  if (!targets.some((card) => card.label)) return;
  const keys = new Set(targets.map(keyOf));
  const rest = [...cards.slice(placeOf(focused)), ...cards].filter((card) => !keys.has(keyOf(card)));
  if (keys.has(focused) && rest.length) focused = keyOf(rest[0]);
  keys.forEach((key) => selected.delete(key));
  mark();
  change(() => (word === "skip" ? skip(targets) : answer(targets, word)));
}

export function press(event) {
  const across = getComputedStyle($("cards")).gridTemplateColumns.split(" ").length;
  const step = { arrowleft: -1, arrowright: 1, arrowup: -across, arrowdown: across };
  const [key, card] = [event.key.toLowerCase(), cards[placeOf(focused)]];
  const word = { y: "yes", n: "no", s: "skip" }[key];
  if (!card) return;
  if (word) {
    if (!event.repeat) say(word);
  } else if (key in step) {
    if (event.shiftKey) selected.add(focused);
    focused = keyOf(cards[Math.min(Math.max(placeOf(focused) + step[key], 0), cards.length - 1)]);
    if (event.shiftKey) selected.add(focused);
    nodes.get(focused).scrollIntoView({ block: "nearest" });
  } else if (key === " ") toggle(focused);
  else if (key === "a") cards.forEach((one) => selected.add(keyOf(one)));
  else if (key === "escape") selected.clear();
  else if (key === "enter") openDetail(card);
  else return;
  event.preventDefault();
  mark();
}
