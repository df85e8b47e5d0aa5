"""The tuning loop. The frozen base reads the same text in its own tokens, and is the teacher."""

import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import torch

from tokengraft._model.checkpoint import Checkpoint
from tokengraft._model.matching import Matching
from tokengraft._model.network import load_pair, quietly
from tokengraft._model.next_token import NextToken
from tokengraft._model.rows import RowMap
from tokengraft._model.snippets import Snippets
from tokengraft._model.updates import Updates
from tokengraft._support.errors import RunError
from tokengraft._support.files import atomic_path, remove_partials
from tokengraft._support.progress import bar, say

SAVE_SECONDS = 30.0
_LIFT_RATE = 0.03  # in logits
_WARM_STEPS = 8
_LOSS_POINTS = 20


def tune(
    base: Checkpoint,
    result: Checkpoint,
    rows: RowMap,
    text: Snippets,
    known: Sequence[str],
    layers: bool,
    saved: Path,
) -> tuple[dict[str, np.ndarray], list[tuple[int, float]]]:
    """The arrays that `write_tuned` takes, and the loss as it went. Progress is kept in `saved`, and resumed.

    `known` are lines in the languages that the base knew.
    """
    teacher, student = load_pair(base, result)
    with quietly():
        objective = (NextToken if student.generates else Matching)(teacher, student, rows, text, known, layers)
    with student.model.get_input_embeddings().register_forward_hook(objective.input.embed), quietly():
        objective.prepare()
        trained = torch.nn.ModuleList([objective])
        parts = {"input": objective.input}
        if objective.output is not objective.input:
            parts["output"] = objective.output
        groups = [
            {"params": [part.changes for part in parts.values()], "rate": objective.row_rate},
            {"params": [part.lift for part in parts.values()], "rate": _LIFT_RATE},
        ]
        if layers:
            updates = Updates(student, result)
            trained.append(updates)
            groups.append({"params": list(updates.parameters()), "rate": objective.layer_rate})
        losses = _train(trained, torch.optim.Adam(groups, betas=(0.8, 0.99), fused=True), text.tokens, saved)
    arrays = {role: part().detach().cpu().numpy() for role, part in parts.items()}
    return arrays | (updates.factors() if layers else {}), _curve(losses, np.array(text.tokens))


def _train(trained: Any, optimizer: Any, tokens: list[int], saved: Path) -> list[float]:
    """`trained` holds the objective first. `tokens` has the size of each step."""
    losses: list[float] = []
    remove_partials(saved)
    if saved.is_file():
        with suppress(Exception):  # a damaged file only costs the time; torch raises nothing narrower
            state = torch.load(saved, "cpu", weights_only=True)
            optimizer.load_state_dict(state["optimizer"])
            trained.load_state_dict(state["trained"])
            losses = state["losses"]
            say(f"Tuning resumes after {sum(tokens[: len(losses)]):,} tokens.")
    last_saved = time.monotonic()
    with bar("Tuning", sum(tokens[len(losses) :]), "token") as progress:
        for step in range(len(losses), len(tokens)):
            for group in optimizer.param_groups:
                group["lr"] = group["rate"] * min((step + 1) / _WARM_STEPS, 1, 1.25 * (1 - step / len(tokens)))
            loss, reported = trained[0].loss(step)
            if not loss.isfinite():
                raise RunError("Tuning gave a loss that is not a number. Check the base, or set tune_tokens=0.")
            optimizer.zero_grad()
            if loss.requires_grad:  # not if no line of the batch holds a new token
                loss.backward()
                optimizer.step()
            losses.append(reported)
            progress.update(tokens[step])
            if time.monotonic() - last_saved >= SAVE_SECONDS:
                state = {"trained": trained.state_dict(), "optimizer": optimizer.state_dict(), "losses": losses}
                with atomic_path(saved) as partial, partial.open("wb") as file:
                    torch.save(state, file)
                last_saved = time.monotonic()
    return losses


def _curve(losses: list[float], tokens: np.ndarray) -> list[tuple[int, float]]:
    spans = np.array_split(np.arange(len(losses)), min(len(losses), _LOSS_POINTS))
    return [
        (int(tokens[: x[-1] + 1].sum()), float(np.average(np.take(losses, x), weights=tokens[x]))) for x in spans
    ]
