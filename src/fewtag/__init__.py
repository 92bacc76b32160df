"""Multi-label few-shot image classification."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from fewtag._common.errors import FewtagError
from fewtag.labels.results import Question, Result

if TYPE_CHECKING:
    from fewtag.evaluation.evaluate import evaluate
    from fewtag.tagging.estimator import FewShotClassifier
    from fewtag.tagging.search import embed
    from fewtag.tagging.tagger import Tagger

__all__ = [
    "FewShotClassifier",
    "FewtagError",
    "Question",
    "Result",
    "Tagger",
    "__version__",
    "embed",
    "evaluate",
]
__version__: str
# Imported on first use, since `fewtag --help` must not wait for NumPy or scikit-learn.
_MODULES = {
    "Tagger": "fewtag.tagging.tagger",
    "FewShotClassifier": "fewtag.tagging.estimator",
    "embed": "fewtag.tagging.search",
    "evaluate": "fewtag.evaluation.evaluate",
}


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return import_module("importlib.metadata").version("fewtag")
    if name not in _MODULES:
        raise AttributeError(f"module 'fewtag' has no attribute {name!r}")
    return getattr(import_module(_MODULES[name]), name)
