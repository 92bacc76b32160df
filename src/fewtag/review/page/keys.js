// The keyboard, the buttons that do the same, and undo.

import { GRID_KEYS, answerByKey, pressOnGrid } from "./answering.js";
import { answerOpened, detail, stepThroughLabels } from "./detail.js";
import { byId, toast } from "./dom.js";
import { neighbour, returnTo } from "./grid.js";
import { go, openPicture, position, sortAgain } from "./navigation.js";
import { change, labelOf } from "./server.js";

const ANSWER_KEYS = { y: "yes", n: "no", s: "skip", delete: "clear", backspace: "clear" };
const DETAIL_KEYS = {
  arrowleft: () => openNeighbour(-1),
  arrowright: () => openNeighbour(1),
  arrowup: () => stepThroughLabels(-1),
  arrowdown: () => stepThroughLabels(1),
};
let lastAction = Promise.resolve();

// Run an action after the earlier ones. A key pressed right after Z is meant for the picture that
// Z returns to.
export function inTurn(action) {
  lastAction = lastAction.then(action).catch((error) => toast(error.message, true));
  return lastAction;
}

// Undo or redo, and show where it happened.
async function step(direction) {
  const result = await change(direction);
  if (!result) return;
  const cards = result.cards.map(([picture, label]) => ({ picture, label }));
  if (cards.length === 1 && position.opened) {
    returnTo(cards);
    await openPicture(cards[0]);
  } else if (cards.length && !returnTo(cards)) {
    await go({ label: cards[0].label }, { cards: result.cards });
    returnTo(cards);
  } else if (!cards.length && result.label !== position.view.label && labelOf(result.label)) {
    await go({ label: result.label });
  }
  toast(result.message);
}

function openNeighbour(offset) {
  const card = neighbour(detail, offset);
  if (!card) return;
  returnTo([card]);
  openPicture({ ...card, label: card.label ?? detail.label });
}

function answer(word) {
  if (position.opened) answerOpened(word);
  else answerByKey(word);
}

// Return what a key does, or null if it is not the page's.
function actionFor({ key: typed, shiftKey, ctrlKey, metaKey, altKey, repeat, target }) {
  const key = typed.toLowerCase();
  const isTyping = target.matches("input:not([type=range], [type=checkbox]), select");
  if (altKey || isTyping || document.querySelector("dialog[open]:not(#detail)")) return null;

  // A key that is held down must not answer, or undo, again and again.
  const once = (action) => (repeat ? () => {} : action);
  if (key === "z") return once(() => step(shiftKey ? "redo" : "undo"));
  if (ctrlKey || metaKey) return null;
  if (key in ANSWER_KEYS) return once(() => answer(ANSWER_KEYS[key]));
  if (position.opened) return DETAIL_KEYS[key] ?? null;
  if (key === "r") return once(sortAgain);

  const movesSlider = target.matches("input") && key.startsWith("arrow");
  const pressesButton = target.matches("button") && (key === " " || key === "enter");
  if (!GRID_KEYS.includes(key) || movesSlider || pressesButton) return null;
  return () => pressOnGrid(key, shiftKey);
}

function isLetter(event) {
  return /^\p{L}$/u.test(event.key) && !event.ctrlKey && !event.metaKey && !event.altKey;
}

addEventListener("keydown", (event) => {
  // A field's autocompletion sends events without a key.
  if (!event.key) return;
  const action = actionFor(event);
  if (action) {
    event.preventDefault();
    inTurn(action);
  } else if (position.opened && isLetter(event)) {
    // That begins a name, whose later letters must not run as shortcuts.
    byId("label-here").focus();
  }
});

function onPress(button, action) {
  button.onclick = () => {
    button.blur();
    inTurn(action);
  };
}

onPress(byId("undo"), () => step("undo"));
onPress(byId("redo"), () => step("redo"));
onPress(byId("undo-here"), () => step("undo"));
onPress(byId("sort"), sortAgain);
onPress(byId("detail-previous"), () => openNeighbour(-1));
onPress(byId("detail-next"), () => openNeighbour(1));
for (const button of byId("keys").querySelectorAll("[value]")) {
  onPress(button, () => answer(button.value));
}
