"""Text that the base language model writes by itself. Tuning uses it in place of the base's training data."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, cycle, islice
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from tokengraft._model.network import Network, quietly
from tokengraft._model.rows import RowMap
from tokengraft._support.progress import counting
from tokengraft._tokenizer.chat import rendered_chat
from tokengraft._tokenizer.encoded import ids_of

_LINE_TOKENS = 88
_REQUESTS = Path(__file__).with_name("requests.txt")  # model-written
_OPENING_WORDS = 4


@dataclass(frozen=True)
class BaseText:
    ids: Tensor  # [line, position], in the new tokenizer's ids
    states: Tensor  # [line, position, width]: the base's last states, each of which chose the next token
    masses: Tensor  # [line, position]: the log-sum-exp of that state's logits for the tokens that are kept
    # [line, position]: 1 where the base went on to spell a new token, 0 where a kept one, and -1 inside a token.
    next_is_new: Tensor
    same: Tensor  # [line, position]: whether the new tokenizer splits the line alike up to here
    chances: Tensor  # the summed probability of each new id


def write_base_text(teacher: Network, rows: RowMap, known: Sequence[str], lines: int) -> BaseText:
    """Sample lines that start from nothing, from a random token, from the `known` lines, and from a request."""
    random = torch.Generator().manual_seed(0)
    source = torch.tensor(rows.source, device=teacher.device)
    kept = source[source >= 0]
    prompts = _prompts(teacher, kept[torch.randint(len(kept), (lines,), generator=random)].tolist(), known)
    forced, length = teacher.padded(prompts), min(_LINE_TOKENS, teacher.room)
    ids, states, masses, chances, cache = [forced.ids[:, 0]], [], [], 0, None

    def keep_states(_: Any, given: tuple[Tensor]) -> None:
        states.append(given[0][:, -1].float())

    hook = teacher.model.get_output_embeddings().register_forward_pre_hook(keep_states)
    with quietly(), hook:
        for place in counting(range(1, length + 1), "Sampling the base", "step"):
            found = teacher.model(input_ids=ids[-1][:, None], past_key_values=cache, use_cache=True)
            logits, cache = found.logits[:, -1, : len(teacher.tokenizer.tokens)].float(), found.past_key_values
            probabilities = logits.softmax(1)
            total = probabilities.cumsum(1)
            drawn = torch.searchsorted(total, torch.rand(lines, 1, generator=random).to(total) * total[:, -1:])
            is_forced = forced.mask[:, place] if place < forced.ids.shape[1] else None
            ids.append(drawn[:, 0] if is_forced is None else forced.ids[:, place].where(is_forced, drawn[:, 0]))
            masses.append((logits if len(kept) == logits.shape[1] else logits[:, kept]).logsumexp(1))
            chances = chances + probabilities.sum(0)
    written = torch.stack(ids, 1)
    labels = torch.full((lines, length), -1)
    spellings, staying = {tuple(pieces) for pieces in rows.pieces.values() if pieces}, set(kept.tolist())
    for line, following in enumerate(written[:, 1:].tolist()):
        for place, is_new in _choices(following, spellings, staying):
            labels[line, place] = int(is_new)
    new_ids = torch.zeros(len(teacher.tokenizer.tokens), dtype=torch.long, device=teacher.device)
    new_ids[kept] = (source >= 0).nonzero()[:, 0]
    labels = labels.to(teacher.device)
    same, by_new_id = (labels != 0).cumsum(1) == 0, torch.as_tensor(chances)[source] * (source >= 0)
    inputs = new_ids[written[:, :-1]]
    return BaseText(inputs, torch.stack(states, 1), torch.stack(masses, 1), labels, same, by_new_id)


def _prompts(teacher: Network, topics: list[int], known: Sequence[str]) -> list[list[int]]:
    """One for each topic, which is a token."""
    tokenizer, start = teacher.tokenizer, teacher.before
    requests = _REQUESTS.read_text(encoding="utf-8").splitlines()
    chats = [rendered_chat(tokenizer.settings, [{"role": "user", "content": request}]) for request in requests]
    encoded = ids_of(tokenizer.tokenizer, [chat or request for chat, request in zip(chats, requests, strict=True)])
    asked = cycle([ids if chat else start + ids for chat, ids in zip(chats, encoded, strict=True)])
    first_words = [" ".join(line.split()[:_OPENING_WORDS]) for line in known]
    openings = cycle([start + ids for ids in ids_of(tokenizer.tokenizer, first_words)] or [start])
    kinds = ((next(asked), [*start, topic], next(openings), start or [topic]) for topic in topics)
    return list(islice(chain.from_iterable(kinds), len(topics)))


def _choices(ids: list[int], spellings: set[tuple[int, ...]], kept: set[int]) -> Iterator[tuple[int, bool]]:
    """The places at which the new tokenizer would start a token too, and whether that token is new.

    >>> list(_choices([1, 2, 3, 4, 1], {(2, 3)}, kept={1, 2, 3}))
    [(0, False), (1, True), (4, False)]
    """
    at, longest = 0, max(map(len, spellings), default=0)
    while at < len(ids):
        lengths = range(min(len(ids) - at, longest), 0, -1)
        length = next((x for x in lengths if tuple(ids[at : at + x]) in spellings), 0)
        if length or ids[at] in kept:
            yield at, length > 0
        at += length or 1
