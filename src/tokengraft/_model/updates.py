"""Low-rank updates (LoRA) of a network's linear layers, as hooks that leave the weights which it shares alone."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional
from transformers.pytorch_utils import Conv1D

from tokengraft._model.checkpoint import Checkpoint
from tokengraft._model.network import Network

_RANK = 32
_TUNED_SIZE = 0.2  # the root mean square of a weight in the model on which the learning rates were chosen


class Update(torch.nn.Module):
    """Adds `up @ down` to a layer's weight. Its steps grow with the weight, so that one rate suits every model."""

    def __init__(self, layer: Any, random: torch.Generator) -> None:
        super().__init__()
        weight = layer.weight
        inputs = weight.shape[0 if isinstance(layer, Conv1D) else 1]
        start = (2 * torch.rand(_RANK, inputs, generator=random) - 1) / inputs**0.5
        self.down = torch.nn.Parameter(start.to(weight.device))
        self.up = torch.nn.Parameter(torch.zeros(weight.numel() // inputs, _RANK, device=weight.device))
        self.scale = float(weight.float().square().mean().sqrt()) / _TUNED_SIZE
        layer.register_forward_hook(self._add)

    def _add(self, _: Any, given: tuple[Tensor], found: Tensor) -> Tensor:
        low = functional.linear(given[0], self.down.to(found.dtype)).flatten(0, -2)
        return found.flatten(0, -2).addmm(low, self.up.T.to(found.dtype), alpha=self.scale).view_as(found)


class Updates(torch.nn.Module):
    def __init__(self, network: Network, stored: Checkpoint) -> None:
        super().__init__()
        self._layers, random = _stored_layers(network, stored), torch.Generator().manual_seed(0)
        self.updates = torch.nn.ModuleList(Update(layer, random) for layer in self._layers.values())

    def factors(self) -> dict[str, np.ndarray]:
        """Two matrices for each stored tensor, whose product is added to it."""
        found = {}
        for (name, layer), update in zip(self._layers.items(), self.updates, strict=True):
            up, down = (x.detach().cpu().numpy() for x in (update.up * update.scale, update.down))
            is_transposed = isinstance(layer, Conv1D)
            found[f"{name}.left"], found[f"{name}.right"] = (down.T, up.T) if is_transposed else (up, down)
        return found


def _stored_layers(network: Network, stored: Checkpoint) -> dict[str, Any]:
    """The linear layers by the name of their weight in the files. Loading may rename it, so its values tell."""

    def key(shape: Sequence[int], first_row: Tensor) -> tuple:
        return *shape, *first_row.to(torch.bfloat16).tolist()

    names: dict[tuple, list[str]] = {}
    for tensor in stored.matrices():
        first_row = torch.tensor(tensor.to_floats(np.array(tensor.stored()[0])))
        names.setdefault(key(tensor.shape, first_row), []).append(tensor.name)
    layers = (x for x in network.layers.modules() if isinstance(x, torch.nn.Linear | Conv1D))
    matches = ((names.get(key(layer.weight.shape, layer.weight[0]), []), layer) for layer in layers)
    return {found[0]: layer for found, layer in matches if len(found) == 1}
