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
    """Return what `tokenise` takes. Most of the file is merges, which become (merges, 3) ids."""
    data = (folder / "tokenizer.json").read_bytes()
    fields, model = _parse_fields(data)
    # Only Gemma's kind of byte-pair model is pruned: its normaliser does no more than mark spaces.
    if "merges" not in model or model.get("byte_fallback") != msgspec.Raw(b"true"):
        return {"json": np.frombuffer(data, np.uint8)}
    ids = msgspec.json.decode(model["vocab"])
    merges = msgspec.json.decode(model.pop("merges"), type=list[_Merge | str])
    merge_ids = np.empty((len(merges), 3), np.int32)
    for row, merge in enumerate(merges):
        left, right = merge.split(" ") if isinstance(merge, str) else (merge.left, merge.right)
        merge_ids[row] = (ids[left], ids[right], ids[left + right])
    without_merges = msgspec.json.encode(fields | {"model": model})
    return {"json": np.frombuffer(without_merges, np.uint8), "merges": merge_ids}


def tokenise(texts: list[str], condensed: Arrays, folder: Path, length: int) -> list[list[int]]:
    """Return the ids that transformers gives for SigLIP: of lower case, and padded to `length`."""
    from tokenizers import Tokenizer

    texts = [text.lower() for text in texts]
    tokenizer = Tokenizer.from_buffer(_pruned(condensed, texts))
    pad = read_json(folder / "tokenizer_config.json")["pad_token"]
    tokenizer.enable_truncation(length)
    tokenizer.enable_padding(length=length, pad_id=tokenizer.token_to_id(pad))
    return [tokenizer.encode(text).ids for text in texts]


def _pruned(condensed: Arrays, texts: list[str]) -> bytes:
    """Return the tokenizer's file with only the tokens and merges that can occur in `texts`."""
    if "merges" not in condensed:
        return condensed["json"].tobytes()
    fields, model = _parse_fields(condensed["json"].tobytes())
    ids = msgspec.json.decode(model["vocab"])
    pieces = _substrings(texts, longest=max(map(len, ids)))
    pieces |= {token["content"] for token in msgspec.json.decode(fields["added_tokens"])}
    pieces |= {f"<0x{byte:02X}>" for byte in range(256)}
    vocabulary = {piece: ids[piece] for piece in pieces if piece in ids}

    piece_of_id = {number: piece for piece, number in vocabulary.items()}
    is_possible = np.isin(condensed["merges"], list(piece_of_id)).all(1)
    merges = []
    for left, right, _ in condensed["merges"][is_possible].tolist():
        merges.append((piece_of_id[left], piece_of_id[right]))
    pruned_model = model | {"vocab": vocabulary, "merges": merges}
    return msgspec.json.encode(fields | {"model": pruned_model})


def _substrings(texts: list[str], longest: int) -> set[str]:
    """Return every run of up to `longest` characters, with spaces as the tokenizer marks them."""
    substrings = set()
    for text in texts:
        marked = f" {text}".replace(" ", "▁")
        for start in range(len(marked)):
            for size in range(1, longest + 1):
                substrings.add(marked[start : start + size])
    return substrings


def _parse_fields(tokenizer: bytes) -> tuple[dict[str, msgspec.Raw], dict[str, msgspec.Raw]]:
    """Return its fields and those of its model, each still as JSON."""
    fields = msgspec.json.decode(tokenizer, type=dict[str, msgspec.Raw])
    return fields, msgspec.json.decode(fields["model"], type=dict[str, msgspec.Raw])
