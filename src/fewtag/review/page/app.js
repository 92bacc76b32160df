// Keeping the page up to date with the server.

import "./clicks.js";
import { detail, showDetail } from "./detail.js";
import { drawDialogs } from "./dialogs.js";
import { byId, element, replaceIfChanged } from "./dom.js";
import { drawFooter } from "./footer.js";
import { focusOn, grid, gridTop, heldCards, isInView, isOutOfOrder, showCards } from "./grid.js";
import { drawHeading } from "./heading.js";
import "./keys.js";
import { HOME, closePicture, followAddress, go, passedCards, position } from "./navigation.js";
import { call, page } from "./server.js";
import { drawSidebar, scrollToCurrentLabel } from "./sidebar.js";
import { statusText } from "./wording.js";

const BUSY_POLL_MILLISECONDS = 50;
const IDLE_POLL_MILLISECONDS = 500;
let activity = "";
let drawnVisit = 0;
let runningRefresh = Promise.resolve();
let waitingRefresh = null;

// Resolves once the page shows a state no older than this call. One request runs at a time, and
// all who wait for it share the next.
function refresh() {
  waitingRefresh ??= runningRefresh.then(() => {
    waitingRefresh = null;
    return fetchAndDraw().catch(showFailure);
  });
  runningRefresh = waitingRefresh;
  return waitingRefresh;
}

async function fetchAndDraw() {
  const { visit } = position;
  const { label, show, start } = position.view;
  const { picture } = detail;
  const fields = { label, show, start, picture, held: heldCards(), passed: passedCards() };
  const { overview, list, details } = await call("view", fields);
  const hasMovedOn = visit !== position.visit;
  if (hasMovedOn) return;

  page.overview = overview;
  if (!list) {
    // The label has been removed. Waiting for `go` here would wait for this very refresh.
    go(HOME, {}, true);
    return;
  }
  drawList(list);
  if (picture && picture === detail.picture && !details) closePicture();
  showDetail(details);
  drawDialogs();
}

function drawList(list) {
  const { label, show } = position.view;
  const isNewVisit = position.visit !== drawnVisit;
  const mustHoldStill = !isNewVisit && grid.cards.length > 0;
  drawnVisit = position.visit;

  // How many cards are in view depends on the text around them, and that text on the cards.
  if (!mustHoldStill) drawAroundCards(list, false);
  showCards(list, !label && show === "questions");
  drawAroundCards(list, mustHoldStill);

  if (isNewVisit) scrollToCurrentLabel();
  if (position.top !== null && grid.cards.length) {
    scrollBy(0, gridTop() - position.top);
    position.top = null;
  } else if (!mustHoldStill && grid.focused && !isInView(grid.focused)) {
    // On a phone the text can fill the screen, and the first key would find no card to answer.
    focusOn(grid.focused);
  }
}

// Text above the cards may grow or shrink, and cards that must hold still do not move with it.
function drawAroundCards(list, mustHoldStill) {
  const heading = byId("heading");
  const topBefore = gridTop();
  heading.style.minHeight = mustHoldStill ? `${heading.getBoundingClientRect().height}px` : "";
  const isStale = position.view.show === "ranked" && isOutOfOrder();
  drawHeader();
  drawSidebar();
  drawHeading(list, isStale);
  drawFooter(list, isStale);
  if (mustHoldStill) scrollBy(0, gridTop() - topBefore);
}

function drawHeader() {
  const { overview } = page;
  drawStatus();
  byId("open-export").disabled = !overview.labels.length;
  for (const direction of ["undo", "redo"]) {
    byId(direction).disabled = !overview[direction];
    byId(direction).title = overview[direction] ?? "";
  }
  const notices = overview.notices.map((notice) => element("p", {}, notice));
  replaceIfChanged(byId("notice-texts"), notices);
  byId("notices").hidden = !notices.length || sessionStorage.getItem("read") === noticeText();
}

function noticeText() {
  return page.overview.notices.join();
}

function drawStatus() {
  const status = byId("status");
  const text = statusText(activity);
  // A screen reader would read out a text that is set again.
  if (text === status.textContent) return;
  status.textContent = text;
  status.title = text;
}

function showFailure(error) {
  byId("status").textContent = error.message;
  page.overview.version = -1;
}

// Polling also shows what another tab has done.
async function poll() {
  try {
    const latest = await call("version");
    activity = latest.activity;
    if (latest.version === page.overview.version) drawStatus();
    else await refresh();
  } catch (error) {
    showFailure(error);
  }
  setTimeout(poll, page.overview.busy ? BUSY_POLL_MILLISECONDS : IDLE_POLL_MILLISECONDS);
}

byId("dismiss").onclick = () => {
  sessionStorage.setItem("read", noticeText());
  byId("notices").hidden = true;
  byId("heading").style.minHeight = "";
};
page.refresh = refresh;
followAddress().then(poll);
