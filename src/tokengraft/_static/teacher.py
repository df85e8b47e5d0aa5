"""Running the teacher. One pass over a text gives its vector, and a state in context for each of our tokens."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
import torch

from tokengraft._model.checkpoint import Checkpoint
from tokengraft._model.network import Network, quietly
from tokengraft._support.cache import Cache
from tokengraft._support.files import checksum_file, fingerprint, sha256_file
from tokengraft._support.progress import bar, working
from tokengraft._tokenizer import LoadedTokenizer

_VERSION, _FILE = 1, "read.npz"
_PART = 4000  # texts in one entry of the cache, which is what a kill can lose
_BATCH_TOKENS = 1500
_TEXT_SHARE = 2 / 3  # of a text's mean state, which is taken from each state to leave what the token adds


@dataclass(frozen=True)
class Reading:
    vectors: np.ndarray  # [text, width], at unit length
    means: np.ndarray  # [text, width]: the mean of its states
    sums: np.ndarray  # [id, width]: of each token's states in context
    counts: np.ndarray  # [id]: how many states those are


class Teacher:
    def __init__(self, checkpoint: Checkpoint, tokenizer: LoadedTokenizer, cache: Cache) -> None:
        """`tokenizer` is the static model's."""
        self.checkpoint, self.tokenizer, self.cache = checkpoint, tokenizer, cache

    @cached_property
    def key(self) -> list[Any]:
        """All that decides its vectors."""
        own = self.checkpoint
        files = [*own.shards, own.tokenizer.path, own.root / "config.json"]
        return [_VERSION, *map(checksum_file, files), own.pooling, own.prompts, own.modules]

    @cached_property
    def _network(self) -> Network:
        with working("Loading the teacher"):
            network = Network(self.checkpoint, tuning=True)
            network.model.to(network.device)
            return network

    def read(self, texts: list[str], description: str, in_context: bool = True) -> Reading:
        size, vectors, means = len(self.tokenizer.tokens) * in_context, [], []
        sums, counts = np.zeros((size, self.checkpoint.width), np.float32), np.zeros(size, np.int64)
        ours = sha256_file(self.tokenizer.path) if in_context else None
        with bar(description, len(texts), "text") as progress:
            for first in range(0, len(texts), _PART):
                part = texts[first : first + _PART]
                inputs = {"teacher": self.key, "tokenizer": ours, "texts": fingerprint(part)}
                entry = self.cache.get("teacher", inputs, partial(self._save, part, in_context, progress))
                progress.update(first + len(part) - progress.n)
                with np.load(entry.folder / _FILE) as arrays:
                    vectors.append(arrays["vectors"])
                    means.append(arrays["means"])
                    sums[arrays["ids"]] += arrays["states"] * arrays["counts"][:, None]
                    counts[arrays["ids"]] += arrays["counts"]
        return Reading(np.concatenate(vectors), np.concatenate(means), sums, counts)

    def _save(self, texts: list[str], in_context: bool, progress: Any, folder: Path) -> dict[str, Any]:
        width = self.checkpoint.width
        vectors, means = np.zeros((2, len(texts), width), np.float16)
        ours = self.tokenizer.tokenizer.encode_batch(texts, add_special_tokens=False) if in_context else []
        ids = np.unique(np.array([id for encoding in ours for id in encoding.ids], np.int64))
        sums, counts = np.zeros((len(ids), width), np.float32), np.zeros(len(ids), np.int32)
        for place, vector, states, spans in self._run(texts):
            vectors[place], means[place] = vector, states.mean(0)
            if in_context and len(spans) and ours[place].ids:
                shares = overlaps(np.array(ours[place].offsets), spans)
                rows, found = ids.searchsorted(ours[place].ids), shares.any(1)
                own = shares @ states[len(self._network.before) :][: len(spans)] - _TEXT_SHARE * states.mean(0)
                for row, state in zip(rows[found], own[found], strict=True):
                    sums[row] += state
                    counts[row] += 1
            progress.update()
        states = (sums / counts.clip(1)[:, None]).astype(np.float16)
        np.savez(folder / _FILE, vectors=vectors, means=means, ids=ids, states=states, counts=counts)
        return {}

    def _run(self, texts: list[str]) -> Iterator[tuple[int, np.ndarray, np.ndarray, np.ndarray]]:
        """Each text's place, its vector, its states, and where the teacher's tokens lie in it."""
        network, prompt = self._network, self.checkpoint.prompts[0]
        prompted = [prompt + text for text in texts]
        encodings = network.tokenizer.tokenizer.encode_batch(prompted, add_special_tokens=False)
        order = sorted(range(len(texts)), key=lambda place: -len(encodings[place]))
        while order:
            count = _BATCH_TOKENS * (1 if network.device.type == "cpu" else 8) // (len(encodings[order[0]]) + 2)
            places, order = order[: count + 1], order[count + 1 :]
            batch = network.batch([prompted[place] for place in places])
            with torch.inference_mode(), quietly():
                states = network.states(batch)
                vectors = network.pooled(states, batch).cpu().numpy()
            for place, vector, own, mask in zip(places, vectors, states.cpu(), batch.mask.cpu(), strict=True):
                spans = np.array(encodings[place].offsets[: network.room]) - len(prompt)
                yield place, vector, own[mask].numpy(), spans


def overlaps(ours: np.ndarray, theirs: np.ndarray) -> np.ndarray:
    """For each of our spans, the share of it that each of theirs covers.

    >>> overlaps(np.array([[0, 4], [5, 6]]), np.array([[0, 1], [1, 4]])).tolist()
    [[0.25, 0.75], [0.0, 0.0]]
    """
    shared = (np.minimum(ours[:, 1:], theirs[:, 1]) - np.maximum(ours[:, :1], theirs[:, 0])).clip(0)
    return (shared / shared.sum(1, keepdims=True).clip(1)).astype(np.float32)
