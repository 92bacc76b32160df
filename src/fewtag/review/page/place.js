// Where the person is. It is in the address, so that Reload, Back and Forward keep it.

import { closeDetail, detail, openDetail } from "./detail.js";
import { gridTop, memo, resetGrid } from "./grid.js";
import { page } from "./kit.js";

export const HOME = { label: null, show: "ranked", start: 0 };
// `visit` is new for each grid that is begun. `top` is where to scroll it to, once it has cards.
export const place = { view: HOME, visit: 0, top: null };
history.scrollRestoration = "manual";

function address(view, opened) {
  const fields = Object.entries({ ...view, picture: opened?.picture, about: opened?.label });
  return `#${new URLSearchParams(fields.filter(([, value]) => value))}`;
}

function leave() {
  sessionStorage.setItem(address(place.view), JSON.stringify({ ...memo(), top: place.top ?? gridTop() }));
}
addEventListener("pagehide", leave);

function begin(view, kept) {
  Object.assign(place, { view, visit: place.visit + 1, top: kept.top ?? null });
  resetGrid(kept);
  document.activeElement.blur();
  scrollTo(0, 0);
}

// A new grid, ranked as things stand, after any cards that are `kept`.
export function go(view, kept = {}, replacing = false) {
  leave();
  view = { ...HOME, ...view };
  replacing ||= detail.picture || history.state?.isSpare || address(view) === location.hash;
  history[replacing ? "replaceState" : "pushState"](null, "", address(view));
  closeDetail();
  begin(view, kept);
  return page.refresh();
}

// Back closes an opened picture. One that is closed otherwise leaves its entry for the next.
export function open(card) {
  history[detail.picture || history.state?.isSpare ? "replaceState" : "pushState"](null, "", address(place.view, card));
  openDetail(card);
  return page.refresh();
}

export function close() {
  if (!detail.picture) return;
  closeDetail();
  history.replaceState({ isSpare: true }, "", address(place.view));
}

export function followAddress() {
  const fields = Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
  const view = { label: Number(fields.label) || null, show: fields.show ?? "ranked", start: Number(fields.start) || 0 };
  if (!place.visit || address(view) !== address(place.view)) {
    if (place.visit) leave();
    begin(view, JSON.parse(sessionStorage.getItem(address(view))) ?? {});
  }
  if (fields.picture) openDetail({ picture: fields.picture, label: Number(fields.about) || null });
  else closeDetail();
  return page.refresh();
}
addEventListener("popstate", followAddress);
