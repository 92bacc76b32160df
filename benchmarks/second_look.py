"""Would `--fast` gain from a second look, at full size, at the pictures near a cut?

    python benchmarks/second_look.py DATA/{coco,aerial,fashion}

A fast and a default tagger learn the same five examples of each label. The pictures whose fast
score is nearest to any cut take the default's tags. A cell is the F1 of that, and then the F1 at
the same cost on the straight line from `--fast` to the default.

The cost is a picture's encoding, where the default's is 1. It leaves out fitting, which would need
the folder's sample at both sizes.
"""

import argparse
from collections import defaultdict

import numpy as np
from workbench import Figures, Workbench, mean_f1, parser_of, print_rows

from fewtag._common.arrays import Floats, logit

SHARES = (0.0, 0.1, 0.2, 0.4, 1.0)


def pixels(bench: Workbench) -> int:
    """Return how many the encoder sees of a picture."""
    return bench.encoder.main.preprocessing.side**2


def margins(bench: Workbench, draw: int) -> Floats:
    """Return (pictures, labels): how far each score is above its cut, in log odds."""
    rows = bench.draw(5, draw)
    model = bench.method.fit(bench.task(rows, bench.present[rows], bench.labels), bench.folder)
    return logit(model.predict(bench.tagged).scores) - logit(model.cuts)


def main() -> None:
    parser = parser_of(__doc__)
    parser.add_argument("--draws", type=int, default=2)
    arguments = parser.parse_args()
    figures: Figures = defaultdict(dict)
    for root in arguments.sets:
        default = Workbench(root, arguments)
        fast = Workbench(root, argparse.Namespace(**vars(arguments) | {"fast": True}))
        fast_cost = pixels(fast) / pixels(default)
        f1_by_share = defaultdict(list)
        for draw in range(arguments.draws):
            first_look = margins(fast, draw)
            second_look = margins(default, draw)
            nearest_first = np.abs(first_look).min(1).argsort()
            for share in SHARES:
                again = nearest_first[: round(share * len(nearest_first))]
                tags = first_look >= 0
                tags[again] = second_look[again] >= 0
                f1_by_share[share].append(mean_f1(default.truth, tags))
        f1 = {share: np.mean(values) for share, values in f1_by_share.items()}
        for share in SHARES:
            cost = fast_cost + share
            on_the_line = np.interp(cost, [fast_cost, 1], [f1[0], f1[1]])
            figures[f"{share:.0%}, at a cost of {cost:.2f}"][root] = np.array(
                [f1[share], on_the_line]
            )
    print_rows("Pictures looked at again", arguments.sets, figures)


if __name__ == "__main__":
    main()
