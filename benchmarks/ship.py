"""Make a checkpoint of `regions` the default: its weights, without its record of the data.

python benchmarks/ship.py regions.safetensors
"""

import argparse
from pathlib import Path

from fewtag._common.storage import unnest
from fewtag.regions import method
from fewtag.tagging.model import CHECKPOINT

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkpoint", type=Path)
    with CHECKPOINT.open(parser.parse_args().checkpoint) as (header, tensors):
        encoder, weights = (
            header["design"]["encoder"]["fingerprint"],
            unnest("model.method", tensors),
        )
    method.SHIPPED.save(
        Path(method.__file__).with_name("weights.safetensors"), {"encoder": encoder}, weights
    )
