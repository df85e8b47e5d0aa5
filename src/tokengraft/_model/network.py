"""A checkpoint loaded in torch, with `transformers`' own code and never the model's."""

import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import torch
import transformers
from torch import Tensor

from tokengraft._model.checkpoint import LANGUAGE_MODEL, STATIC, Checkpoint
from tokengraft._support.errors import RunError
from tokengraft._support.progress import working

_BETWEEN_DOCUMENTS = "<|endoftext|>"  # a chat model that has it may name the start of a turn as its `bos`
_SMALL_LOGIT, _HUGE_LOGIT = 2.0**-6, 2.0**14


@dataclass(frozen=True)
class Batch:
    ids: Tensor  # [line, position], padded at the end
    mask: Tensor  # false for padding
    # For each line: where a token ends in the text -> the token's position.
    ends: list[dict[int, int]] = field(default_factory=list)


class Network:
    """A language model with its head, or any other model without one."""

    def __init__(self, checkpoint: Checkpoint, tuning: bool = False) -> None:
        self.tokenizer, self.kind, self.pooling = checkpoint.tokenizer, checkpoint.kind, checkpoint.pooling
        self.generates, self.device = self.kind == LANGUAGE_MODEL, best_device()
        self.model = _load(checkpoint, tuning)
        roles = self.tokenizer.roles
        self.before, self._after = ([], []) if self.kind == STATIC else self.tokenizer.frame
        if self.generates:  # a start token, so that the first word is predicted too
            starts = [self.tokenizer.ids.get(_BETWEEN_DOCUMENTS), roles.get("bos"), roles.get("eos")]
            self.before, self._after = self.before or [id for id in starts if id is not None][:1], []
        self._padding = roles.get("pad", 0)
        self.room = checkpoint.context - len(self.before) - len(self._after)

    def batch(self, lines: Sequence[str]) -> Batch:
        rows, ends = [], []
        for encoding in self.tokenizer.tokenizer.encode_batch(list(lines), add_special_tokens=False):
            rows.append(self.before + encoding.ids[: self.room] + self._after)
            ends.append({end: at for at, (_, end) in enumerate(encoding.offsets[: self.room], len(self.before))})
        return replace(self.padded(rows), ends=ends)

    def padded(self, rows: Sequence[list[int]]) -> Batch:
        tensors = [torch.tensor(row or [self._padding]) for row in rows]
        ids = torch.nn.utils.rnn.pad_sequence(tensors, batch_first=True, padding_value=self._padding)
        mask = torch.arange(ids.shape[1]) < torch.tensor([len(row) for row in tensors])[:, None]
        return Batch(ids.to(self.device), mask.to(self.device))

    def forward(self, batch: Batch) -> Tensor:
        """The last layer's vector at each position, or a language model's logits."""
        if self.kind == STATIC:
            return self.model(batch.ids)
        extra = {"use_cache": False} if self.generates else {}
        return self.model(input_ids=batch.ids, attention_mask=batch.mask.long(), **extra)[0].float()

    def states(self, batch: Batch) -> Tensor:
        """The last layer's vector at each position. A language model's head is not run."""
        if not self.generates:
            return self.forward(batch)
        found = []

        def keep(states: Tensor) -> Tensor:
            found.append(states.float())
            return states[..., :1]

        self._with_head(keep, batch)
        return found[0]

    @cached_property
    def finish(self) -> Callable[[Tensor], Tensor]:
        """What the model does to its head's output. Granite and Cohere scale it, and Gemma 2 caps it."""
        probe = torch.tensor([[[_SMALL_LOGIT, _HUGE_LOGIT]]], device=self.device)
        small, huge = self._with_head(lambda _: probe, self.padded([self.before[:1]]))[0, 0].tolist()
        scale = small / _SMALL_LOGIT
        if huge < scale * _HUGE_LOGIT / 2:
            return lambda logits: huge * torch.tanh(logits * (scale / huge))
        return lambda logits: logits * scale

    def pooled(self, states: Tensor, batch: Batch) -> Tensor:
        return pooled(states, batch.mask, self.pooling)

    @cached_property
    def layers(self) -> torch.nn.ModuleList:
        """Those that read text. A multimodal model has others for images."""
        reader = self.model.get_decoder() if self.generates else self.model
        return max((x for x in reader.modules() if isinstance(x, torch.nn.ModuleList)), key=len)

    def _with_head(self, forward: Callable[[Tensor], Tensor], batch: Batch) -> Tensor:
        head = self.model.get_output_embeddings()
        head.forward = forward
        try:
            return self.forward(batch)
        finally:
            del head.forward


def pooled(states: Tensor, mask: Tensor, pooling: str) -> Tensor:
    """Each line's vector, at unit length."""
    if pooling == "mean":
        vectors = (states * mask[..., None]).sum(1)
    elif pooling == "max":
        vectors = states.masked_fill(~mask[..., None], -torch.inf).amax(1)
    else:
        vectors = states[torch.arange(len(states)), 0 if pooling == "cls" else mask.sum(1) - 1]
    return torch.nn.functional.normalize(vectors, dim=-1)


def load_pair(base: Checkpoint, result: Checkpoint) -> tuple[Network, Network]:
    """For tuning. The two hold one copy of each weight that is the same in both."""
    with working("Loading the models"):
        first, second = Network(base, tuning=True), Network(result, tuning=True)
    theirs = dict(first.model.named_parameters())
    for name, weight in second.model.named_parameters():
        if name in theirs and torch.equal(weight, theirs[name]):
            weight.data = theirs[name].data = weight.data.to(first.device)
    first.model.to(first.device)
    second.model.to(first.device)
    return first, second


def best_device() -> Any:
    return torch.accelerator.current_accelerator(check_available=True) or torch.device("cpu")


def dtype_for(checkpoint: Checkpoint, tuning: bool) -> Any:
    """bfloat16 where the processor has instructions for it. Without them it is slower than float32.

    Measuring takes it only on a GPU, and for weights that are stored in it.
    """
    if best_device().type == "cuda":
        is_quick = torch.cuda.is_bf16_supported() and (tuning or checkpoint.inputs[0].dtype == "BF16")
    else:
        is_quick = tuning and getattr(torch.cpu, "_is_avx512_bf16_supported", bool)()
    return torch.bfloat16 if is_quick else torch.float32


def pretrained(checkpoint: Checkpoint, with_head: bool, tuning: bool = False) -> Any:
    """With its head, the model has the class that its config names."""
    fallback = transformers.AutoModelForCausalLM if checkpoint.kind == LANGUAGE_MODEL else transformers.AutoModel
    loader = getattr(transformers, checkpoint.architecture, fallback) if with_head else transformers.AutoModel
    settings = {"dtype": dtype_for(checkpoint, tuning), "trust_remote_code": False, "use_safetensors": True}
    if tuning and best_device().type == "cpu":  # on short lines, the fused kernel's backward pass is far slower
        settings["attn_implementation"] = "eager"
    with loading(checkpoint):
        transformers.AutoConfig.from_pretrained(checkpoint.root, trust_remote_code=False)  # refuses custom code
        return loader.from_pretrained(checkpoint.root, **settings).eval().requires_grad_(False)


def _load(checkpoint: Checkpoint, tuning: bool) -> Any:
    if checkpoint.kind == STATIC:
        matrix, *weights = (x.to_floats(np.array(x.stored())) for x in checkpoint.by_token)
        return torch.nn.Embedding.from_pretrained(torch.tensor(matrix * (weights[0][:, None] if weights else 1)))
    model = pretrained(checkpoint, checkpoint.kind == LANGUAGE_MODEL, tuning)
    return model.get_encoder() if checkpoint.config.get("is_encoder_decoder") else model


@contextmanager
def loading(checkpoint: Checkpoint) -> Iterator[None]:
    try:
        with quietly():
            yield
    except (ValueError, KeyError, OSError, RuntimeError, ImportError) as error:
        # The message goes into the model's folder, which is published, so it names no path.
        cause = str(error).strip().splitlines()[0].replace(str(checkpoint.folder), "the model")
        raise RunError(f"The model does not load without its own code, which is never run: {cause}") from error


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
