"""How a model will be tuned, and whether this machine can do that. It is settled before any work."""

import math
import sys
import time
from contextlib import nullcontext
from dataclasses import dataclass
from importlib.util import find_spec

from tokengraft._model.checkpoint import LANGUAGE_MODEL, STATIC, Checkpoint
from tokengraft._params import Params
from tokengraft._support.errors import InputError, import_extra
from tokengraft._support.progress import working

_MODULES = ("torch", "transformers", "sentence_transformers", "psutil")
_LANGUAGE_MODEL_TOKENS, _ENCODER_TOKENS = 120_000, 200_000  # for 1,000 new tokens; more take the square root
_FEWEST_TOKENS, _MOST_TOKENS = 20_000, 2_000_000
_REPAIR_TOKENS, _REPAIR_WORK = 300_000, 4e12  # a large model is repaired on fewer: tokens times weights
# Operations for each token and weight, with the teacher's, at the share of a bare product's speed that they reach.
_WORK = 22.0
_MOST_HOURS = 4
_CHOICES = "Use a GPU or a smaller model, set tune_tokens to a number, or set tune_tokens=0 to tune it elsewhere."


@dataclass(frozen=True)
class Plan:
    tokens: int
    layers: bool
    repairs: bool  # no row is new, so it is tuned only if it got worse, and kept only if that helps
    is_chosen: bool  # the user has set the tokens


def has_extra() -> bool:
    return all(map(find_spec, _MODULES))


def check_extra(advice: str = "") -> None:
    for module in _MODULES:
        try:
            with nullcontext() if module in sys.modules else working(f"Loading {module}"):
                import_extra(module, "model")
        except InputError as error:
            raise InputError(f"{error}{advice}") from None


def plan_for(model: Checkpoint, params: Params, new_tokens: int, drops_tokens: bool) -> Plan | None:
    """None if nothing is to be tuned. The plan does not depend on the machine, so a run can be repeated."""
    if not params.tune_tokens or model.kind == STATIC:
        return None
    generates, is_chosen = model.kind == LANGUAGE_MODEL, params.tune_tokens != "auto"
    if new_tokens:
        usual = (_LANGUAGE_MODEL_TOKENS if generates else _ENCODER_TOKENS) * math.sqrt(new_tokens / 1000)
        tokens = min(max(usual, _FEWEST_TOKENS), _MOST_TOKENS)
    elif params.tune == "rows" or not (drops_tokens or params.tune) or not (is_chosen or has_extra()):
        return None
    else:
        tokens = max(min(_REPAIR_TOKENS, _REPAIR_WORK / _layer_weights(model)), _FEWEST_TOKENS)
    check_extra("\nNew tokens make a model worse until it is tuned. To write it untuned, set tune_tokens=0.")
    layers = params.tune == "layers" if params.tune else generates or not new_tokens
    tokens = round(tokens, -3) if params.tune_tokens == "auto" else params.tune_tokens
    return Plan(int(tokens), layers, drops_tokens and not new_tokens, is_chosen)


def check_machine(model: Checkpoint, plan: Plan) -> float:
    """Refuse a model that is too large to tune here. Returns the seconds that one token will take."""
    import psutil
    import torch

    from tokengraft._model.network import best_device, dtype_for

    device, dtype = best_device(), dtype_for(model, tuning=True)
    size = sum(math.prod(tensor.shape) for tensor in model.tensors) * dtype.itemsize
    places = [("memory", 2.2 * size, psutil.virtual_memory().available)]  # the teacher is loaded apart
    if device.type == "cuda":
        places.append(("GPU memory", 1.4 * size, torch.cuda.mem_get_info()[0]))
    for place, needed, free in places:
        if needed > free:
            raise InputError(
                f"Tuning {model.name} needs about {needed / 1e9:,.1f} GB of {place}, and {free / 1e9:,.1f} GB are "
                "free. Use a larger machine or a smaller model, or set tune_tokens=0 to tune it elsewhere."
            )
    matrix, times = torch.ones(1024, 1024, device=device, dtype=dtype), []
    for _ in range(6):
        started = time.perf_counter()
        (matrix @ matrix)[0, 0].item()
        times.append(time.perf_counter() - started)
    seconds = _WORK * _layer_weights(model) * min(times) / (2 * 1024**3)
    if seconds * plan.tokens > _MOST_HOURS * 3600 and not plan.is_chosen:
        raise InputError(
            f"Tuning {model.name} on {plan.tokens:,} tokens would take {duration(seconds * plan.tokens)} on this "
            f"machine, and the limit is {_MOST_HOURS} hours. {_CHOICES}"
        )
    return seconds


def duration(seconds: float) -> str:
    """
    >>> duration(20), duration(700), duration(30_000)
    ('about a minute or less', 'about 12 minutes', 'about 8 hours')
    """
    if seconds < 90:
        return "about a minute or less"
    return f"about {seconds / 60:.0f} minutes" if seconds < 7200 else f"about {seconds / 3600:,.0f} hours"


def _layer_weights(model: Checkpoint) -> int:
    return max(sum(math.prod(tensor.shape) for tensor in model.matrices()), 1)
