// Where the person is. It is in the address, so that Reload, Back and Forward keep it.

import { gridTop, rememberGrid, resetGrid } from "./grid.js";
import { page } from "./server.js";

// A view is a label's list, from its card number `start` on. Next raises its `page`.
export const HOME = { label: null, show: "ranked", start: 0, page: 0 };
export const position = {
  view: HOME,
  // The opened picture, as { picture, label, name }.
  opened: null,
  // Rises for each grid that is begun.
  visit: 0,
  // Where in the window the grid's top belongs, until it has cards and has been scrolled there.
  top: null,
};
history.scrollRestoration = "manual";

// Begin a new grid, ranked as things stand, after any cards in `memory`.
export function go(partialView, memory = {}, isReplacing = false) {
  rememberView();
  const view = { ...HOME, ...partialView };
  setAddress(addressOf(view), isReplacing || addressOf(view) === location.hash);
  setOpened(null);
  begin(view, memory);
  return page.refresh();
}

// A new ranking reorders the list, so a later page is not a range of it. It is the best of the
// cards that the earlier pages did not have.
export function goToNextPage(passedCards) {
  const { view } = position;
  sessionStorage.setItem(`passed ${addressOf(view)}`, JSON.stringify(passedCards));
  return go({ ...view, page: view.page + 1 });
}

export function goToPreviousPage(pageSize) {
  const { view } = position;
  if (!view.page) return go({ ...view, start: Math.max(view.start - pageSize, 0) });
  const previous = { ...view, page: view.page - 1 };
  return go(previous, { cards: passedOn(previous), offered: recall(previous).offered });
}

export function sortAgain() {
  return go({ label: position.view.label, show: position.view.show });
}

// Return the cards that the view's earlier pages had.
export function passedCards() {
  const cards = [];
  for (let number = 0; number < position.view.page; number++) {
    cards.push(...passedOn({ ...position.view, page: number }));
  }
  return cards;
}

function passedOn(view) {
  return JSON.parse(sessionStorage.getItem(`passed ${addressOf(view)}`)) ?? [];
}

// An opened picture has its own entry in the history, so that Back closes it.
export function openPicture({ picture, label, name }) {
  setAddress(addressOf(position.view, { picture, about: label }));
  setOpened({ picture, label, name });
  return page.refresh();
}

export function closePicture() {
  if (!position.opened) return;
  setOpened(null);
  // An entry cannot be deleted, so the next place takes this one over.
  history.replaceState({ isSpare: true }, "", addressOf(position.view));
}

export function followAddress() {
  const fields = Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
  const view = {
    label: Number(fields.label) || null,
    show: fields.show ?? HOME.show,
    start: Number(fields.start) || 0,
    page: Number(fields.page) || 0,
  };
  const isFirstVisit = position.visit === 0;
  if (isFirstVisit || addressOf(view) !== addressOf(position.view)) {
    if (!isFirstVisit) rememberView();
    begin(view, recall(view));
  }
  const opened = { picture: fields.picture, label: Number(fields.about) || null, name: "" };
  setOpened(fields.picture ? opened : null);
  return page.refresh();
}

function setOpened(opened) {
  position.opened = opened;
  dispatchEvent(new Event("picturechange"));
}

function addressOf(view, more = {}) {
  const fields = Object.entries({ ...view, ...more }).filter(([, value]) => value);
  return `#${new URLSearchParams(fields)}`;
}

function setAddress(address, isReplacing = false) {
  if (isReplacing || position.opened || history.state?.isSpare) {
    history.replaceState(null, "", address);
  } else {
    history.pushState(null, "", address);
  }
}

function rememberView() {
  const memory = { ...rememberGrid(), top: position.top ?? gridTop() };
  sessionStorage.setItem(addressOf(position.view), JSON.stringify(memory));
}

function recall(view) {
  return JSON.parse(sessionStorage.getItem(addressOf(view))) ?? {};
}

function begin(view, memory) {
  position.view = view;
  position.visit++;
  position.top = memory.top ?? null;
  resetGrid(memory);
  document.activeElement.blur();
  scrollTo(0, 0);
}

addEventListener("pagehide", rememberView);
addEventListener("popstate", followAddress);
