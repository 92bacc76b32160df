// The keyboard, and undo.

import { answerOpened, detail, nextLabel } from "./detail.js";
import { GRID_KEYS, neighbour, pressOnGrid, returnTo, say } from "./grid.js";
import { $, change, labelOf, toast } from "./kit.js";
import { go, open, place } from "./place.js";

const WORDS = { y: "yes", n: "no", s: "skip", delete: "clear", backspace: "clear" };
let inputs = Promise.resolve();

// A key pressed right after Z is meant for the picture that Z returns to, so it waits its turn.
export function inTurn(work) {
  return (inputs = inputs.then(work).catch((error) => toast(error.message, true)));
}

async function travel(direction) {
  const done = await change(direction);
  if (!done) return;
  const cards = done.cards.map(([picture, label]) => ({ picture, label }));
  if (cards.length === 1 && detail.picture) {
    returnTo(cards);
    await open(cards[0]);
  } else if (cards.length && !returnTo(cards)) {
    await go({ label: cards[0].label }, { cards: done.cards });
    returnTo(cards);
  } else if (!cards.length && done.label !== place.view.label && labelOf(done.label)) await go({ label: done.label });
  toast(done.message);
}

function pressOnDetail(key) {
  const step = { arrowleft: -1, arrowright: 1, arrowup: -1, arrowdown: 1 }[key];
  if (["arrowup", "arrowdown"].includes(key)) return nextLabel(step);
  const card = neighbour(detail, step);
  if (!card) return;
  returnTo([card]);
  open({ ...card, label: card.label ?? detail.label });
}

const answer = (word) => (detail.picture ? answerOpened(word) : say(word));
const sort = () => go({ ...place.view, start: 0 });

function workFor({ key, shiftKey, ctrlKey, metaKey, altKey, repeat, target }) {
  key = key.toLowerCase();
  const once = (work) => (repeat ? () => {} : work);
  if (altKey || target.matches("input:not([type=range], [type=checkbox]), select")) return null;
  if (document.querySelector("dialog[open]:not(#detail)")) return null;
  if (key === "z") return once(() => travel(shiftKey ? "redo" : "undo"));
  if (ctrlKey || metaKey) return null;
  if (key in WORDS) return once(() => answer(WORDS[key]));
  if (detail.picture) return key.startsWith("arrow") ? () => pressOnDetail(key) : null;
  if (key === "r") return once(sort);
  const ownKeys = target.matches("input") ? /^arrow/ : target.matches("button") ? /^( |enter)$/ : /^$/;
  return GRID_KEYS.includes(key) && !ownKeys.test(key) ? () => pressOnGrid(key, shiftKey) : null;
}

addEventListener("keydown", (event) => {
  const work = event.key && workFor(event);
  if (!work) return;
  event.preventDefault();
  inTurn(work);
});

const onPress = (button, work) => (button.onclick = () => (button.blur(), inTurn(work)));
for (const direction of ["undo", "redo"]) onPress($(direction), () => travel(direction));
onPress($("undo-here"), () => travel("undo"));
for (const button of $("keys").querySelectorAll("[value]")) onPress(button, () => answer(button.value));
onPress($("sort"), sort);
onPress($("detail-previous"), () => pressOnDetail("arrowleft"));
onPress($("detail-next"), () => pressOnDetail("arrowright"));
