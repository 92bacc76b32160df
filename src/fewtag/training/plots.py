"""Line plots."""

import io
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import cycle


@dataclass(frozen=True)
class Panel:
    """Named lines over one axis. `baselines` are drawn dashed and grey."""

    y_label: str
    lines: dict[str, list[float]]
    baselines: dict[str, list[float]] = field(default_factory=dict)


def plot(x_label: str, x_values: Sequence[int], panels: Sequence[Panel]) -> bytes:
    """Return a PNG with the panels side by side."""
    from matplotlib.figure import Figure
    from matplotlib.ticker import MaxNLocator

    figure = Figure(figsize=(5 * len(panels), 3.8), layout="constrained")
    for position, panel in enumerate(panels, 1):
        axes = figure.add_subplot(1, len(panels), position)
        for name, values in panel.lines.items():
            axes.plot(x_values, values, marker="o", markersize=3, label=name)
        dashes = cycle(["--", ":", "-."])
        for name, values in panel.baselines.items():
            axes.plot(x_values, values, next(dashes), color="grey", label=name)
        axes.set(xlabel=x_label, ylabel=panel.y_label)
        axes.xaxis.set_major_locator(MaxNLocator(6, integer=True))
        axes.grid(alpha=0.3)
        if any(name != "" for name in panel.lines):
            axes.legend(fontsize="small")
    png = io.BytesIO()
    figure.savefig(png, format="png", dpi=110)
    return png.getvalue()
