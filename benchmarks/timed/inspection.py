"""`--unusual` beside anomalib, each as a whole process on pictures that no cache has."""

import json
import random
from pathlib import Path

from fewtag.cli.console import print_table
from timed.bench import Bench, Cost, Examples, in_child, measure, measure_fewtag, read_examples

_SCRIPT = Path(__file__).with_name("anomalib_script.py")
# anomalib's own default, and the side that fewtag's patch encoder sees.
_SIDES = (252, 448)
_SOUND_EXAMPLES = 20
_PICTURES = 300


def beside_anomalib(bench: Bench) -> None:
    """Print the time and the AUROC on `magnets`, from twenty sound parts."""
    truth = read_examples(bench.data / "magnets/labels.csv")
    sound_paths = [path for path in truth if path.parent.name == "pool" and not truth[path]]
    chosen = random.Random(0).sample(sound_paths, bench.count(_SOUND_EXAMPLES))
    sound = bench.table({path: [] for path in chosen})
    folder = bench.folder("magnets", _PICTURES)

    rows = []
    for side in _SIDES if bench.anomalib else ():
        script = [bench.anomalib, _SCRIPT, side, sound]
        if not rows:  # This downloads its model.
            measure(*script, bench.folder("magnets", 1), bench.new_path())
        out = bench.new_path(".jsonl")
        cost = measure(*script, folder, out)
        rows.append(_row(f"anomalib's AnomalyDINO, {side} pixels", cost, out, truth))
    out = bench.new_path(".jsonl")
    options = ["--examples", sound, "--unusual", "flaw", "--out", out, "--device", "cpu"]
    cost = measure_fewtag("tag", folder, *options, cache=bench.empty_cache())
    rows.append(_row("fewtag tag --unusual", cost, out, truth))
    print_table([f"{bench.count(_PICTURES)} parts", "time", "AUROC", "peak"], rows)


def _row(title: str, cost: Cost, results: Path, truth: Examples) -> list[str]:
    auroc = in_child(_auroc, results, truth)
    return [title, f"{cost.seconds:.0f} s", f"{100 * auroc:.1f}", f"{cost.megabytes:,.0f} MB"]


def _auroc(results: Path, truth: Examples) -> float:
    from sklearn.metrics import roc_auc_score

    flawed_names = {path.name for path, labels in truth.items() if labels}
    records = [json.loads(line) for line in results.read_text().splitlines()]
    is_flawed = [Path(record["image"]).name in flawed_names for record in records]
    return roc_auc_score(is_flawed, [record["scores"]["flaw"] for record in records])
