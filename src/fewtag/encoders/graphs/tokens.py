"""Tokenising a few texts without loading a whole vocabulary, which takes seconds."""

from pathlib import Path

import msgspec

from fewtag.encoders.weights import read_json


def tokenise(texts: list[str], folder: Path, length: int) -> list[list[int]]:
    """The ids that transformers gives for SigLIP: of lower case, and padded to `length`."""
    from tokenizers import Tokenizer

    texts = [text.lower() for text in texts]
    tokenizer = Tokenizer.from_buffer(_pruned((folder / "tokenizer.json").read_bytes(), texts))
    pad = read_json(folder / "tokenizer_config.json")["pad_token"]
    tokenizer.enable_truncation(length)
    tokenizer.enable_padding(length=length, pad_id=tokenizer.token_to_id(pad))
    return [tokenizer.encode(text).ids for text in texts]


class _Merge(msgspec.Struct, array_like=True, gc=False):
    """Unlike half a million lists, these do not set the garbage collector off."""

    left: str
    right: str


def _pruned(data: bytes, texts: list[str]) -> bytes:
    """The tokenizer with only the tokens and merges that can occur in `texts`."""
    whole = msgspec.json.decode(data, type=dict[str, msgspec.Raw])
    model = msgspec.json.decode(whole["model"], type=dict[str, msgspec.Raw])
    # Only Gemma's kind of byte-pair model is pruned: its normaliser does no more than mark spaces.
    if "merges" not in model or model.get("byte_fallback") != msgspec.Raw(b"true"):
        return data
    pieces = {one["content"] for one in msgspec.json.decode(whole["added_tokens"])}
    pieces |= {f"<0x{byte:02X}>" for byte in range(256)}
    vocabulary = msgspec.json.decode(model["vocab"])
    longest = max(map(len, vocabulary))
    for text in (f"▁{text}".replace(" ", "▁") for text in texts):
        pieces |= {
            text[at : at + size] for at in range(len(text)) for size in range(1, longest + 1)
        }
    kept = {piece: vocabulary[piece] for piece in pieces if piece in vocabulary}
    merges = msgspec.json.decode(model["merges"], type=list[_Merge | str])
    pairs = (one.split(" ") if isinstance(one, str) else (one.left, one.right) for one in merges)
    needed = [(a, b) for a, b in pairs if a in kept and b in kept and a + b in kept]
    return msgspec.json.encode(whole | {"model": model | {"vocab": kept, "merges": needed}})
