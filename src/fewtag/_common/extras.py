"""Optional dependencies, which explain themselves when they are missing."""

from importlib import import_module
from types import ModuleType

from fewtag._common.errors import FewtagError, first_line


def require(extra: str, purpose: str, module: str | None = None) -> ModuleType:
    """Import the extra's `module`, by default its namesake. `purpose` opens the error."""
    try:
        return import_module(module or extra)
    except (ImportError, OSError, RuntimeError) as error:  # A broken install raises the last two.
        raise FewtagError(
            f"{purpose} needs the {extra} extra ({first_line(error)}). {how_to_install(extra)}"
        ) from error


def how_to_install(extra: str) -> str:
    """Return the sentence that tells a user how to get an extra."""
    return f'In fewtag\'s folder, run: pip install ".[{extra}]"'
