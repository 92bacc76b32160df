"""Tokenising a few texts without loading a whole vocabulary, which takes seconds."""

from pathlib import Path

import msgspec
import numpy as np

from fewtag._common.arrays import Arrays
from fewtag.encoders.weights import read_json


class _Merge(msgspec.Struct, array_like=True, gc=False):
    """Unlike half a million lists, these do not set the garbage collector off."""

    left: str
    right: str


def condensed_tokenizer(folder: Path) -> Arrays:
    """What `tokenise` takes. Most of the file is merges, and these become (merges, 3) ids."""
    data = (folder / "tokenizer.json").read_bytes()
    whole, model = _parts(data)
    # Only Gemma's kind of byte-pair model is pruned: its normaliser does no more than mark spaces.
    if "merges" not in model or model.get("byte_fallback") != msgspec.Raw(b"true"):
        return {"json": np.frombuffer(data, np.uint8)}
    ids = msgspec.json.decode(model["vocab"])
    merges = msgspec.json.decode(model.pop("merges"), type=list[_Merge | str])
    pairs = (one.split(" ") if isinstance(one, str) else (one.left, one.right) for one in merges)
    return {
        "json": np.frombuffer(msgspec.json.encode(whole | {"model": model}), np.uint8),
        "merges": np.fromiter(((ids[a], ids[b], ids[a + b]) for a, b in pairs), (np.int32, 3)),
    }


def tokenise(texts: list[str], condensed: Arrays, folder: Path, length: int) -> list[list[int]]:
    """The ids that transformers gives for SigLIP: of lower case, and padded to `length`."""
    from tokenizers import Tokenizer

    texts = [text.lower() for text in texts]
    tokenizer = Tokenizer.from_buffer(_pruned(condensed, texts))
    pad = read_json(folder / "tokenizer_config.json")["pad_token"]
    tokenizer.enable_truncation(length)
    tokenizer.enable_padding(length=length, pad_id=tokenizer.token_to_id(pad))
    return [tokenizer.encode(text).ids for text in texts]


def _pruned(condensed: Arrays, texts: list[str]) -> bytes:
    """The tokenizer with only the tokens and merges that can occur in `texts`."""
    if "merges" not in condensed:
        return condensed["json"].tobytes()
    whole, model = _parts(condensed["json"].tobytes())
    pieces = {one["content"] for one in msgspec.json.decode(whole["added_tokens"])}
    pieces |= {f"<0x{byte:02X}>" for byte in range(256)}
    ids = msgspec.json.decode(model["vocab"])
    longest = max(map(len, ids))
    for text in (f"▁{text}".replace(" ", "▁") for text in texts):
        pieces |= {
            text[at : at + size] for at in range(len(text)) for size in range(1, longest + 1)
        }
    kept = {piece: ids[piece] for piece in pieces if piece in ids}
    piece_of, merges = {number: piece for piece, number in kept.items()}, condensed["merges"]
    possible = merges[np.isin(merges, list(piece_of)).all(1)].tolist()
    needed = [(piece_of[left], piece_of[right]) for left, right, _ in possible]
    return msgspec.json.encode(whole | {"model": model | {"vocab": kept, "merges": needed}})


def _parts(tokenizer: bytes) -> tuple[dict[str, msgspec.Raw], dict[str, msgspec.Raw]]:
    """Its fields and those of its model, still as JSON."""
    whole = msgspec.json.decode(tokenizer, type=dict[str, msgspec.Raw])
    return whole, msgspec.json.decode(whole["model"], type=dict[str, msgspec.Raw])
