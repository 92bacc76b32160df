"""What to expect of a label in the folder: its best cut, its precision and recall, its suspects."""

from dataclasses import dataclass

import numpy as np

from fewtag._common.arrays import Floats
from fewtag.core.checks import FEWEST_TO_JUDGE, Check, find_suspects, separation
from fewtag.core.task import Task
from fewtag.regions.folder import PreparedFolder

_CUTS = np.linspace(0.1, 0.5, 17)
_FEWEST_ASKED_TO_JUDGE = 5
# A rule of thumb from the learning curves: more answers mend up to this share of what is wrong,
# and the first so many of them do half of that.
_MENDABLE_SHARE = 0.5
_HALF_MENDED_AFTER = 40


@dataclass(frozen=True)
class FolderBeliefs:
    """Each array has a column for each label.

    examples: the examples' scores, each without its own answer.
    scores: the usual pictures' scores. Those of an answered picture are held out too.
    truth: the chance that each usual picture shows the label: its answer, or else its score.
    is_of_folder: whether the usual pictures are the user's own, and not stand-ins.
    """

    examples: Floats
    scores: Floats
    truth: Floats
    is_of_folder: bool

    @classmethod
    def of(
        cls, task: Task, folder: PreparedFolder, examples: Floats, usual: Floats
    ) -> "FolderBeliefs":
        """Return the beliefs, from the scores of the `examples` and of the `usual` pictures."""
        usual_wholes = folder.usual(task).bags.whole[: len(usual)]
        places = {whole.tobytes(): place for place, whole in enumerate(usual_wholes)}
        scores = usual.copy()
        truth = usual.copy()
        for example, whole in enumerate(task.examples.features().whole):
            place = places.get(whole.tobytes())
            if place is not None:
                is_firm = task.weights[example] == 1
                scores[place, is_firm] = examples[example, is_firm]
                truth[place, is_firm] = task.present[example, is_firm]
        return cls(examples, scores, truth, len(folder.background.distinct) > 0)

    def quality(self, label: int, cut: float) -> tuple[float, float, float]:
        """Return the expected precision, recall and F1 of the label's tags at `cut`."""
        truth = self.truth[:, label]
        tagged = self.scores[:, label] >= cut
        right = float(truth[tagged].sum())
        shown = max(float(truth.sum()), 1e-9)
        return right / max(tagged.sum(), 1), right / shown, 2 * right / (tagged.sum() + shown)


def best_cut(beliefs: FolderBeliefs, label: int) -> float:
    """Return the cut with the best expected F1 or, of several, the middle one."""
    f1_by_cut = np.array([beliefs.quality(label, cut)[2] for cut in _CUTS])
    return float(np.median(_CUTS[f1_by_cut == f1_by_cut.max()]))


def check_label(task: Task, beliefs: FolderBeliefs, label: int, cut: float, yeses: int) -> Check:
    """Return what is expected of the label, as far as its answers allow to say."""
    scores = beliefs.examples[:, label]
    yes = task.present[:, label]
    no = task.absent[:, label] > 0
    volunteered = task.volunteered[:, label]
    asked_count = int(task.asked_answers[:, label].sum())
    has_examples = (yes & volunteered).sum() >= FEWEST_TO_JUDGE
    if not has_examples and asked_count < _FEWEST_ASKED_TO_JUDGE:
        return Check(yeses, None)

    auc = None
    if has_examples:
        auc = separation(
            scores[yes & volunteered], scores[no & volunteered], beliefs.scores[:, label]
        )
    # A label's only positive cannot be held out.
    suspects = find_suspects(scores, yes & (yes.sum() > 1), no)
    if not beliefs.is_of_folder or not (beliefs.scores[:, label] >= cut).any():
        return Check(yeses, auc, suspects=suspects)
    precision, recall, f1 = beliefs.quality(label, cut)
    unmended = _HALF_MENDED_AFTER / (_HALF_MENDED_AFTER + asked_count)
    gain = _MENDABLE_SHARE * unmended * (1 - f1)
    return Check(yeses, auc, float(precision), recall, float(gain), suspects)
