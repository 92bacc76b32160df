// What the page says, in plain words.

import { labelOf, page } from "./server.js";

const AUDIT_FIGURES = {
  precision: "tagged pictures show it",
  recall: "pictures that show it are tagged",
};

export function percent(share) {
  return `${perHundred(share)}%`;
}

function perHundred(share) {
  return Math.round(100 * share);
}

export function number(count) {
  return count.toLocaleString("en");
}

export function counted(count, thing) {
  return `${number(count)} ${thing}${count === 1 ? "" : "s"}`;
}

function areOrIs(count) {
  return count === 1 ? "is" : "are";
}

function isEncoding() {
  return page.overview.encoded < page.overview.distinct;
}

// Return the header's line. `activity` is what the server is doing, if it says.
export function statusText(activity) {
  const { encoded, distinct, total, unreadable, busy, problem } = page.overview;
  if (problem) return problem;
  const parts = [counted(total, "picture")];
  if (isEncoding()) parts[0] = `Encoding ${number(encoded)} of ${number(distinct)}`;
  if (unreadable) parts.push(`${number(unreadable)} unreadable`);
  if (busy) parts.push(activity || "ranking…");
  return parts.join(" · ");
}

export function progressText(label) {
  const sentences = [`${number(label.yes)} yes, ${number(label.no)} no.`];
  if (label.in_tagger) {
    const answers = counted(label.in_tagger, "answer");
    sentences.push(`It also learns from ${answers} in the saved tagger.`);
  }
  if (label.missing) {
    const answers = `${counted(label.missing, "more answer")} ${areOrIs(label.missing)}`;
    sentences.push(`${answers} kept for pictures that are not here.`);
  }
  if (label.ranked) {
    const pictures = counted(label.scored, "picture");
    const isPartial = label.scored < page.overview.total;
    const among = isPartial ? `the ${pictures} ranked so far` : pictures;
    sentences.push(`Tags ${number(label.tagged)} of ${among}.`);
  }
  return sentences.join(" ");
}

// Return the line above the cards, which says what they are.
export function hint(label, show, list, isOutOfOrder) {
  if (list.waiting) return isEncoding() ? "Encoding the first pictures…" : "Looking for it…";
  if (show === "unreadable") return "These files cannot be read as pictures, so they get no tags.";
  if (label && !label.ranked && (show === "ranked" || show === "questions")) {
    return "The name alone is not enough. Say yes to a picture that shows it, or point at it.";
  }
  if (show === "questions") {
    if (list.total) return "These answers teach the tagger the most.";
    return isEncoding() ? "Questions come as pictures are encoded." : "There is nothing to ask.";
  }
  if (!label) return "Type a label, or click a picture to start a label from it.";
  if (show === "audit") {
    return "An audit tells how right the tags are, from random pictures. Answer them in order.";
  }
  if (show === "suspects") {
    if (!list.total) return "No answer looks wrong.";
    return "Your other answers speak against these, worst first. Correct each, or give it again.";
  }
  if (!list.total) return "No pictures here.";
  if (show !== "ranked") return "Answer again to change an answer.";
  if (isOutOfOrder) return "Unanswered pictures, in the order of an earlier ranking.";
  return "Unanswered pictures, likeliest first. Open one to point at the thing.";
}

// Return what pointing at the opened picture will do. `card` is that of the chosen label, if any.
export function pointingAdvice(card, isBoxWaiting) {
  const name = card && `“${labelOf(card.label).name}”`;
  if (isBoxWaiting) {
    const staysNo = card?.answer === "no" ? `${name} stays a no. ` : "";
    return `${staysNo}What is that? Type its label, or press Yes beside one. Esc drops the place.`;
  }
  if (!card || card.answer === "no") {
    return "Drag a box around a thing, or click on it. Then give it a label.";
  }
  const hasEvidence = card.evidence && !card.boxes.length;
  const evidence = hasEvidence ? "The dashed box is the tagger's best evidence. " : "";
  return `${evidence}Drag a box around ${name}, or click on it: that is a yes with a place.`;
}

// Return an audit's "precision" or "recall" as two texts, of which the first is set in bold.
export function auditFigure(audit, figure) {
  const interval = audit[figure];
  const meaning = AUDIT_FIGURES[figure];
  if (interval) {
    const range = `likely ${perHundred(interval.low)} to ${perHundred(interval.high)}`;
    return [`About ${perHundred(interval.value)} of 100`, ` ${meaning} (${figure}; ${range}).`];
  }
  let reason = `it needs about ${counted(audit.lacking, "more answer")}`;
  if (figure === "precision" && !audit.tagged) reason = "no picture was tagged";
  if (figure === "recall" && !audit.lacking) reason = "no picture has shown it yet";
  return ["", `No estimate of how many ${meaning}: ${reason}.`];
}

export function auditNote({ audit, ranked }) {
  if (!ranked && !audit) return "There is no estimate, since this label has no tags yet.";
  if (!audit) return "There is no estimate until you start an audit. It takes about 30 answers.";
  const earlier = audit.confirmed ? ` and the ${number(audit.confirmed)} that had a yes before` : "";
  return `From ${counted(audit.answers, "random picture")}${earlier}, for the tags at its start.`;
}

export function groupRule(group) {
  return group.required ? "exactly one" : "at most one";
}

// Return how a label of an "exactly one" group is decided.
export function groupText(label, group) {
  const unlearned = group.labels.map(labelOf).find((member) => !member.ranked);
  if (unlearned) {
    return `Until “${unlearned.name}” has a yes, a picture may get no label of “${group.name}”.`;
  }
  const rule = `Each picture gets the likeliest label of “${group.name}”`;
  return label.moved ? `${rule}, or none if that scores below ${percent(label.cut)}.` : `${rule}.`;
}
