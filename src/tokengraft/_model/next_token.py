"""What a language model learns: to predict the new text, and to go on predicting its own as the base does."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

import regex
import torch
from torch import Tensor
from torch.nn import functional

from tokengraft._model.base_text import write_base_text
from tokengraft._model.matching import distance
from tokengraft._model.network import Batch, Network
from tokengraft._model.new_rows import NewRows
from tokengraft._model.rows import RowMap
from tokengraft._model.snippets import Snippets
from tokengraft._tokenizer.chat import rendered_chat, turn_end
from tokengraft._tokenizer.encoded import ids_of

_SAMPLE_BATCHES = 6
_RIVALS = 2000  # old tokens that the text lacks, but that the model finds likely in it
_NGRAM_SHARE = 0.6  # of the next-token loss, which is on what follows the same context elsewhere
_FIRST_TOKEN = 0.25  # its weight, as it has no context that tells the language
_TEACHER_DEPTH = 0.2  # the share of the layers after which states are matched
_TEACHER_WEIGHT, _LEAK_WEIGHT, _KL_WEIGHT = 10.0, 4.0, 1.0
_MARGIN = 2.0  # in logits: new tokens are pushed this much lower in the base's text, so that they stay low
_LEAK_STATES, _REVIEW_STEPS = 768, 16  # states sampled in one step; steps between two passes over all states
_KL_EVERY, _KL_LINES, _KL_TOKENS = 3, 2, 8192
_CHAT_EVERY = 16
_UNLEARNED_START = 6  # tokens of an answer, so that the model does not learn to ignore the question
_SENTENCE_END = regex.compile(r"\p{STerm}\W*$")


class NextToken(torch.nn.Module):
    """Its state is the rows, and the chances by which it samples the base's text."""

    row_rate, layer_rate = 0.1, 1.5e-3

    def __init__(
        self, teacher: Network, student: Network, rows: RowMap, text: Snippets, known: Sequence[str], layers: bool
    ) -> None:
        super().__init__()
        self.teacher, self.student, self.rows, self.text, self.layers = teacher, student, rows, text, layers
        matrix, head = student.model.get_input_embeddings().weight, student.model.get_output_embeddings()
        self.input = NewRows(matrix, rows.pieces)
        self.output = self.input if head.weight is matrix else NewRows(head.weight, rows.pieces)
        self.weight = head.weight.detach()  # as a Parameter, it would be saved with the progress
        self.bias = matrix.new_zeros(len(matrix)).float() if head.bias is None else head.bias.detach().float()
        self.ids = torch.tensor(list(rows.pieces), dtype=torch.long, device=student.device)
        self.base = write_base_text(teacher, rows, known, lines=min(max(sum(text.tokens) // 1000, 16), 192))
        starts = self.base.next_is_new >= 0
        self.choices = self.base.states[starts], self.base.masses[starts], self.base.next_is_new[starts].float()
        self.register_buffer("leaks", torch.ones_like(self.choices[1]))
        likely = self.base.chances.index_fill(0, torch.tensor(text.ids, device=student.device), torch.inf)
        likely[self.ids] = -1
        held = likely.topk(min(_KL_TOKENS, len(likely) - len(self.ids))).indices
        self.held = self.weight[held].float(), self.bias[held]
        self.turns = _turns(student)

    def prepare(self) -> None:
        """Give logits only for new tokens and their rivals, and start new ones as likely as they are common."""
        size = len(self.ids)
        with torch.no_grad():
            batches = map(self.student.batch, self.text.batches[:: len(self.text.batches) // _SAMPLE_BATCHES + 1])
            states = torch.cat([self.student.states(batch)[batch.mask] for batch in batches])
            parts = (part.to(self.weight) @ self.weight.T + self.bias for part in states[::2].split(256))
            chances = torch.stack([self.student.finish(part).softmax(1).sum(0) for part in parts]).sum(0)
        chances[self.text.ids + (self.turns[2] if self.turns else [])] = torch.inf
        chances[self.ids] = -1
        rivals = chances.topk(min(len(self.text.ids) + _RIVALS, len(chances) - size)).indices
        self.columns = self.output.slots.index_put((rivals,), size + torch.arange(len(rivals)).to(rivals))
        self.rivals = self.weight[rivals].float(), self.bias[rivals]
        if not size:
            return
        taught = self.teacher.model.get_output_embeddings().weight
        firsts = [taught[pieces[0]] if pieces else self.weight[id] for id, pieces in self.rows.pieces.items()]
        self.output.fit_to(states, self.choices[0], torch.stack(firsts))
        shares = torch.tensor(self.text.shares).to(states)
        slope = float(self.student.finish(torch.ones(1)))
        with torch.no_grad():
            for _ in range(20):
                wrong = shares / (self._logits(states[::2]).softmax(1).mean(0)[:size] + 1e-12)
                self.output.lift += 0.5 / slope * wrong.log().clamp(-2, 2)[:, None]

    def loss(self, step: int) -> tuple[Tensor, float]:
        """What to minimise, and the part of it to report."""
        lines = self.text.batches[step]
        if self.turns and self.layers and step % _CHAT_EVERY == _CHAT_EVERY - 1:
            batch, weights = self._as_chats(lines)
            loss, reported = self._prediction(self.student.states(batch), batch, weights)
        else:
            ours, theirs = self.student.batch(lines), self.teacher.batch(lines)
            with _early_states(self.teacher, stop=True) as taught:
                self.teacher.states(theirs)
            with _early_states(self.student, stop=False) as learned:
                states = self.student.states(ours)
            weights = ours.mask.float()
            weights[:, 1:2] *= _FIRST_TOKEN
            loss, reported = self._prediction(states, ours, weights)
            loss = loss + _TEACHER_WEIGHT * distance(learned[0], ours, taught[0], theirs)
        if len(self.ids):
            loss = loss + _LEAK_WEIGHT * self._leak(step)
        if self.layers and step % _KL_EVERY == 0:
            loss = loss + _KL_WEIGHT * _KL_EVERY * self._divergence(step // _KL_EVERY)
        return loss, reported

    def _logits(self, states: Tensor) -> Tensor:
        new = self._new_logits(states)
        return torch.cat([new, self.student.finish(functional.linear(states, *self.rivals))], 1)

    def _new_logits(self, states: Tensor) -> Tensor:
        return self.student.finish(functional.linear(states, self.output(), self.bias[self.ids]))

    def _prediction(self, states: Tensor, batch: Batch, weights: Tensor) -> tuple[Tensor, float]:
        """The next-token loss, smoothed with n-grams. `weights` has one for each token of the batch."""
        assert self.text.ngrams
        scored = (weights[:, 1:] > 0) & (self.columns[batch.ids[:, 1:]] >= 0)
        weights, chances = weights[:, 1:][scored], self._logits(states[:, :-1][scored]).log_softmax(1)
        actual = -chances.gather(1, self.columns[batch.ids[:, 1:][scored]][:, None])[:, 0]
        following = self.text.ngrams.after(batch.ids[:, :-1].cpu().numpy())
        ids, shares = (torch.tensor(x, device=scored.device)[scored] for x in following)
        columns = self.columns[ids]
        shares = _NGRAM_SHARE * shares.float() * (columns >= 0)
        losses = (1 - shares.sum(1)) * actual - (shares * chances.gather(1, columns.clamp(min=0))).sum(1)
        total = weights.sum().clamp(min=1)
        return weights @ losses / total, (weights @ actual / total).item()

    def _as_chats(self, lines: list[str]) -> tuple[Batch, Tensor]:
        """Pairs of snippets as a question and its answer, so that the model ends its turn in the new language."""
        assert self.turns
        opening, between, ending = self.turns
        rows, weights = [], []
        for question, answer in zip(lines[::2], lines[1::2] or lines, strict=False):
            asked, said = ids_of(self.student.tokenizer.tokenizer, [question, answer])
            end = ending if _SENTENCE_END.search(answer) else []
            rows.append((opening + asked + between + said + end)[: self.student.room])
            own = [0] * (len(opening) + 1) + [1] * (len(asked) - 1) + [0] * len(between)
            own += [int(place >= _UNLEARNED_START) for place in range(len(said))] + [8] * len(end)
            weights.append(torch.tensor(own[: len(rows[-1])], dtype=torch.float32))
        padded = torch.nn.utils.rnn.pad_sequence(weights, batch_first=True)
        return self.student.padded(rows), padded.to(self.student.device)

    def _leak(self, step: int) -> Tensor:
        """New tokens should be likely in the base's own text only where it went on to spell one.

        The mean over all of that text is estimated mostly from the states that were wrong when last reviewed.
        """
        states, masses, labels = self.choices

        def losses(at: Tensor | slice) -> Tensor:
            odds = self._new_logits(states[at]).logsumexp(1) - masses[at] + _MARGIN * (1 - labels[at])
            return functional.binary_cross_entropy_with_logits(odds, labels[at], reduction="none")

        if step % _REVIEW_STEPS == 0:
            with torch.no_grad():
                wrong = losses(slice(None)) + 1e-9
                self.leaks.copy_(0.5 * wrong / wrong.sum() + 0.5 / len(wrong))
        at = torch.multinomial(self.leaks.cpu(), _LEAK_STATES, True, generator=torch.Generator().manual_seed(step))
        return (losses(at) / self.leaks[at]).mean() / len(self.leaks)

    def _divergence(self, turn: int) -> Tensor:
        """KL from the base's next-token distribution on a few lines of its own text, over its likeliest tokens."""
        lines = (turn * _KL_LINES + torch.arange(_KL_LINES)) % len(self.base.ids)
        ids, same = self.base.ids[lines], self.base.same[lines]
        found = self.student.states(Batch(ids, torch.ones_like(same)))[same]
        ours, theirs = (
            self.student.finish(functional.linear(states, *self.held)).log_softmax(1)
            for states in (found, self.base.states[lines][same])
        )
        return functional.kl_div(ours, theirs, reduction="sum", log_target=True) / same.numel()


def _turns(network: Network) -> tuple[list[int], list[int], list[int]] | None:
    """The ids that the chat template puts before a question and before its answer, and the one that ends it."""
    tokenizer = network.tokenizer
    chat = rendered_chat(tokenizer.settings, [{"role": "user", "content": "QUESTION"}]) or ""
    end = tokenizer.ids.get(turn_end(tokenizer.settings, tokenizer.added) or "", tokenizer.roles.get("eos"))
    if chat.count("QUESTION") != 1 or end is None:
        return None
    opening, between = ids_of(tokenizer.tokenizer, chat.split("QUESTION"))
    return opening, between, [end]


class _Reached(Exception):
    """Ends a forward pass at the layer that was wanted."""


@contextmanager
def _early_states(network: Network, stop: bool) -> Iterator[list[Tensor]]:
    kept: list[Tensor] = []

    def keep(module: Any, given: Any, found: Any) -> None:
        kept.append((found[0] if isinstance(found, tuple) else found).float())
        if stop:
            raise _Reached

    layer = network.layers[int(_TEACHER_DEPTH * (len(network.layers) - 1))]
    with layer.register_forward_hook(keep), suppress(_Reached):
        yield kept
