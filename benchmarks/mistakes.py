"""Whether `ask --check` finds three mistakes planted among 80 examples.

    python benchmarks/mistakes.py DATA/{aerial,fashion,steel,cartons}

The examples are random pictures of `pool/`. In a mistake, one of a picture's labels is replaced by
one that it does not show.
"""

from pathlib import Path

import numpy as np
from workbench import parser_of, truth_of

from fewtag import Tagger
from fewtag._common.arrays import Mask
from fewtag.cli.console import print_table

EXAMPLES = 80
MISTAKES = 3
LOOKED_AT = 6
# Examples of rarer labels cannot contradict each other.
MOST_LABELS = 16


def with_mistakes(present: Mask, random: np.random.Generator) -> Mask:
    """Return `present` (examples, labels) with a mistake in each of its first rows."""
    written = present.copy()
    for row in written[:MISTAKES]:
        wrong_label = random.choice(np.flatnonzero(~row))
        row[random.choice(np.flatnonzero(row))] = False
        row[wrong_label] = True
    return written


def one_trial(root: Path, draw: int) -> list[int]:
    """Return the mistakes found, and the glaring answers among the same examples without them."""
    random = np.random.default_rng(draw)
    table = truth_of(root)
    columns = np.argsort(-table.present.sum(0), kind="stable")[:MOST_LABELS]
    labels = np.array(table.labels)[columns]
    is_usable = table.present[:, columns].any(1) & [row.split == "train" for row in table.rows]
    rows = random.choice(np.flatnonzero(is_usable), EXAMPLES, replace=False)
    paths = [table.rows[row].image for row in rows]
    present = table.present[np.ix_(rows, columns)]

    def suspects(written: Mask) -> list:
        examples = {path: labels[row].tolist() for path, row in zip(paths, written, strict=True)}
        return Tagger.fit(examples, root / "query").suspects(paths)

    worst_first = dict.fromkeys(
        suspect.image for suspect in suspects(with_mistakes(present, random))
    )
    found = set(list(worst_first)[:LOOKED_AT]) & set(paths[:MISTAKES])
    return [len(found), sum(suspect.glaring for suspect in suspects(present))]


def main() -> None:
    parser = parser_of(__doc__)
    parser.add_argument("--draws", type=int, default=5)
    arguments = parser.parse_args()
    lines = []
    for root in arguments.sets:
        found, glaring = np.transpose([one_trial(root, draw) for draw in range(arguments.draws)])
        lines.append(
            [root.name, f"{found.sum()} of {MISTAKES * len(found)}", f"{glaring.mean():.1f}"]
        )
    print_table(["", "mistakes found", "called glaring with none planted"], lines)


if __name__ == "__main__":
    main()
