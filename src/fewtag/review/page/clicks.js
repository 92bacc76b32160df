// The second click of a double click must not fall on whatever the first one brought up.

const NEAR_PIXELS = 5;
const DOUBLE_CLICK_MILLISECONDS = 400;
let lastClick = null;

function isSecondClick(event) {
  const distance = Math.hypot(event.clientX - lastClick.clientX, event.clientY - lastClick.clientY);
  const isSoon = event.timeStamp - lastClick.timeStamp < DOUBLE_CLICK_MILLISECONDS;
  return distance < NEAR_PIXELS && (event.detail > 1 || isSoon);
}

// The browser passes a click on a <label> on to its checkbox.
function isPassedOn(event) {
  return lastClick.target.closest("label")?.control === event.target;
}

function guardClick(event) {
  const isFromKeyboard = event.detail === 0;
  if (isFromKeyboard) return;
  const hasNewTarget = lastClick && event.target !== lastClick.target && !isPassedOn(event);
  if (hasNewTarget && isSecondClick(event)) {
    event.stopPropagation();
    event.preventDefault();
  } else {
    lastClick = event;
  }
}

addEventListener("click", guardClick, { capture: true });
