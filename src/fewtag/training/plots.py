"""Line plots."""

import io
from collections.abc import Sequence
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Panel:
    """Named lines over one axis. `floors` are drawn dashed."""

    measure: str
    lines: dict[str, list[float]]
    floors: dict[str, list[float]] = field(default_factory=dict)


def plot(across: str, steps: Sequence[int], panels: Sequence[Panel]) -> bytes:
    """A PNG with the panels side by side."""
    from matplotlib.figure import Figure
    from matplotlib.ticker import MaxNLocator

    figure = Figure(figsize=(5 * len(panels), 3.8), layout="constrained")
    for axes, panel in zip(figure.subplots(1, len(panels), squeeze=False)[0], panels, strict=True):
        for name, values in panel.lines.items():
            axes.plot(steps, values, marker="o", markersize=3, label=name)
        for (name, values), style in zip(panel.floors.items(), ("--", ":", "-."), strict=False):
            axes.plot(steps, values, style, color="grey", label=name)
        axes.set(xlabel=across, ylabel=panel.measure)
        axes.xaxis.set_major_locator(MaxNLocator(6, integer=True))
        axes.grid(alpha=0.3)
        if any(panel.lines):
            axes.legend(fontsize="small")
    png = io.BytesIO()
    figure.savefig(png, format="png", dpi=110)
    return png.getvalue()
