"""Running the base and the result on the same held-out text."""

import math
from collections.abc import Callable, Sequence

import numpy as np
import torch

from tokengraft._model.network import Batch, Network, quietly
from tokengraft._support.progress import bar

Pairs = Sequence[tuple[str, str]]  # a query, and the passage that answers it
_BATCH_CHARACTERS = 600
_DEPTH = 10


def measure(
    base: Network, result: Network, lines: list[str], changed: np.ndarray, pairs: Pairs
) -> dict[str, float]:
    """The figures of one language. `changed` marks the lines that the two tokenizers split differently."""
    if base.generates:
        lines = [_within_context(line, base, result) for line in lines]
    figures, found, size = {}, [], sum(len(line.encode()) for line in lines)
    for name, network in (("base_", base), ("", result)):
        job = _bits if network.generates else _vectors
        found.append(_run(network, lines, job))
        if network.generates:
            figures[f"{name}bits_per_byte"] = float(found[-1].sum()) / size
        elif pairs:
            figures[f"{name}ndcg_at_10"] = _retrieval(network, pairs)
    if not base.generates:
        cosines = (found[0] * found[1]).sum(1)
        figures["cosine"] = float(cosines.mean())
        figures |= {"changed_cosine": float(cosines[changed].mean())} if changed.any() else {}
    return figures


def _within_context(line: str, *networks: Network) -> str:
    """Bits per byte compare only if both models read all of the same bytes."""
    for network in networks:
        while (
            len(offsets := network.tokenizer.tokenizer.encode(line, add_special_tokens=False).offsets)
            > network.room
        ):
            line = line[: min(offsets[network.room][0], len(line) - 1)]
    return line


def _run(network: Network, lines: Sequence[str], job: Callable[[Network, Batch], torch.Tensor]) -> np.ndarray:
    """One result for each line. Lines of like length go together."""
    order = sorted(range(len(lines)), key=lambda index: -len(lines[index]))
    results, done = [], 0
    budget = _BATCH_CHARACTERS * (4 - 3 * network.generates) * (1 if network.device.type == "cpu" else 8)
    with bar("Measuring", len(lines), "line") as progress, quietly():
        while done < len(order):
            batch = order[done : done + budget // (len(lines[order[done]]) + 1) + 1]
            results.append(job(network, network.batch([lines[index] for index in batch])).cpu().numpy())
            done += len(batch)
            progress.update(len(batch))
    return np.concatenate(results)[np.argsort(order)]


def _bits(network: Network, batch: Batch) -> torch.Tensor:
    chances = network.states(batch)[:, :-1].log_softmax(-1).gather(-1, batch.ids[:, 1:, None])[..., 0]
    return -(chances * batch.mask[:, 1:]).sum(1) / math.log(2)


def _vectors(network: Network, batch: Batch) -> torch.Tensor:
    return network.pooled(network.states(batch), batch)


def _retrieval(network: Network, pairs: Pairs) -> float:
    """nDCG@10, in points out of 100, of each distinct query among the distinct passages."""
    queries, passages = (
        {text: row for row, text in enumerate(dict.fromkeys(texts))} for texts in zip(*pairs, strict=True)
    )
    relevant = np.zeros((len(queries), len(passages)), bool)
    for query, passage in pairs:
        relevant[queries[query], passages[passage]] = True
    scores = _run(network, list(queries), _vectors) @ _run(network, list(passages), _vectors).T
    best = np.argsort(-scores, axis=1, kind="stable")[:, :_DEPTH]
    discounts = 1 / np.log2(np.arange(best.shape[1]) + 2)
    ideal = discounts.cumsum()[relevant.sum(1).clip(max=_DEPTH) - 1]
    return float(100 * np.mean(np.take_along_axis(relevant, best, 1) @ discounts / ideal))
