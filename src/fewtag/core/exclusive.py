"""Deciding among labels of which exactly one applies."""

import torch
from torch import Tensor


def choose_one(scores: Tensor, tags: Tensor, groups: list[list[int]]) -> tuple[Tensor, Tensor]:
    """`scores` and `tags`, each (images, labels), given that each group has exactly one label.

    A score of exactly 0 or 1 is a person's answer, and stands.
    """
    scores, tags = scores.clone(), tags.clone()
    for columns in groups:
        shares = scores[:, columns].logit(1e-15).softmax(1) * (scores[:, columns] > 0)
        certain = scores[:, columns] == 1
        shares = torch.where(certain.any(1, keepdim=True), certain.to(shares), shares)
        shares = shares / shares.sum(1, keepdim=True).clamp_min(1e-300)
        winner = torch.arange(len(columns)) == shares.argmax(1, keepdim=True)
        scores[:, columns], tags[:, columns] = shares, winner & (shares > 0)
    return scores, tags
