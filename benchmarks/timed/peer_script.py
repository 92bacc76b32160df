"""What one would write in place of fewtag: the encoder on a fast runtime, and logistic regression.

    python peer_script.py RUNTIME MODELS                            # convert, once
    python peer_script.py RUNTIME MODELS IMAGES EXAMPLES.csv OUT.csv

The folder MODELS keeps the converted models. JPEGs are decoded at reduced size, in threads.
"""

import csv
import os
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from PIL import Image

MODEL = "google/siglip2-base-patch16-224"
REVISION = "75de2d55ec2d0b4efc50b3e9ad70dba96a7b2fa2"
SIDE = 224
BATCH = 8
DINO_MEAN = np.float32([0.485, 0.456, 0.406])
DINO_STD = np.float32([0.229, 0.224, 0.225])
Network = Callable[[np.ndarray], np.ndarray]
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
# Without this module, OpenVINO reports nothing, even where its telemetry package is installed.
sys.modules["openvino_telemetry"] = None


def stock_model():
    """Return the image tower, as transformers has it."""
    from transformers import SiglipVisionModel

    return SiglipVisionModel.from_pretrained(MODEL, revision=REVISION, local_files_only=True).eval()


def exported(models: Path) -> Path:
    """Return the model's ONNX file, exporting it the first time."""
    path = models / "float32.onnx"
    if not path.exists():
        import torch

        torch.onnx.export(
            stock_model(),
            (torch.zeros(2, 3, SIDE, SIDE),),
            path,
            input_names=["pixels"],
            output_names=["patches", "pooled"],
            dynamic_axes={"pixels": {0: "images"}},
            dynamo=False,
        )
    return path


def on_openvino(models: Path) -> Network:
    """Return the network with OpenVINO's defaults: bfloat16 on a processor that has it."""
    import openvino

    core = openvino.Core()
    path = models / "openvino.xml"
    if not path.exists():
        openvino.save_model(core.read_model(exported(models)), path)
    model = core.compile_model(path, "CPU", {"CACHE_DIR": str(models / "compiled")})
    return lambda pixels: model(pixels)["pooled"]


def on_onnx_runtime(models: Path) -> Network:
    """Return the network in 8 bits, by the runtime's own dynamic quantisation."""
    import onnxruntime

    path = models / "int8.onnx"
    if not path.exists():
        from onnxruntime.quantization import quantize_dynamic

        quantize_dynamic(exported(models), path, op_types_to_quantize=["MatMul"])
    session = onnxruntime.InferenceSession(path, providers=["CPUExecutionProvider"])
    return lambda pixels: session.run(["pooled"], {"pixels": pixels})[0]


def pytorch_precision():
    """Return bfloat16 where the processor has it. Elsewhere it is far slower than float32."""
    import torch

    cpuinfo = Path("/proc/cpuinfo")
    return torch.bfloat16 if cpuinfo.exists() and "bf16" in cpuinfo.read_text() else torch.float32


def on_pytorch(models: Path) -> Network:
    """Return the network in the faster precision."""
    import torch

    dtype = pytorch_precision()
    model = stock_model().to(dtype)

    @torch.inference_mode()
    def network(pixels: np.ndarray) -> np.ndarray:
        return model(torch.from_numpy(pixels).to(dtype)).pooler_output.float().numpy()

    return network


RUNTIMES = {"openvino": on_openvino, "onnxruntime": on_onnx_runtime, "torch": on_pytorch}


def read(path: Path) -> np.ndarray:
    """Return the normalised pixels (3, side, side)."""
    image = Image.open(path)
    image.draft("RGB", (SIDE, SIDE))
    image = image.convert("RGB").resize((SIDE, SIDE), Image.Resampling.BILINEAR)
    return np.asarray(image, np.float32).transpose(2, 0, 1) / 127.5 - 1


def read_for_dino(path: Path, side: int) -> np.ndarray:
    """Return the pixels (3, side, side) as the peers of the patch encoder take them."""
    image = Image.open(path).convert("RGB").resize((side, side), Image.Resampling.BICUBIC)
    return ((np.asarray(image, np.float32) / 255 - DINO_MEAN) / DINO_STD).transpose(2, 0, 1)


def read_batch(paths: list[Path]) -> np.ndarray:
    """Return the normalised pixels (pictures, 3, side, side)."""
    return np.stack([read(path) for path in paths])


def fit_label(vectors: np.ndarray, shown: list[bool]):
    """Return the classifier of one label, from the examples' unit `vectors` (examples, dim)."""
    from sklearn.linear_model import LogisticRegression

    return LogisticRegression(C=10, class_weight="balanced", max_iter=1000).fit(vectors, shown)


def tag(network: Network, images: Path, examples: Path, out: Path) -> None:
    """Learn the labels of the table `examples`, and write the tags of the folder `images`."""
    with examples.open(newline="") as file:
        given = {Path(row["image"]): row["labels"].split(";") for row in csv.DictReader(file)}
    paths = list(dict.fromkeys([*given, *sorted(images.iterdir())]))
    batches = [paths[start : start + BATCH] for start in range(0, len(paths), BATCH)]
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        vectors = np.vstack([network(pixels) for pixels in pool.map(read_batch, batches)])
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    tags: list[list[str]] = [[] for _ in paths]
    for label in sorted(set().union(*given.values()) - {""}):
        model = fit_label(vectors[: len(given)], [label in labels for labels in given.values()])
        for row in np.flatnonzero(model.predict(vectors)):
            tags[row].append(label)
    with out.open("w", newline="") as file:
        csv.writer(file).writerows(zip(paths, map(";".join, tags), strict=True))


if __name__ == "__main__":
    if len(sys.argv) not in (3, 6):
        sys.exit(__doc__)
    models, *files = map(Path, sys.argv[2:])
    network = RUNTIMES[sys.argv[1]](models)
    if files:
        tag(network, *files)
