// The opened picture: all its labels, where their evidence lies, and the places that are marked.

import { whereAnswered } from "./answering.js";
import { isAnswered, scoreText } from "./card.js";
import { byId, clamp, element, onSubmit, replaceIfChanged, toast } from "./dom.js";
import { closePicture, go, position } from "./navigation.js";
import { buildFrame, buildOutline, buildOutlines } from "./picture.js";
import { isDragging, watchPointing } from "./pointing.js";
import { change, labelOf, page } from "./server.js";
import { pointingAdvice } from "./wording.js";

const dialog = byId("detail");
const nameField = byId("label-here");

// `label` is the one that keys and pointing answer.
export const detail = { picture: null, label: null };
// The picture's card for each label.
let cards = [];
// A box that is not saved, since it still waits for a label.
let waitingBox = null;
// The box that was last saved at once, with its label and the count of changes after it.
let lastPointed = null;

function followPosition() {
  const { opened } = position;
  if (!opened) {
    detail.picture = null;
    dialog.close();
    return;
  }
  if (opened.picture !== detail.picture) beginPicture(opened);
  detail.label = opened.label;
  if (!dialog.open) dialog.showModal();
  byId("stage").focus({ preventScroll: true });
  draw();
}

function beginPicture(opened) {
  detail.picture = opened.picture;
  cards = [];
  waitingBox = null;
  lastPointed = null;
  nameField.value = "";
  const frame = buildFrame(opened, "large");
  frame.append(element("div", { id: "boxes" }));
  byId("stage").replaceChildren(frame);
  byId("detail-name").textContent = opened.name ?? "";
  byId("detail-labels").replaceChildren();
}

// Show what the server said of a picture, if that is still the opened one.
export function showDetail(details) {
  if (!details || details.picture !== detail.picture) return;
  cards = details.cards;
  byId("detail-name").textContent = details.name;
  if (!labelOf(detail.label)) detail.label = null;
  draw();
}

function chosenCard() {
  return cards.find((card) => card.label === detail.label);
}

function draw() {
  drawRows();
  const card = chosenCard();
  let outlines = card ? buildOutlines(card) : [];
  if (waitingBox) outlines = [buildOutline(waitingBox, "marked waiting")];
  if (!isDragging()) replaceIfChanged(byId("boxes"), outlines);
  byId("where").textContent = pointingAdvice(card, Boolean(waitingBox));
  byId("where").classList.toggle("urgent", Boolean(waitingBox));
  nameField.placeholder = waitingBox ? "Label for this place" : "New label for this picture";
}

function drawRows() {
  const list = byId("detail-labels");
  const labelsDrawn = [...list.children].map((row) => row.dataset.label);
  const hasNewLabels = String(labelsDrawn) !== String(cards.map((card) => card.label));
  if (hasNewLabels) list.replaceChildren(...cards.map(buildRow));
  for (const [index, card] of cards.entries()) {
    const row = list.children[index];
    row.classList.toggle("tagged", card.tagged);
    row.classList.toggle("shown", card.label === detail.label);
    row.querySelector(".name").textContent = labelOf(card.label).name;
    row.querySelector(".score").textContent = isAnswered(card) ? "" : scoreText(card);
    row.querySelector(".yes").ariaPressed = card.answer === "yes";
    row.querySelector(".no").ariaPressed = card.answer === "no";
    row.querySelector(".clear").disabled = !isAnswered(card) && !card.skipped;
  }
  if (hasNewLabels) scrollToChosenRow();
}

function buildRow({ label }) {
  const row = element("div", { className: "detail-row" });
  row.dataset.label = label;
  row.append(element("button", { className: "name", onclick: () => chooseLabel(label) }));
  row.append(element("span", { className: "score" }));
  for (const [word, text] of Object.entries({ yes: "Yes", no: "No", clear: "Clear" })) {
    const button = element("button", { className: word }, text);
    button.onclick = () => {
      chooseLabel(label);
      answerOpened(word);
    };
    row.append(button);
  }
  return row;
}

function scrollToChosenRow() {
  const list = byId("detail-labels");
  const row = list.querySelector(".shown");
  if (row) list.scrollTop = row.offsetTop - list.clientHeight / 2;
}

function chooseLabel(label) {
  detail.label = label;
  draw();
}

export function stepThroughLabels(step) {
  const { labels } = page.overview;
  const index = labels.findIndex((label) => label.id === detail.label);
  chooseLabel(labels[clamp(index + step, 0, labels.length - 1)]?.id ?? null);
  scrollToChosenRow();
}

// Answer for the chosen label. A yes takes the box that waits for one.
export function answerOpened(word) {
  if (!byId("stage").querySelector(".loaded")) {
    toast("The picture has not loaded yet, so it was not answered.");
    return;
  }
  if (detail.label === null) {
    toast("Choose a label first, or type a new one.");
    return;
  }
  const box = word === "yes" ? waitingBox : null;
  waitingBox = null;
  // A click that comes before the server's reply must already meet the no.
  const card = chosenCard();
  if (card && word === "no") card.answer = "no";
  change("answer", { word, box, cards: [[detail.picture, detail.label]], ...whereAnswered() });
}

// Pointing is a yes for the chosen label. Where that would overturn a no, or no label is chosen,
// the box waits until the person says what it shows.
function point(box) {
  const card = chosenCard();
  if (!card || card.answer === "no" || waitingBox) {
    waitingBox = box;
    draw();
    nameField.focus();
    return;
  }
  byId("boxes").append(buildOutline(box, "marked"));
  change("point", { box, cards: [[card.picture, card.label]], ...whereAnswered() });
  lastPointed = { box, label: card.label, changesSent: page.changesSent };
}

// Someone who boxes a thing and then names a label may have meant the box for that label.
async function takeBackLastBox(name) {
  const pointed = lastPointed;
  if (pointed?.changesSent !== page.changesSent) return null;
  const earlierName = labelOf(pointed.label)?.name;
  if (!confirm(`Is the place that you just marked for “${name}”, and not for “${earlierName}”?`)) {
    return null;
  }
  await change("undo");
  return pointed.box;
}

async function nameLabel() {
  const { picture } = detail;
  const name = nameField.value;
  waitingBox ??= await takeBackLastBox(name);
  const result = await change("add", { name, picture, box: waitingBox });
  if (result) await go({ label: result.label });
}

// Escape drops a waiting box before it closes the picture.
function dropWaitingBox(event) {
  if (event.key !== "Escape" || !waitingBox) return;
  event.preventDefault();
  waitingBox = null;
  nameField.value = "";
  byId("stage").focus({ preventScroll: true });
  draw();
}

addEventListener("picturechange", followPosition);
watchPointing(point, draw);
onSubmit("add-here", nameLabel);
dialog.addEventListener("keydown", dropWaitingBox);
dialog.querySelector(".close").onclick = closePicture;
dialog.oncancel = closePicture;
// This event comes late, and the next picture may be open by then.
dialog.onclose = () => {
  if (!dialog.open) closePicture();
};
