// What stands below the cards: the pager, and the bar that stays in view while one answers.

import { pairOf } from "./card.js";
import { byId, element, replaceIfChanged } from "./dom.js";
import { grid } from "./grid.js";
import { goToNextPage, goToPreviousPage, position } from "./navigation.js";
import { labelOf } from "./server.js";
import { auditFigure, auditNote, number } from "./wording.js";

const PIXELS_ABOVE_THE_BAR = 16;

export function drawFooter(list, isOutOfOrder) {
  drawPager(list);
  const label = labelOf(position.view.label);
  const { show } = position.view;
  byId("keys").hidden = !label && show !== "questions";
  byId("out-of-order").hidden = !isOutOfOrder;
  byId("sort").classList.toggle("primary", isOutOfOrder);
  byId("estimate").hidden = !label || show !== "audit";
  if (label) replaceIfChanged(byId("estimate"), buildEstimate(label));

  // A card that is scrolled into view must not end up behind the bar.
  const coveredHeight = byId("keys").offsetHeight + PIXELS_ABOVE_THE_BAR;
  document.documentElement.style.scrollPaddingBottom = `${coveredHeight}px`;
}

function drawPager(list) {
  // Cards that were answered have left the list, so they are not among its `total`.
  const listed = grid.cards.filter((card) => card.belongs);
  const remaining = Math.max(list.total - listed.length, 0);
  const isFirstPage = !position.view.start && !position.view.page;
  byId("pager").hidden = isFirstPage && !remaining;
  byId("range").textContent = `${number(remaining)} more`;
  byId("previous").disabled = isFirstPage;
  byId("previous").onclick = () => goToPreviousPage(list.size);
  byId("next").disabled = !remaining;
  byId("next").onclick = () => goToNextPage(listed.map(pairOf));
}

function buildEstimate(label) {
  const lines = [];
  for (const figure of label.audit ? ["precision", "recall"] : []) {
    const [share, rest] = auditFigure(label.audit, figure);
    lines.push(element("p", { className: "figure" }, element("b", {}, share), rest));
  }
  lines.push(element("small", {}, auditNote(label)));
  return lines;
}
