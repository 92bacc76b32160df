"""Tokenising a few texts without loading a whole vocabulary, which takes seconds."""

import gc
from pathlib import Path
from typing import Any

import msgspec
from tokenizers import Tokenizer

from fewtag.encoders.weights import read_json


class Tokens:
    """Gives the ids that transformers does for SigLIP: lower case, and padded to `length`."""

    def __init__(self, folder: Path, length: int) -> None:
        data, collecting = (folder / "tokenizer.json").read_bytes(), gc.isenabled()
        # Half a million new lists would set the collector off again and again.
        gc.disable()
        try:
            self._whole: dict[str, Any] = msgspec.json.decode(data)
        finally:
            if collecting:
                gc.enable()
        self._pad, self._length = read_json(folder / "tokenizer_config.json")["pad_token"], length

    def __call__(self, texts: list[str]) -> list[list[int]]:
        texts = [text.lower() for text in texts]
        model = self._whole["model"]
        # Gemma's kind of byte-pair model: its normaliser only marks spaces.
        tokenizer = self._built(
            self._pruned(texts) if model.get("byte_fallback") and "merges" in model else model
        )
        tokenizer.enable_truncation(self._length)
        tokenizer.enable_padding(length=self._length, pad_id=tokenizer.token_to_id(self._pad))
        return [one.ids for one in tokenizer.encode_batch(texts)]

    def _pruned(self, texts: list[str]) -> dict[str, Any]:
        """The model with only the tokens and merges that can occur in `texts`."""
        model = self._whole["model"]
        pieces = {one["content"] for one in self._whole["added_tokens"]}
        pieces |= {f"<0x{byte:02X}>" for byte in range(256)}
        for text in (f"▁{text}".replace(" ", "▁") for text in texts):
            pieces |= {text[start:end] for end in range(len(text) + 1) for start in range(end)}
        vocabulary = {piece: model["vocab"][piece] for piece in pieces if piece in model["vocab"]}
        pairs = (one.split(" ") if isinstance(one, str) else one for one in model["merges"])
        merges = [
            [a, b] for a, b in pairs if a in vocabulary and b in vocabulary and a + b in vocabulary
        ]
        return model | {"vocab": vocabulary, "merges": merges}

    def _built(self, model: dict[str, Any]) -> Tokenizer:
        return Tokenizer.from_buffer(msgspec.json.encode(self._whole | {"model": model}))
