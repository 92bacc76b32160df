"""Resuming from the training states of earlier releases.

Version 1 names no form of the label count, as there was only the paper's.
"""

from dataclasses import replace
from typing import Any

from fewtag.training.recipe import Recipe


def upgrade_run(run: dict[str, Any]) -> dict[str, Any]:
    """Return the settings of a stored run, as they are written today."""
    if _has_count_of_version_1(run):
        return run | {"count_form": "paper"}
    return run


def recipe_to_resume(recipe: Recipe, run: dict[str, Any]) -> Recipe:
    """Return what the command behind `recipe` meant in the release that began the stored `run`."""
    if recipe.count and _has_count_of_version_1(run):
        return replace(recipe, count_form="paper")
    return recipe


def _has_count_of_version_1(run: dict[str, Any]) -> bool:
    return bool(run.get("count")) and "count_form" not in run
