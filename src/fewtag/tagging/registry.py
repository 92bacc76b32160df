"""The methods by name. Each is imported when it is first asked for."""

import importlib
import inspect
import sys
from pathlib import Path
from typing import Any, TypeAlias

from fewtag._common.errors import FewtagError, first_line
from fewtag._common.extras import require
from fewtag.core.method import Method

MethodLike: TypeAlias = str | type[Method[Any]]
"""A name of `METHODS`, a class, or where to find a class, as in `mine:Mine`."""

DEFAULT_METHOD = "regions"
METHODS = {
    "regions": "fewtag.regions.method:Regions",
    "protonet": "fewtag.papers.methods.protonet:ProtoNet",
    "relation": "fewtag.papers.methods.relation:RelationNet",
    "propagation": "fewtag.papers.methods.propagation:Propagation",
    "mlp": "fewtag.papers.methods.mlp:PretrainedMlp",
    "laso": "fewtag.papers.methods.laso:Laso",
}


def method_class(method: MethodLike) -> type[Method[Any]]:
    """Return the method's class.

    This may import any module, so `method` must come from the user and never from a file.
    """
    candidate: object = method
    if isinstance(method, str) and method in METHODS:
        if method != DEFAULT_METHOD:
            require("torch", f"The method {method}")
        module, _, name = METHODS[method].partition(":")
        candidate = getattr(importlib.import_module(module), name)
    elif isinstance(method, str):
        candidate = _users_class(method)
    if not (isinstance(candidate, type) and issubclass(candidate, Method)):
        raise FewtagError(
            f"{method} is not a method. Give a subclass of fewtag.research.EpisodicMethod."
        )
    if inspect.isabstract(candidate):
        missing = ", ".join(sorted(candidate.__abstractmethods__))
        raise FewtagError(f"{method} must define {missing}.")
    return candidate


def method_name(method: MethodLike) -> str:
    """Return what a stored file calls the method."""
    method_type = method_class(method)
    path = f"{method_type.__module__}:{method_type.__name__}"
    name_of_path = {built_in: name for name, built_in in METHODS.items()}
    return name_of_path.get(path, path)


def stored_class(name: str, named: MethodLike | None) -> type[Method[Any]]:
    """Return the class for a file that holds the method `name`. `named` is the user's choice.

    A file can choose among fewtag's methods only: importing what it names would run that code.
    """
    if named is None:
        if name in METHODS:
            return method_class(name)
        raise FewtagError(
            f"This file holds the method {name!r}, which is not one of fewtag's. "
            "If you have its code and trust it, name it with --method FILE:CLASS."
        )
    # The class may have moved, as from a script's __main__ to a module.
    if method_name(named).rpartition(":")[2] != name.rpartition(":")[2]:
        cure = "Leave --method out" if name in METHODS else "Name that one with --method"
        raise FewtagError(f"This file holds the method {name}. {cure}.")
    return method_class(named)


def _users_class(path: str) -> object:
    """Import `module:Class` from the working folder or the packages, or `file.py:Class`."""
    place, _, name = path.rpartition(":")
    if not place or not name:
        raise FewtagError(
            f"There is no method {path!r}. Choose from {', '.join(METHODS)}, "
            "or give your own as FILE:CLASS."
        )
    file = Path(place)
    is_file_name = file.suffix == ".py"
    if is_file_name and not file.is_file():
        raise FewtagError(f"There is no file {file}. Check --method.")
    folder = file.parent if is_file_name else Path()
    module = file.stem if is_file_name else place
    # The folder comes first only for this import, so that its other files shadow nothing later.
    searched = str(folder.resolve())
    sys.path.insert(0, searched)
    try:
        importlib.invalidate_caches()
        imported = importlib.import_module(module)
    except (ImportError, SyntaxError, TypeError) as error:
        raise FewtagError(f"Cannot import the method {path}: {first_line(error)}.") from error
    finally:
        sys.path.remove(searched)
    if is_file_name and not file.samefile(getattr(imported, "__file__", None) or folder):
        raise FewtagError(f"Another module is called {module} already. Rename {file}.")
    if not hasattr(imported, name):
        raise FewtagError(f"{place} has no class {name}. Check --method.")
    return getattr(imported, name)
