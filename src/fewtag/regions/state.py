"""A fitted model as named arrays, which is how a tagger stores it.

A field's name is its key. A dataclass or a list nests its members under it, as in
`scorers.0.competition.rivals`, and a field that is None has no key. Operations are JSON text.
"""

import json
from collections.abc import Collection, Mapping
from dataclasses import fields, is_dataclass
from types import UnionType
from typing import Any, TypeVar, cast, get_args, get_origin

import numpy as np

from fewtag._common.arrays import Arrays, nest, unnest
from fewtag.core.task import Operation

Built = TypeVar("Built")


def to_state(instance: Any, skipped: Collection[str] = ()) -> Arrays:
    """Return the arrays of a dataclass, without the `skipped` fields."""
    state: Arrays = {}
    for field in fields(instance):
        if field.name not in skipped:
            state |= _stored(field.name, getattr(instance, field.name))
    return state


def from_state(kind: type[Built], state: Arrays, given: Mapping[str, Any] = {}) -> Built:
    """Return the dataclass that `to_state` stored. The skipped fields are `given`."""
    values = dict(given)
    for field in fields(cast(Any, kind)):
        if field.name not in given:
            values[field.name] = _restored(field.name, field.type, state)
    return kind(**values)


def _stored(key: str, value: Any) -> Arrays:
    if value is None:
        return {}
    if isinstance(value, Operation):
        return {key: np.frombuffer(json.dumps(value).encode(), np.uint8)}
    if isinstance(value, list):
        state: Arrays = {}
        for number, member in enumerate(value):
            state |= _stored(f"{key}.{number}", member)
        return state
    return nest(key, to_state(value)) if is_dataclass(value) else {key: value}


def _restored(key: str, kind: Any, state: Arrays) -> Any:
    members = unnest(key, state)
    if get_origin(kind) is UnionType:
        return _restored(key, get_args(kind)[0], state) if members else None
    if kind is Operation:
        label, parts, negated, needs_all, reading = json.loads(state[key].tobytes())
        return Operation(label, tuple(parts), tuple(negated), needs_all, reading)
    if get_origin(kind) is list:
        count = len({name.partition(".")[0] for name in members})
        return [_restored(str(number), get_args(kind)[0], members) for number in range(count)]
    return from_state(cast(type, kind), members) if is_dataclass(kind) else state[key]
