"""What one would write in place of fewtag: the encoder in a plain loop, and logistic regression.

    python benchmarks/peer.py IMAGES EXAMPLES.csv OUT.csv [--onnx MODEL.onnx] [--device cuda]
    python benchmarks/peer.py --export MODEL.onnx

With --onnx, the same model runs in stock ONNX Runtime. Both use float32 and Pillow's full decode.
"""

import argparse
import csv
import os
from collections.abc import Callable
from pathlib import Path

import numpy as np
from PIL import Image
from sklearn.linear_model import LogisticRegression

MODEL = "google/siglip2-base-patch16-224"
SIDE, BATCH = 224, 16
Network = Callable[[np.ndarray], np.ndarray]


def in_transformers(device: str) -> Network:
    import torch
    from transformers import SiglipVisionModel

    model = SiglipVisionModel.from_pretrained(MODEL).to(device).eval()

    @torch.inference_mode()
    def network(pixels: np.ndarray) -> np.ndarray:
        return model(torch.from_numpy(pixels).to(device)).pooler_output.cpu().numpy()

    return network


def in_onnx_runtime(path: Path) -> Network:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime

    session = onnxruntime.InferenceSession(path, providers=["CPUExecutionProvider"])
    return lambda pixels: session.run(["pooled"], {"pixels": pixels})[0]


def export(path: Path) -> None:
    import torch
    from transformers import SiglipVisionModel

    torch.onnx.export(
        SiglipVisionModel.from_pretrained(MODEL).eval(),
        (torch.zeros(2, 3, SIDE, SIDE),),
        path,
        input_names=["pixels"],
        output_names=["patches", "pooled"],
        dynamic_axes={"pixels": {0: "images"}},
        dynamo=False,
    )


def read(path: Path) -> np.ndarray:
    image = Image.open(path).convert("RGB").resize((SIDE, SIDE), Image.Resampling.BILINEAR)
    return np.asarray(image, np.float32).transpose(2, 0, 1) / 127.5 - 1


def tag(images: Path, examples: Path, out: Path, network: Network) -> None:
    with examples.open(newline="") as file:
        given = {Path(row["image"]): row["labels"].split(";") for row in csv.DictReader(file)}
    paths = list(dict.fromkeys([*given, *sorted(images.iterdir())]))
    batches = (paths[start : start + BATCH] for start in range(0, len(paths), BATCH))
    vectors = np.vstack([network(np.stack([read(one) for one in batch])) for batch in batches])
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    tags: list[list[str]] = [[] for _ in paths]
    for label in sorted(set().union(*given.values()) - {""}):
        model = LogisticRegression(C=10, class_weight="balanced", max_iter=1000)
        model.fit(vectors[: len(given)], [label in labels for labels in given.values()])
        for row in np.flatnonzero(model.predict(vectors)):
            tags[row].append(label)
    with out.open("w", newline="") as file:
        csv.writer(file).writerows(zip(paths, map(";".join, tags), strict=True))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="*", type=Path)
    parser.add_argument("--onnx", type=Path)
    parser.add_argument("--export", type=Path)
    parser.add_argument("--device", default="cpu")
    given = parser.parse_args()
    if given.export:
        export(given.export)
    else:
        tag(
            *given.files,
            in_onnx_runtime(given.onnx) if given.onnx else in_transformers(given.device),
        )
