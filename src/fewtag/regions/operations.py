"""Labels that follow from others: unions, intersections and complements, and parents.

Each part is measured by how far its log odds lie past its own cut. A union takes the largest of
those margins and an intersection the smallest, so the tags obey the operation exactly.
"""

from collections.abc import Sequence

import numpy as np

from fewtag._common.arrays import Floats, Indices
from fewtag.core.task import Operation, Task

# An operation is believed until the answers make the plain name this much likelier, in log odds.
_PRIOR_FOR_OPERATION = 2.0
# Log odds of a person's answer, and the most that one answer can weigh.
_CERTAIN = 3.0


def signed_margins(operation: Operation, margins: Floats) -> Floats:
    """Return (pictures, parts), positive where a part holds. `margins` is (pictures, labels)."""
    return margins[:, list(operation.parts)] * np.where(operation.negated, -1, 1)


def combined(operation: Operation, margins: Floats) -> Floats:
    """Return the operation's margin (pictures,), from all labels' `margins` (pictures, labels)."""
    parts = signed_margins(operation, margins)
    return parts.min(1) if operation.needs_all else parts.max(1)


def deciding_parts(operation: Operation, margins: Floats) -> Indices | None:
    """Return (pictures,): the part whose box stands for the operation. A complement has none."""
    shown = np.array(operation.parts)[~np.array(operation.negated)]
    return shown[margins[:, shown].argmax(1)] if len(shown) else None


def answers_agree(operation: Operation, task: Task, margins: Floats) -> bool:
    """Return whether the label's answers allow this reading, or call for the name as one thing.

    margins: (examples, labels), each without the example's own answer.
    """
    # Where a part has an answer, that counts and not its score: "no helmet" beside "helmet".
    answered = np.where(task.present, _CERTAIN, -_CERTAIN)
    known_margins = np.where(task.weights == 1, answered, margins)
    signs = np.where(task.present[:, operation.label], 1, -1)

    def log_likelihood(log_odds: Floats) -> float:
        losses = np.logaddexp(0, -signs * log_odds.clip(-_CERTAIN, _CERTAIN))
        return float(-losses @ task.weights[:, operation.label])

    as_operation = log_likelihood(combined(operation, known_margins))
    as_one_thing = log_likelihood(margins[:, operation.label])
    return as_operation + _PRIOR_FOR_OPERATION >= as_one_thing


def parent_operations(parents: Sequence[tuple[int, int]]) -> list[Operation]:
    """Return for each parent the union of itself and its descendants, from (child, parent)."""
    parts_by_parent: dict[int, list[int]] = {}
    for child, parent in parents:
        parts_by_parent.setdefault(parent, [parent]).append(child)
    operations = []
    for parent, parts in parts_by_parent.items():
        operations.append(Operation(parent, tuple(parts), (False,) * len(parts), False, ""))
    return operations
