"""A checkpoint loaded in torch, with `transformers`' own code and never the model's."""

import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
import transformers

from tokengraft._model.checkpoint import Checkpoint
from tokengraft._support.errors import RunError
from tokengraft._support.progress import working

_MOST_TOKENS = 1024  # of one line
_BETWEEN_DOCUMENTS = "<|endoftext|>"  # a chat model that has it may name the start of a turn as its `bos`


@dataclass(frozen=True)
class Batch:
    ids: torch.Tensor  # [line, position], padded at the end
    mask: torch.Tensor  # false for padding
    ends: list[dict[int, int]]  # for each line: where a token ends in the text -> the token's position


class Network:
    def __init__(self, checkpoint: Checkpoint, tuning: bool = False) -> None:
        self.tokenizer, self.kind = checkpoint.tokenizer, checkpoint.kind
        self.generates = self.kind == "language model"
        self.device = torch.accelerator.current_accelerator(check_available=True) or torch.device("cpu")
        self.model = _load(checkpoint, self.device, tuning).eval().requires_grad_(False)
        roles, config = self.tokenizer.roles, checkpoint.config
        self._before, self._after = ([], []) if self.kind == "static" else self.tokenizer.frame
        if self.generates:  # a start token, so that the first word is predicted too
            starts = [self.tokenizer.ids.get(_BETWEEN_DOCUMENTS), roles.get("bos"), roles.get("eos")]
            self._before, self._after = self._before or [id for id in starts if id is not None][:1], []
        self._padding = roles.get("pad", 0)
        positions = config.get("max_position_embeddings") or config.get("n_positions") or _MOST_TOKENS
        trained = checkpoint.settings("sentence_bert_config.json").get("max_seq_length") or _MOST_TOKENS
        limit = min(positions - 2 - self._padding * ("roberta" in config.get("model_type", "")), trained)
        self.room = min(limit, _MOST_TOKENS) - len(self._before) - len(self._after)
        self.pooling = checkpoint.pooling

    def batch(self, lines: Sequence[str]) -> Batch:
        rows, ends = [], []
        for encoding in self.tokenizer.tokenizer.encode_batch(list(lines), add_special_tokens=False):
            ids = self._before + encoding.ids[: self.room] + self._after
            rows.append(torch.tensor(ids or [self._padding]))
            ends.append({end: at for at, (_, end) in enumerate(encoding.offsets[: self.room], len(self._before))})
        padded = torch.nn.utils.rnn.pad_sequence(rows, batch_first=True, padding_value=self._padding)
        mask = torch.arange(padded.shape[1]) < torch.tensor([len(row) for row in rows])[:, None]
        return Batch(padded.to(self.device), mask.to(self.device), ends)

    def states(self, batch: Batch) -> torch.Tensor:
        """The last layer's vector at each position, or a language model's logits."""
        if self.kind == "static":
            return self.model(batch.ids)
        extra = {"use_cache": False} if self.generates else {}
        return self.model(input_ids=batch.ids, attention_mask=batch.mask.long(), **extra)[0].float()

    def pooled(self, states: torch.Tensor, batch: Batch) -> torch.Tensor:
        """Each line's vector, at unit length."""
        if self.pooling == "mean":
            vectors = (states * batch.mask[..., None]).sum(1)
        elif self.pooling == "max":
            vectors = states.masked_fill(~batch.mask[..., None], -torch.inf).amax(1)
        else:
            vectors = states[torch.arange(len(states)), 0 if self.pooling == "cls" else batch.mask.sum(1) - 1]
        return torch.nn.functional.normalize(vectors, dim=-1)


def load_pair(base: Checkpoint, result: Checkpoint, tuning: bool = False) -> tuple[Network, Network]:
    """The two hold one copy of each weight that is the same in both."""
    with working("Loading the models"):
        first, second = Network(base, tuning), Network(result, tuning)
    theirs = dict(first.model.named_parameters())
    for name, weight in second.model.named_parameters():
        if name in theirs and torch.equal(weight, theirs[name]):
            weight.data = theirs[name].data = weight.data.to(first.device)
    first.model.to(first.device)
    second.model.to(first.device)
    return first, second


def _load(checkpoint: Checkpoint, device: torch.device, tuning: bool) -> Any:
    if checkpoint.kind == "static":
        matrix, *weights = (x.to_floats(np.array(x.stored())) for x in checkpoint.by_token)
        return torch.nn.Embedding.from_pretrained(torch.tensor(matrix * (weights[0][:, None] if weights else 1)))
    loader = transformers.AutoModelForCausalLM if checkpoint.kind == "language model" else transformers.AutoModel
    quick = device.type == "cuda" or (tuning and device.type == "cpu" and _has_bf16())
    halved = quick and checkpoint.inputs[0].dtype == "BF16"
    try:
        with quietly():
            model = loader.from_pretrained(
                checkpoint.root,
                dtype=torch.bfloat16 if halved else torch.float32,
                trust_remote_code=False,
                use_safetensors=True,
            )
    except (ValueError, KeyError, OSError, RuntimeError) as error:
        # The message goes into the model's folder, which is published, so it names no path.
        cause = str(error).strip().splitlines()[0].replace(str(checkpoint.root), "the model")
        raise RunError(
            f"transformers cannot load the model without its own code, which is never run: {cause}"
        ) from error
    return model.get_encoder() if checkpoint.kind == "encoder-decoder" else model


def _has_bf16() -> bool:
    """Whether this processor has bfloat16 instructions. Without them the type is slower than float32."""
    return bool(getattr(torch.cpu, "_is_avx512_bf16_supported", bool)())


@contextmanager
def quietly() -> Iterator[None]:
    """Loading an encoder without its head is reported at length."""
    logs = transformers.utils.logging
    level, bars = logs.get_verbosity(), logs.is_progress_bar_enabled()
    logs.set_verbosity_error()
    with warnings.catch_warnings(action="ignore"):
        logs.disable_progress_bar()
        try:
            yield
        finally:
            logs.set_verbosity(level)
            if bars:
                logs.enable_progress_bar()
