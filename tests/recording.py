"""Seeing what reaches the default method."""

from fewtag.regions.method import Regions


def record_tasks(monkeypatch):
    """Return a list that gains every task that the default method is fitted on."""
    tasks = []
    fit = Regions.fit
    monkeypatch.setattr(Regions, "fit", lambda *given: tasks.append(given[1]) or fit(*given))
    return tasks
