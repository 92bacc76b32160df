"""Pretrained networks, run so that they give a vector for each window as well as for the image."""

import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file
from torch import Tensor, nn

from fewtag._common.arrays import Floats
from fewtag._common.errors import FewtagError, first_line
from fewtag._common.extras import require
from fewtag.encoders.windows import nearest_positions, window_masks

# transformers changes global state while it loads a model.
_LOADING = threading.Lock()


class SiglipImages(nn.Module):
    """SigLIP's image side. Its pooling head runs on each window, so regions match texts too."""

    def __init__(self, folder: Path) -> None:
        super().__init__()
        model = _load("SiglipVisionModel", folder)
        self.tower = getattr(model, "vision_model", model)

    def forward(self, pixels: Tensor, across: tuple[int, ...] = ()) -> Tensor:
        """Map (images, 3, side, side) to (images, 1 + regions, dim)."""
        embeddings = self.tower.embeddings
        patches = embeddings.patch_embedding(pixels)
        positions = embeddings.position_embedding.weight
        rows = nearest_positions(len(positions), grid=patches.shape[-1])
        tokens = patches.flatten(2).transpose(1, 2) + positions[rows.tolist()]
        tokens = self.tower.encoder(inputs_embeds=tokens).last_hidden_state
        return self.pool(self.tower.post_layernorm(tokens), across)

    def pool(self, patches: Tensor, across: tuple[int, ...]) -> Tensor:
        """Map (images, patches, dim) to (images, 1 + regions, dim)."""
        head = self.tower.head
        grid = round(patches.shape[1] ** 0.5)
        inside = torch.from_numpy(window_masks(grid, across)).to(patches.device)
        probes = head.probe.expand(len(patches), len(inside), -1)
        pooled, _ = head.attention(probes, patches, patches, attn_mask=~inside, need_weights=False)
        return pooled + head.mlp(head.layernorm(pooled))


class SiglipTexts:
    """SigLIP's text side."""

    def __init__(self, folder: Path) -> None:
        self.model = _load("SiglipTextModel", folder)
        self.tokenizer = _load("AutoTokenizer", folder)

    @torch.no_grad()
    def __call__(self, texts: list[str]) -> Floats:
        """Return (texts, dim). The model was trained on lower case, padded to its full length."""
        tokens = self.tokenizer(
            [text.lower() for text in texts],
            padding="max_length",
            truncation=True,
            max_length=self.model.config.max_position_embeddings,
            return_tensors="pt",
        )
        return self.model(input_ids=tokens["input_ids"]).pooler_output.numpy()


class GridImages(nn.Module):
    """Any vision transformer or convolutional network. A region is the mean of its patches."""

    def __init__(self, folder: Path) -> None:
        super().__init__()
        self.model = _load("AutoModel", folder)

    def forward(self, pixels: Tensor, across: tuple[int, ...] = ()) -> Tensor:
        """Map (images, 3, side, side) to (images, 1 + regions, dim)."""
        return _pool_grid(self.model(pixel_values=pixels).last_hidden_state, across)


class TimmImages(nn.Module):
    """A network from timm, pooled like `GridImages`."""

    def __init__(self, folder: Path, architecture: str) -> None:
        super().__init__()
        timm = require("timm", "This encoder")
        # timm would take any other name as a place to load a model from.
        if architecture not in timm.list_models():
            raise FewtagError(f"timm has no network {architecture!r}. Upgrade timm.")
        self.model = timm.create_model(architecture, num_classes=0)
        weights = load_file(folder / "model.safetensors")
        _check_complete(folder, self.model.load_state_dict(weights, strict=False).missing_keys)

    def forward(self, pixels: Tensor, across: tuple[int, ...] = ()) -> Tensor:
        """Map (images, 3, side, side) to (images, 1 + regions, dim)."""
        states = self.model.forward_features(pixels)
        if getattr(self.model, "output_fmt", "") == "NHWC":
            states = states.flatten(1, 2)
        return _pool_grid(states, across)


def _pool_grid(states: Tensor, across: tuple[int, ...]) -> Tensor:
    """Map (images, tokens, dim) or (images, dim, rows, columns) to (images, 1 + regions, dim)."""
    if states.ndim == 4:
        states = states.flatten(2).transpose(1, 2)
    # Class and register tokens come before the square of patches.
    grid = int(states.shape[1] ** 0.5)
    inside = torch.from_numpy(window_masks(grid, across)).to(states)
    patches = states[:, -grid * grid :]
    pooled = (inside / inside.sum(1, keepdim=True)) @ patches
    if states.shape[1] > grid * grid:
        return torch.cat([states[:, :1], pooled[:, 1:]], 1)
    return pooled


def _check_complete(folder: Path, missing: Iterable[str]) -> None:
    """Both libraries would fill a gap in the weights with random numbers."""
    absent = [key for key in missing if not key.startswith("pooler.")]
    if absent:
        raise FewtagError(f"The weights in {folder} lack {min(absent)}. Fetch the model again.")


def _load(kind: str, folder: Path) -> Any:
    with _LOADING:
        transformers = require("torch", f"The encoder in {folder}", "transformers")

    options = {"local_files_only": True, "trust_remote_code": False}
    try:
        with _LOADING, _quiet(transformers.logging):
            if kind == "AutoTokenizer":
                return transformers.AutoTokenizer.from_pretrained(folder, **options)
            model, report = getattr(transformers, kind).from_pretrained(
                folder,
                use_safetensors=True,
                dtype=torch.float32,
                output_loading_info=True,
                **options,
            )
    except Exception as error:  # transformers raises many types on files it cannot use.
        raise FewtagError(
            f"Cannot load the encoder in {folder} ({first_line(error)}). Fetch it again."
        ) from error
    _check_complete(folder, report["missing_keys"])
    return model.eval()


@contextmanager
def _quiet(logging: Any) -> Iterator[None]:
    """Loading one side of a model would print a report on the other side's weights."""
    verbosity = logging.get_verbosity()
    had_progress_bars = logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    finally:
        logging.set_verbosity(verbosity)
        if had_progress_bars:
            logging.enable_progress_bar()
