"""Running each kind of model as its users do: with its own tokenizer, prompts, forward pass and head."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import torch
import transformers

from tokengraft._model import checkpoint as kinds
from tokengraft._model.checkpoint import Checkpoint
from tokengraft._model.network import Network, best_device, dtype_for, loading, pretrained, quietly
from tokengraft._support.errors import RunError
from tokengraft._support.progress import bar, working

Item = tuple[str, str]  # a prompt or a query, and a text
_BATCH_CHARACTERS = 2400


class Judge(ABC):
    batch_share = 1.0  # of the usual batch size

    def outputs(self, items: Sequence[Item]) -> list[Any]:
        """One for each item. Items of like length go together, if they have the same prompt."""
        order = sorted(range(len(items)), key=lambda index: -len("".join(items[index])))
        budget = int(_BATCH_CHARACTERS * self.batch_share) * (1 if best_device().type == "cpu" else 8)
        results: list[Any] = []
        with bar("Measuring", len(items), "line") as progress, quietly(), torch.inference_mode():
            while len(results) < len(order):
                count = budget // (len("".join(items[order[len(results)]])) + 1) + 1
                results += self._batch([items[index] for index in order[len(results) : len(results) + count]])
                progress.update(len(results) - progress.n)
        return [results[place] for place in np.argsort(order)]

    @abstractmethod
    def _batch(self, items: list[Item]) -> list[Any]: ...


class Pooled(Judge):
    """An encoder with no steps of its own, or a static model. It gives vectors of unit length."""

    def __init__(self, checkpoint: Checkpoint) -> None:
        self.network = Network(checkpoint)
        _for_inference(self.network.model)

    def _batch(self, items: list[Item]) -> list[Any]:
        batch = self.network.batch(["".join(item) for item in items])
        return list(self.network.pooled(self.network.states(batch), batch).cpu().numpy())


class Predictor(Pooled):
    """A language model. It gives the bits that each line takes."""

    batch_share = 0.25

    def _batch(self, items: list[Item]) -> list[Any]:
        batch = self.network.batch([text for _, text in items])
        logits = self.network.forward(batch)[:, :-1]
        chances = logits.gather(-1, batch.ids[:, 1:, None])[..., 0] - logits.logsumexp(-1)
        return (-(chances * batch.mask[:, 1:]).sum(1) / math.log(2)).tolist()

    def write(self, ids: list[int], tokens: int) -> str:
        """Its greedy continuation."""
        network, batch = self.network, self.network.padded([ids[: self.network.room // 2]])
        settings = {"max_new_tokens": min(tokens, network.room // 2), "do_sample": False}
        with quietly():
            written = network.model.generate(batch.ids, attention_mask=batch.mask.long(), **settings)
        return network.tokenizer.tokenizer.decode(written[0, batch.ids.shape[1] :].tolist())


class Steps(Judge):
    """A model of sentence-transformers, in that library. It gives vectors of unit length, or a pair's score."""

    def __init__(self, checkpoint: Checkpoint, quick: bool = False) -> None:
        """`quick` takes the precision of tuning."""
        import sentence_transformers as library

        for step in (checkpoint.folder / module["path"] for module in checkpoint.modules[1:]):
            if any(step.glob("*.bin")) and not any(step.glob("*.safetensors")):
                raise RunError(f"Its step {step.name} has only pickled weights, which are never opened.")
        self.scores = checkpoint.kind == kinds.RERANKER
        settings = {"dtype": dtype_for(checkpoint, tuning=quick), "use_safetensors": True}
        with loading(checkpoint):
            loader = getattr(library, checkpoint.library_class, library.SentenceTransformer)
            self.model = loader(str(checkpoint.folder), trust_remote_code=False, model_kwargs=settings)
        _for_inference(self.model)

    def _batch(self, items: list[Item]) -> list[Any]:
        settings = {"batch_size": len(items), "convert_to_tensor": True, "show_progress_bar": False}
        if self.scores:
            scores = self.model.predict(items, activation_fn=torch.nn.Identity(), **settings)
            return scores.reshape(len(items), -1)[:, -1].tolist()
        found: dict[Item, Any] = {}
        for prompt in {prompt for prompt, _ in items}:
            texts = [text for own, text in items if own == prompt]
            vectors = self.model.encode(texts, prompt=prompt, **settings).to_dense().float()
            vectors = torch.nn.functional.normalize(vectors).cpu().numpy()
            found |= {(prompt, text): vector for text, vector in zip(texts, vectors, strict=True)}
        return [found[item] for item in items]


class Headed(Judge):
    """A model with a task's head. It gives a label, entities or an answer as text, or else a pair's score."""

    def __init__(self, checkpoint: Checkpoint) -> None:
        self.kind, self.context = checkpoint.kind, checkpoint.context
        self.model = _for_inference(pretrained(checkpoint, with_head=True))
        with loading(checkpoint):
            self.tokenizer = transformers.AutoTokenizer.from_pretrained(checkpoint.root, trust_remote_code=False)
        if self.model.config.pad_token_id is None or self.tokenizer.pad_token is None:
            self.batch_share = 0  # one item at a time

    def _batch(self, items: list[Item]) -> list[Any]:
        queries, texts = map(list, zip(*items, strict=True))
        settings = {"padding": len(items) > 1, "truncation": True, "max_length": self.context}
        given = (queries, texts) if any(queries) else (texts,)
        inputs = self.tokenizer(*given, return_offsets_mapping=True, return_tensors="pt", **settings)
        spans = inputs.pop("offset_mapping").tolist()
        found, labels = self.model(**inputs.to(self.model.device)), self.model.config.id2label
        if self.kind == kinds.RERANKER:
            return found.logits[:, 0].tolist()
        if self.kind == kinds.TAGGER:
            tags = ([labels[index] for index in row] for row in found.logits.argmax(-1).tolist())
            return list(map(entities, texts, spans, tags))
        if self.kind == kinds.READER:
            answers = []
            for row, text in enumerate(texts):
                outside = torch.tensor([part != 1 for part in inputs.sequence_ids(row)]).to(self.model.device)
                start = int(found.start_logits[row].masked_fill(outside, -torch.inf).argmax())
                end = start + int(found.end_logits[row].masked_fill(outside, -torch.inf)[start:].argmax())
                answers.append(text[spans[row][start][0] : spans[row][end][1]])
            return answers
        if self.model.config.problem_type == "multi_label_classification":
            return [", ".join(labels[int(index)] for index in (row > 0).nonzero()) for row in found.logits]
        return [labels[index] for index in found.logits.argmax(-1).tolist()]


def entities(text: str, spans: list[list[int]], tags: list[str]) -> str:
    """Grouped as the `simple` strategy of the token classification pipeline groups them.

    >>> entities("Ada Byron ran", [[0, 0], [0, 3], [4, 9], [10, 13]], ["B-X", "B-PER", "I-PER", "O"])
    'Ada Byron (PER)'
    """
    groups: list[list[Any]] = []
    for (start, end), tag in zip(spans, tags, strict=True):
        name = tag[2:] if tag[:2] in ("B-", "I-") else tag
        if start < end and groups and groups[-1][0] == name and not tag.startswith("B-"):
            groups[-1][2] = end
        elif start < end:
            groups.append([name, start, end])
    return ", ".join(f"{text[start:end].strip()} ({name})" for name, start, end in groups if name != "O")


def judge_of(checkpoint: Checkpoint) -> Any:
    with working("Loading the model"):
        if checkpoint.kind == kinds.LANGUAGE_MODEL:
            return Predictor(checkpoint)
        if checkpoint.modules and checkpoint.kind != kinds.STATIC:
            return Steps(checkpoint)
        has_head = checkpoint.kind in (kinds.CLASSIFIER, kinds.TAGGER, kinds.RERANKER, kinds.READER)
        return Headed(checkpoint) if has_head else Pooled(checkpoint)


def _for_inference(model: Any) -> Any:
    """On a processor, oneDNN multiplies float32 up to twice as fast as the library that torch picks for it."""
    model.to(best_device()).eval()
    if best_device().type == "cpu" and hasattr(torch.ops.mkldnn, "_linear_pointwise"):
        for layer in model.modules():
            if type(layer) is torch.nn.Linear and layer.weight.dtype == torch.float32:
                layer.forward = partial(_linear, layer.weight, layer.bias)
    return model


def _linear(weight: torch.Tensor, bias: torch.Tensor | None, given: torch.Tensor) -> torch.Tensor:
    return torch.ops.mkldnn._linear_pointwise(given, weight, bias, "none", [], "")  # noqa: SLF001
