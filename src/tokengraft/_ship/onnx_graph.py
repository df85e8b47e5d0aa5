"""Exporting an encoder's graph with torch, quantizing it with onnxruntime, and running all three on one text."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
import torch
import transformers
from onnxruntime.quantization import QuantType, quantize_dynamic

from tokengraft._model import checkpoint as kinds
from tokengraft._model.checkpoint import Checkpoint
from tokengraft._model.network import loading, pooled, pretrained, quietly
from tokengraft._support.errors import RunError
from tokengraft._support.progress import bar, working

_OPSET = 18
_ONE_FILE_BYTES = 2**31 - 2**24  # the limit of a protobuf
_BATCH, _CANDIDATES = 8, 4


class Graph(torch.nn.Module):
    """The model with tensors for arguments, under the names that the runtimes' loaders feed."""

    def __init__(self, checkpoint: Checkpoint) -> None:
        super().__init__()
        self.checkpoint = checkpoint
        is_sentence_encoder = bool(checkpoint.modules) and checkpoint.kind == kinds.ENCODER
        self.gives_vectors = is_sentence_encoder or "For" not in checkpoint.architecture
        self.model = pretrained(checkpoint, with_head=not self.gives_vectors).float()
        with loading(checkpoint):
            self.tokenizer = transformers.AutoTokenizer.from_pretrained(checkpoint.root, trust_remote_code=False)
        self.inputs = list(self.tokenizer("a").keys())
        heads = ["start_logits", "end_logits"] if checkpoint.kind == kinds.READER else ["logits"]
        self.outputs = ["last_hidden_state"] if self.gives_vectors else heads
        self.eval()

    def forward(self, *given: torch.Tensor) -> tuple[torch.Tensor, ...]:
        found = self.model(**dict(zip(self.inputs, given, strict=True)))
        return tuple(found[name] for name in self.outputs)

    def write(self, full: Path, small: Path) -> None:
        example = self._encoded(["A line to trace the graph with.", "Another.", "A third."])
        sizes = {0: torch.export.Dim("batch_size"), 1: torch.export.Dim("sequence_length")}
        is_large = 4 * sum(weight.numel() for weight in self.parameters()) > _ONE_FILE_BYTES
        with working("Exporting to ONNX"), _exporting(self.checkpoint):
            program = torch.onnx.export(
                self,
                tuple(example[name] for name in self.inputs),
                input_names=self.inputs,
                output_names=self.outputs,
                dynamic_shapes=(tuple(sizes for _ in self.inputs),),
                opset_version=_OPSET,
                dynamo=True,
                verbose=False,
            )
            for node in program.model.graph.all_nodes():  # its notes hold the paths of this machine
                node.metadata_props.clear()
            program.save(full, external_data=is_large)
        with working("Quantizing"), _exporting(self.checkpoint):
            graph = onnx.load(full)
            del graph.graph.value_info[:]  # the quantizer transposes weights, and would trip over their shapes
            # Seven bits for each weight, as eight overflow on processors that lack VNNI.
            quantize_dynamic(graph, small, weight_type=QuantType.QInt8, per_channel=True, reduce_range=True)

    def agreements(self, paths: list[Path], lines: list[str]) -> list[float]:
        """For each file: the mean cosine of its vectors to the model's, or the share of its answers that agree."""
        options = onnxruntime.SessionOptions()
        options.log_severity_level = 3
        sessions = [onnxruntime.InferenceSession(path, options) for path in paths]
        results: list[list[np.ndarray]] = [[] for _ in paths]
        with bar("Comparing", len(lines), "line") as progress, torch.inference_mode():
            for first in range(0, len(lines), _BATCH):
                batch = self._encoded(lines[first : first + _BATCH])
                mask, feed = batch["attention_mask"].bool(), {name: batch[name].numpy() for name in self.inputs}
                wanted = self(*(batch[name] for name in self.inputs))[0]
                for session, found in zip(sessions, results, strict=True):
                    found.append(self._alike(wanted, torch.tensor(session.run(None, feed)[0]), mask).numpy())
                progress.update(len(mask))
        return [float(np.concatenate(found).mean()) for found in results]

    def _alike(self, wanted: torch.Tensor, found: torch.Tensor, mask: torch.Tensor) -> torch.Tensor:
        if self.gives_vectors:
            pooling = self.checkpoint.pooling
            return (pooled(wanted, mask, pooling) * pooled(found, mask, pooling)).sum(1)
        if wanted.shape[1:] == (1,):  # a reranker's scores: each query must keep its best candidate
            groups = zip(wanted.split(_CANDIDATES), found.split(_CANDIDATES), strict=True)
            return torch.tensor([bool(ours.argmax() == theirs.argmax()) for ours, theirs in groups])
        same = wanted.argmax(-1) == found.argmax(-1)
        return same[mask] if same.ndim == 2 else same

    def _encoded(self, lines: list[str]) -> Any:
        takes_pairs = self.checkpoint.kind in (kinds.RERANKER, kinds.READER)
        queries = [lines[place - place % _CANDIDATES][:40] for place in range(len(lines))]
        settings = {"padding": True, "truncation": True, "max_length": self.checkpoint.context}
        return self.tokenizer(*[queries] * takes_pairs, lines, return_tensors="pt", **settings)


@contextmanager
def _exporting(checkpoint: Checkpoint) -> Iterator[None]:
    """Both libraries log at length, and fail in many ways."""
    logging.disable(logging.ERROR)
    try:
        with quietly():
            yield
    except OSError:
        raise
    except Exception as error:
        cause = (str(error.__cause__ or error).strip().splitlines() or [repr(error)])[0]
        raise RunError(f"{checkpoint.architecture} cannot be exported to ONNX: {cause}") from error
    finally:
        logging.disable(logging.NOTSET)
