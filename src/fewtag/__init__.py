"""Multi-label few-shot image classification."""

from typing import TYPE_CHECKING, Any

from fewtag.errors import FewtagError
from fewtag.results import Result

if TYPE_CHECKING:
    from fewtag.tagger import Tagger

__all__ = ["FewtagError", "Result", "Tagger"]


def __getattr__(name: str) -> Any:
    # Tagger needs PyTorch, which takes seconds to import; `fewtag --help` must not wait for it.
    if name == "Tagger":
        from fewtag.tagger import Tagger

        return Tagger
    raise AttributeError(f"module 'fewtag' has no attribute {name!r}")
