// Dragging a box on the opened picture, or clicking a point, which is a box with no area.

import { byId, clamp } from "./dom.js";
import { buildOutline, rounded } from "./picture.js";

const SHORTEST_DRAG_PIXELS = 6;
const stage = byId("stage");
// The event that began the drag, while there is one.
let dragStart = null;
let hasJustDragged = false;

export function isDragging() {
  return dragStart !== null;
}

// Call `onBox` with each box or point, and `onCancel` when a press on the picture gave no box.
export function watchPointing(onBox, onCancel) {
  stage.onpointerdown = (event) => {
    hasJustDragged = false;
    const isMainButton = event.isPrimary && event.button === 0;
    dragStart = isMainButton && isOnPicture(event) ? event : null;
    if (dragStart) event.target.setPointerCapture(event.pointerId);
  };

  stage.onpointermove = (event) => {
    if (!dragStart || !hasMovedFar(event)) return;
    byId("boxes").querySelector(".drawing")?.remove();
    byId("boxes").append(buildOutline(boxBetween(dragStart, event), "marked drawing"));
  };

  function endDrag(event) {
    if (!dragStart) return;
    // A key may have brought up another picture meanwhile.
    const isSamePicture = dragStart.target.isConnected;
    hasJustDragged = event.type === "pointerup" && hasMovedFar(event) && isSamePicture;
    const box = boxBetween(dragStart, event);
    dragStart = null;
    if (hasJustDragged) onBox(box);
    else onCancel();
  }
  stage.onpointerup = endDrag;
  stage.onpointercancel = endDrag;

  // A point is taken from the click, which a double click on a card never delivers here.
  stage.onclick = (event) => {
    if (!hasJustDragged && event.detail < 2 && isOnPicture(event)) onBox(boxBetween(event, event));
  };
}

function isOnPicture(event) {
  return Boolean(event.target.closest(".frame.loaded"));
}

function hasMovedFar(event) {
  const distance = Math.hypot(event.clientX - dragStart.clientX, event.clientY - dragStart.clientY);
  return distance >= SHORTEST_DRAG_PIXELS;
}

function boxBetween(firstEvent, secondEvent) {
  const { left, top, width, height } = stage.firstChild.getBoundingClientRect();
  const events = [firstEvent, secondEvent];
  const xs = events.map((event) => clamp((event.clientX - left) / width, 0, 1));
  const ys = events.map((event) => clamp((event.clientY - top) / height, 0, 1));
  return rounded([Math.min(...xs), Math.min(...ys), Math.max(...xs), Math.max(...ys)]);
}
