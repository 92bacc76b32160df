"""The picture of `docs/speed.md`: the programs side by side, and their speed against accuracy."""

from pathlib import Path

# A row of the accuracy table, by the timed program that it belongs to.
_ACCURACY_ROWS = {
    "fewtag tag --examples": "fewtag",
    "fewtag tag --examples --fast": "fewtag --fast",
}
_PEERS_ROW = "the peers"


def draw(rates: dict[str, float], precisions: dict[str, float], path: Path) -> None:
    """Draw each program's photos a second, and the mAP of those that fit as they run."""
    from matplotlib.figure import Figure

    figure = Figure(figsize=(10, 3.6), layout="constrained")
    bars, points = figure.subplots(1, 2)
    programs = sorted(rates, key=rates.get)
    colours = [_colour(program) for program in programs]
    drawn = bars.barh(programs, [rates[program] for program in programs], color=colours)
    bars.bar_label(drawn, fmt="%.1f", padding=3)

    peers = [program for program in programs if not program.startswith("fewtag")]
    for program, row in (_ACCURACY_ROWS | {peers[-1]: _PEERS_ROW}).items():
        point = (rates[program], precisions[row])
        points.plot(*point, "o", color=_colour(program))
        title = "the fastest script" if row == _PEERS_ROW else row
        points.annotate(title, point, (0, 7), textcoords="offset points", ha="center")
    points.set(ylabel="mAP at five examples, in percent", xlim=(0, max(rates.values())))
    points.margins(y=0.25)

    bars.set(xlabel="photos a second")
    points.set(xlabel="photos a second, with fitting")
    for axes in (bars, points):
        axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(path, dpi=110)


def _colour(program: str) -> str:
    return "tab:blue" if program.startswith("fewtag") else "tab:gray"
