"""Writes the tiny SigLIP in this folder. It is kept, so that most tests need no PyTorch.

PYTHONPATH=tests python tests/tiny/make.py
"""

import json
from pathlib import Path

import torch
from pictures import COLOURS
from tokenizers import Tokenizer, models, pre_tokenizers
from transformers import PreTrainedTokenizerFast, SiglipConfig, SiglipModel

folder = Path(__file__).with_name("siglip")
size = {
    "hidden_size": 32,
    "intermediate_size": 32,
    "num_hidden_layers": 1,
    "num_attention_heads": 2,
}
words = {word: index for index, word in enumerate(["<pad>", "<unk>", *COLOURS])}
text = size | {"vocab_size": len(words), "max_position_embeddings": 12}
text |= {"bos_token_id": None, "eos_token_id": None}
config = SiglipConfig(text_config=text, vision_config=size | {"image_size": 28, "patch_size": 4})
torch.manual_seed(0)
SiglipModel(config).save_pretrained(folder)
settings = {"size": {"height": 28, "width": 28}, "image_mean": [0.5] * 3, "image_std": [0.5] * 3}
(folder / "preprocessor_config.json").write_text(json.dumps(settings))
core = Tokenizer(models.WordLevel(words, "<unk>"))
core.pre_tokenizer = pre_tokenizers.Whitespace()
PreTrainedTokenizerFast(tokenizer_object=core, pad_token="<pad>").save_pretrained(folder)
