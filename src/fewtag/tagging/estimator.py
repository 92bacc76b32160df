"""fewtag's methods as a scikit-learn classifier, for embeddings from anywhere."""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, column_or_1d, validate_data

from fewtag._common.arrays import Floats
from fewtag.core.exclusive import MARGIN, compete
from fewtag.core.method import Space
from fewtag.core.task import FOLDER_SAMPLE, Background, Group, Task
from fewtag.encoders.base import Identity
from fewtag.encoders.features import Features
from fewtag.encoders.views import Encoded
from fewtag.labels.table import Answer
from fewtag.tagging.model import Design, Model
from fewtag.tagging.registry import DEFAULT_METHOD, MethodLike, method_name


class FewShotClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """Learns labels from a few embeddings of each. Only an embedding's direction counts.

    `y` is (samples, labels) of 1, 0 and NaN for unknown, or (samples,) for one class each.
    """

    def __init__(self, method: MethodLike = DEFAULT_METHOD) -> None:
        self.method = method

    def fit(
        self, X: ArrayLike, y: ArrayLike, unlabelled: ArrayLike | None = None
    ) -> "FewShotClassifier":
        """Learn from `X` (samples, dim). `unlabelled` (others, dim) shows what is usual."""
        if y is None:
            raise ValueError("FewShotClassifier requires y to be passed, but the target y is None")
        examples = self._features(X, np.float32, reset=True, ensure_min_samples=2)
        answers = self._answers(y, len(examples))
        usual = examples
        if unlabelled is not None:
            usual = Features.concat([examples, self._features(unlabelled, np.float32)])
        step = math.ceil(len(usual) / FOLDER_SAMPLE)
        background = Background(Encoded.of(usual[::step]), generic=usual[:0])

        design = Design(method_name(self.method), Identity("", ""), Space(self.n_features_in_))
        method = Model.build(design, self.method).method
        method.use_shipped_weights(None)
        task = Task(Encoded.of(examples), answers, groups=self._groups())
        self.model_ = method.fit(task, method.prepare(background))
        return self

    def predict_proba(self, X: ArrayLike) -> Floats:
        """Return the scores (samples, labels). With one class per sample, a row sums to 1."""
        check_is_fitted(self)
        # In float64, or the last digits of a score would depend on the order of the rows.
        features = self._features(X, np.float64)
        scores = self.model_.predict(Encoded.of(features)).scores
        scores, _ = compete(scores.clip(MARGIN, 1 - MARGIN), self._groups())
        return scores

    def predict(self, X: ArrayLike) -> NDArray[Any]:
        """Return the labels, in the form that `y` had."""
        scores = self.predict_proba(X)
        if self.multilabel_:
            return (scores >= self.model_.cuts).astype(int)
        return self.classes_[scores.argmax(1)]

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags

    def _answers(self, y: ArrayLike, samples: int) -> NDArray[np.uint8]:
        """Return `Answer` values (samples, labels), and set `classes_` and `multilabel_`."""
        self.multilabel_ = np.ndim(np.asarray(y)) == 2
        if self.multilabel_:
            given = np.asarray(y, float)
            self.classes_ = np.asarray(getattr(y, "columns", range(given.shape[1])))
        else:
            y = column_or_1d(y)
            check_classification_targets(y)
            self.classes_ = np.unique(y)
            given = (np.asarray(y)[:, None] == self.classes_).astype(float)
        if len(given) != samples or not np.isin(given[~np.isnan(given)], (0, 1)).all():
            raise ValueError("y needs one row of 1, 0 or NaN for each row of X")
        shown = (given == 1).any(0)
        if not shown.all():
            raise ValueError(f"No sample has the label {self.classes_[~shown][0]}")
        return np.select([given == 1, given == 0], [Answer.YES, Answer.NO]).astype(np.uint8)

    def _groups(self) -> list[Group]:
        return [] if self.multilabel_ else [Group(tuple(range(len(self.classes_))))]

    def _features(self, X: ArrayLike, dtype: type, reset: bool = False, **checks: int) -> Features:
        vectors = validate_data(self, X, reset=reset, dtype=dtype, order="C", copy=True, **checks)
        return Features.of_wholes(vectors)
