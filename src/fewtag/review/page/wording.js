// What the page says about a label, in plain words.

import { counted, element, number, percent } from "./kit.js";

export function status({ encoded, distinct, total, unreadable, busy, problem }, activity) {
  const pictures = encoded < distinct ? `Encoding ${number(encoded)} of ${number(distinct)}` : counted(total, "picture");
  return problem ?? [pictures, unreadable && `${number(unreadable)} unreadable`, busy && (activity || "ranking…")].filter(Boolean).join(" · ");
}

export function progress(label, { total }) {
  const missing = label.missing ? ` ${counted(label.missing, "more answer")} ${label.missing === 1 ? "is" : "are"} kept for pictures that are not here.` : "";
  const answers = `${number(label.yes)} yes, ${number(label.no)} no.${missing}`;
  if (!label.ranked) return answers;
  const caution = label.unreliable ? " Its yeses do not look alike to the tagger, so do not trust the tags yet. Pointing at the thing helps." : "";
  return `${answers} Tags ${number(label.tagged)} of ${counted(total, "picture")}, with ${number(label.doubts)} in doubt. ${drift(label)}${caution}`;
}

function drift({ drift }) {
  if (drift.lacking) return `After ${counted(drift.lacking, "more answer")}, this line says whether they still change the tags.`;
  const effect = `The last ${drift.answers} answers changed ${drift.changed ? counted(drift.changed, "other tag") : "no other tag"}`;
  return drift.settled ? `${effect}: it has settled. An audit tells how right it is.` : `${effect}, so more are worth giving.`;
}

export function hint(label, show, listing) {
  if (listing.waiting) return "Looking for it…";
  if (show === "unreadable") return "These files cannot be read as pictures, so they get no tags.";
  if (label && !label.ranked && ["ranked", "questions"].includes(show)) {
    return "The name alone is not enough. Say yes to a picture that shows it, or open one and point at it.";
  }
  if (show === "questions") return listing.total ? "These answers teach the tagger the most." : "There is nothing to ask.";
  if (!label) return "Type a label, or click a picture to start a label from it.";
  if (show === "audit") return "An audit tells how right the tags are. The other tabs pick their pictures, so it asks about random ones. Answer them in order.";
  if (!listing.total) return "No pictures here.";
  return show === "ranked" ? "Unanswered pictures, likeliest first. Open one to point at the thing." : "Answer again to change an answer.";
}

export function estimate({ audit, ranked }) {
  if (!audit) return [element("p", {}, ranked ? "There is no estimate until you start an audit. About thirty answers give a first one." : "There is no estimate, since this label has no tags yet.")];
  const hundred = (share) => Math.round(100 * share);
  const figure = (share, words, name, why) =>
    share
      ? element("p", { className: "figure" }, element("b", {}, `About ${hundred(share.value)} of 100`), ` ${words} (${name}; likely ${hundred(share.low)} to ${hundred(share.high)}).`)
      : element("p", {}, `No estimate of how many ${words}: ${why}.`);
  const wait = `it needs about ${counted(audit.lacking, "more answer")}, from the first picture on`;
  return [
    figure(audit.precision, "tagged pictures show it", "precision", audit.tagged ? wait : "no unanswered picture was tagged"),
    figure(audit.recall, "pictures that show it are tagged", "recall", audit.lacking ? wait : "no picture in the audit has shown it yet"),
    element("small", {}, `From ${counted(audit.answers, "answer")}, for the tags as they were when the audit began, at a cut of ${percent(audit.cut)}. The ranges are 95% intervals.`),
  ];
}

export const groupRule = ({ required }) => (required ? "exactly one" : "at most one");
