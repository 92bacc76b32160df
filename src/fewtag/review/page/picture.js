// A picture with boxes on it. A box is x0, y0, x1, y1, as fractions of the upright picture.

import { element } from "./kit.js";

export const WHOLE = [0, 0, 1, 1];
const SMALL = 0.25;
// The tagger's box is often only a part of the thing, or beside it.
const MARGIN = 3;
const NARROWEST = 0.16;

// The part to show so that a small box can be judged at a glance. It has the picture's shape.
export function zoomFor(box) {
  const side = box ? Math.max(box[2] - box[0], box[3] - box[1]) : 1;
  if (side >= SMALL) return WHOLE;
  const span = Math.max(MARGIN * side, side ? NARROWEST : 2 * NARROWEST);
  const start = (axis) => Math.min(Math.max((box[axis] + box[axis + 2] - span) / 2, 0), 1 - span);
  return [start(0), start(1), start(0) + span, start(1) + span].map((edge) => Number(edge.toFixed(4)));
}

// Every picture gets a new element, so that none shows the one before while it loads.
export function frame(card, size, part = WHOLE) {
  const src = `picture/${card.picture}/${size}${part === WHOLE ? "" : `?part=${part}`}`;
  const image = element("img", { loading: size === "small" ? "lazy" : "eager", src, alt: card.name, draggable: false });
  const made = element("div", { className: "frame" }, image);
  image.onload = () => {
    made.style.setProperty("--aspect", image.naturalWidth / image.naturalHeight);
    made.classList.add("loaded");
  };
  image.onerror = () => image.replaceWith(element("p", { className: "unseen" }, `Cannot show ${card.name}`));
  return made;
}

export function outline(box, kind, part = WHOLE) {
  const [x0, y0, x1, y1] = box.map((edge, at) => (100 * (edge - part[at % 2])) / (part[2] - part[0]));
  const made = element("span", { className: `box ${kind}${x0 === x1 && y0 === y1 ? " point" : ""}` });
  Object.assign(made.style, { left: `${x0}%`, top: `${y0}%`, width: `${x1 - x0}%`, height: `${y1 - y0}%` });
  return made;
}

// The places that a person marked, or else where the tagger's evidence lies.
export function outlines(card, part = WHOLE) {
  if (card.boxes.length) return card.boxes.map((box) => outline(box, "marked", part));
  return card.evidence ? [outline(card.evidence, "evidence", part)] : [];
}
