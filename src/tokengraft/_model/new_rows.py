"""The rows of the new tokens, as the parameters that tuning trains."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

_SHARED = 0.5  # of a row's step, for what tokens with the same first or last piece have in common
_OTHER_TEXT = 0.2  # the weight in the states' variance of the text that the base writes by itself
_DAMPING = 0.1  # as a share of the states' mean variance
_STEADY = 0.9  # the least mean logit that `upward` must give to stand in for a bias


class NewRows(torch.nn.Module):
    """A start and a change. Tokens that begin or end with the same piece share part of the change."""

    def __init__(self, matrix: Tensor, pieces: dict[int, list[int]]) -> None:
        super().__init__()
        ends = [[ids[side] if ids else -1 - id for id, ids in pieces.items()] for side in (0, -1)]
        self.groups = [np.unique(end, return_inverse=True)[1] for end in ends]
        self.start = matrix[list(pieces)].float()
        self.size = float(self.start.square().mean().sqrt()) if pieces else 0.0
        self.slots = torch.full((len(matrix),), -1, device=matrix.device)  # for each id, its row here
        self.slots[list(pieces)] = torch.arange(len(pieces), device=matrix.device)
        self.changes = torch.nn.Parameter(self.start.new_zeros(3, *self.start.shape))
        self.lift = torch.nn.Parameter(self.start.new_zeros(len(pieces), 1))
        self.steps: Tensor | None = None
        self.upward = self.start.new_zeros(matrix.shape[1])

    def forward(self) -> Tensor:
        own, first, last = self.changes
        change = self.size * (own + _SHARED * (first[self.groups[0]] + last[self.groups[1]]))
        return self.start + (change if self.steps is None else change @ self.steps) + self.lift * self.upward

    def embed(self, module: Any, given: tuple[Tensor], found: Tensor) -> Tensor:
        """A hook for the model's embeddings, so that no gradient is kept for any other row."""
        slots = self.slots[given[0]]
        if not (slots >= 0).any():
            return found
        ours = self()[slots] * getattr(module, "embed_scale", 1)
        return torch.where(slots[..., None] >= 0, ours.to(found.dtype), found)

    def fit_to(self, states: Tensor, others: Tensor, first: Tensor) -> None:
        """Prepare rows that give logits. In the directions in which the states vary most, a token starts as its
        `first` piece, and takes small steps. That leaves the other directions to its work as an input."""
        states, others, first = (x.cpu().double() for x in (states, others, first))
        moments = torch.lerp(states.T @ states / len(states), others.T @ others / len(others), _OTHER_TEXT)
        variances, vectors = torch.linalg.eigh(moments)
        damped = variances + _DAMPING * variances.mean()
        self.start += ((first - self.start.cpu()) @ (vectors * (variances / damped)) @ vectors.T).to(self.start)
        self.steps = (vectors * (damped.min() / damped).sqrt() @ vectors.T).to(self.start)
        upward = vectors / damped @ vectors.T @ states.mean(0)
        if (states @ upward).mean() > _STEADY:  # then it adds about 1 to any logit, as a bias would
            self.upward = upward.to(self.start)
