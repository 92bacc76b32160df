"""Multi-label few-shot image classification."""

from typing import TYPE_CHECKING, Any

from fewtag._common.errors import FewtagError
from fewtag.labels.results import Result

if TYPE_CHECKING:
    from fewtag.tagging.estimator import FewShotClassifier
    from fewtag.tagging.tagger import Tagger

__all__ = ["FewShotClassifier", "FewtagError", "Result", "Tagger"]


def __getattr__(name: str) -> Any:
    # These need PyTorch, which takes seconds to import; `fewtag --help` must not wait for it.
    if name == "Tagger":
        from fewtag.tagging.tagger import Tagger

        return Tagger
    if name == "FewShotClassifier":
        from fewtag.tagging.estimator import FewShotClassifier

        return FewShotClassifier
    raise AttributeError(f"module 'fewtag' has no attribute {name!r}")
