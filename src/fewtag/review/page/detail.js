// One picture, with all its labels and where the evidence for each lies.

import { $, answer, call, change, element, percent, toast } from "./kit.js";

export let opened = null;
let shown = null;

export function openDetail(card) {
  [opened, shown] = [card.id, card.label ?? null];
  $("detail-name").textContent = card.name;
  $("detail-image").src = `picture/${card.id}/large`;
  $("detail-labels").replaceChildren();
  $("detail-problem").textContent = "";
  paint(null);
  $("detail").showModal();
  refreshDetail().catch((error) => toast(error.message));
}

$("detail-image").onload = ({ target }) =>
  target.parentElement.style.setProperty("--aspect", target.naturalWidth / target.naturalHeight);

export const complain = (message) => ($("detail-problem").textContent = message);

export async function refreshDetail() {
  if (!$("detail").open) return;
  const { id, labels } = await call("details", { id: opened });
  if (id !== opened) return;
  $("detail-labels").replaceChildren(...labels.map((card) => row(card, labels)));
  highlight(labels);
}

function row(card, labels) {
  const button = (word, text) => {
    const given = card.answer === word;
    const onclick = () => change(() => answer([card], given ? "unknown" : word), complain);
    return element("button", { className: word, ariaPressed: given, ariaLabel: `${word}: ${card.label}`, onclick }, text);
  };
  const name = element("button", { className: "name", title: "Show where" }, card.label);
  name.onclick = () => ((shown = shown === card.label ? null : card.label), highlight(labels));
  const score = element("span", { className: "score" }, card.chance === null ? "" : percent(card.chance));
  return element("div", { className: `detail-row ${card.tagged ? "tagged" : ""}` }, name, score, button("yes", "Yes"), button("no", "No"));
}

function highlight(labels) {
  labels.forEach((card, at) => $("detail-labels").children[at].classList.toggle("shown", card.label === shown));
  const heat = labels.find((card) => card.label === shown)?.heat;
  const advice = labels.length ? "Click a label to see where its evidence lies." : "";
  $("where").textContent = heat ? `Bright areas hold the evidence for “${shown}”.` : advice;
  paint(heat);
}

// The picture is dimmed where there is no evidence.
function paint(heat) {
  const context = $("heat").getContext("2d");
  context.clearRect(0, 0, $("heat").width, $("heat").height);
  heat?.forEach((values, y) =>
    values.forEach((value, x) => {
      context.fillStyle = `rgba(8, 10, 20, ${0.68 * (1 - Math.min(1.4 * value, 1))})`;
      context.fillRect(x, y, 1, 1);
    }),
  );
}
