"""fewtag's methods as a scikit-learn classifier, for embeddings from anywhere."""

from dataclasses import replace
from typing import Any

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, column_or_1d, validate_data

from fewtag.core.exclusive import choose_one
from fewtag.core.method import Space, Task
from fewtag.encoders.features import Features
from fewtag.tagging.background import FOLDER_SAMPLE
from fewtag.tagging.fitting import default_cuts, learn, probabilities_of
from fewtag.tagging.model import seeded
from fewtag.tagging.registry import DEFAULT_METHOD, method_class


class FewShotClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """Learns labels from a few embeddings of each. Only an embedding's direction counts.

    `y` is (samples, labels) of 1, 0 and NaN for unknown, or (samples,) for one class each.
    """

    def __init__(self, method: str = DEFAULT_METHOD) -> None:
        self.method = method

    def fit(
        self, X: ArrayLike, y: ArrayLike, unlabelled: ArrayLike | None = None
    ) -> "FewShotClassifier":
        """`X` is (samples, dim). `unlabelled` (others, dim) shows what is usual, and helps."""
        if y is None:
            raise ValueError("FewShotClassifier requires y to be passed, but the target y is None")
        examples = self._features(X, reset=True, ensure_min_samples=2)
        self.multilabel_ = np.ndim(np.asarray(y)) == 2
        if self.multilabel_:
            answers = np.asarray(y, float)
            self.classes_ = np.asarray(getattr(y, "columns", range(answers.shape[1])))
        else:
            check_classification_targets(y := column_or_1d(y))
            self.classes_ = np.unique(y)
            answers = (np.asarray(y)[:, None] == self.classes_).astype(float)
        known = ~np.isnan(answers)
        if len(answers) != len(examples) or not np.isin(answers[known], (0, 1)).all():
            raise ValueError("y needs one row of 1, 0 or NaN for each row of X")
        if not (shown := (answers == 1).any(0)).all():
            raise ValueError(f"No sample has the label {self.classes_[~shown][0]}")
        usual = (
            examples
            if unlabelled is None
            else Features.concat([examples, self._features(unlabelled)])
        )
        usual = usual[:: len(usual) // (FOLDER_SAMPLE + 1) + 1]
        task = Task(
            examples, torch.from_numpy(answers == 1), torch.from_numpy(known).float(), usual
        )
        with seeded(0):
            self.method_ = method_class(self.method)(Space(self.n_features_in_)).eval()
        self.method_.use_shipped_weights(None)
        learned, _ = learn(task, self.method_, examples[:0])
        # Scores are float64, or their last digits would depend on the order of the rows.
        self.method_.double()
        self.learned_ = {
            key: one.double() if one.is_floating_point() else one for key, one in learned.items()
        }
        return self

    def predict_proba(self, X: ArrayLike) -> NDArray[np.float64]:
        """(samples, labels). With one class per sample, each row sums to 1."""
        check_is_fitted(self)
        samples = self._features(X)
        samples = replace(samples, whole=samples.whole.double())
        scores = probabilities_of(self.method_, self.learned_, samples)
        groups = [] if self.multilabel_ else [list(range(len(self.classes_)))]
        return choose_one(scores, scores >= 0.5, groups)[0].numpy()

    def predict(self, X: ArrayLike) -> NDArray[Any]:
        """In the form of `y`."""
        scores = self.predict_proba(X)
        return (
            (scores >= default_cuts(self.learned_).numpy()).astype(int)
            if self.multilabel_
            else self.classes_[scores.argmax(1)]
        )

    def _features(self, X: ArrayLike, reset: bool = False, **checks: int) -> Features:
        return Features.of(
            torch.tensor(validate_data(self, X, reset=reset, dtype=np.float32, order="C", **checks))
        )
