// A picture with boxes on it. A box is x0, y0, x1, y1, as fractions of the upright picture.

import { clamp, element } from "./dom.js";

export const WHOLE = [0, 0, 1, 1];
const SMALL_SIDE = 0.25;
// The tagger's box is often only a part of the thing, or beside it, so more than that is shown.
const ZOOM_SIDE_PER_BOX_SIDE = 3;
const NARROWEST_ZOOM = 0.16;
const ZOOM_ON_A_POINT = 0.32;

// Return the part to show, in the picture's shape, so that a small box can be judged at a glance.
export function zoomFor(box) {
  if (!box) return WHOLE;
  const [x0, y0, x1, y1] = box;
  const boxSide = Math.max(x1 - x0, y1 - y0);
  if (boxSide >= SMALL_SIDE) return WHOLE;
  const narrowest = boxSide ? NARROWEST_ZOOM : ZOOM_ON_A_POINT;
  const side = Math.max(ZOOM_SIDE_PER_BOX_SIDE * boxSide, narrowest);
  const left = clamp((x0 + x1 - side) / 2, 0, 1 - side);
  const top = clamp((y0 + y1 - side) / 2, 0, 1 - side);
  return rounded([left, top, left + side, top + side]);
}

export function rounded(box) {
  return box.map((edge) => Number(edge.toFixed(4)));
}

// Return a new element each time, so that none shows the picture before while it loads.
export function buildFrame(card, size, part = WHOLE) {
  const query = part === WHOLE ? "" : `?part=${part}`;
  const image = element("img", {
    loading: size === "small" ? "lazy" : "eager",
    src: `picture/${card.picture}/${size}${query}`,
    alt: card.name,
    draggable: false,
  });
  const frame = element("div", { className: "frame" }, image);
  image.onload = () => {
    frame.style.setProperty("--aspect", image.naturalWidth / image.naturalHeight);
    frame.classList.add("loaded");
  };
  image.onerror = () => {
    image.replaceWith(element("p", { className: "unseen" }, `Cannot show ${card.name}`));
  };
  return frame;
}

// Return the outline of a box, for a frame that shows `part` of the picture.
export function buildOutline(box, className, part = WHOLE) {
  const [x0, y0, x1, y1] = box;
  const [left, top, right] = part;
  const percentOfFrame = (length) => `${(100 * length) / (right - left)}%`;
  const outline = element("span", { className: `box ${className}` });
  outline.classList.toggle("point", x0 === x1 && y0 === y1);
  outline.style.left = percentOfFrame(x0 - left);
  outline.style.top = percentOfFrame(y0 - top);
  outline.style.width = percentOfFrame(x1 - x0);
  outline.style.height = percentOfFrame(y1 - y0);
  return outline;
}

// Return the outlines of the places that a person marked, or else of the tagger's evidence.
export function buildOutlines(card, part = WHOLE) {
  if (card.boxes.length) return card.boxes.map((box) => buildOutline(box, "marked", part));
  return card.evidence ? [buildOutline(card.evidence, "evidence", part)] : [];
}
