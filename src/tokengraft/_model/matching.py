"""What an encoder learns: to give the base's vectors, though it reads the text in other tokens."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional

from tokengraft._model.network import Batch, Network
from tokengraft._model.new_rows import NewRows
from tokengraft._model.rows import RowMap
from tokengraft._model.snippets import Snippets, cut

_STATE_WEIGHT = 0.1
_ROW_RATE, _USUAL_STEPS, _MOST_SPEEDUP = 0.04, 500, 6  # a shorter tuning takes longer steps
_KNOWN_LINES = 4  # in each step, where the layers are tuned


class Matching(torch.nn.Module):
    """Its state is the rows. The networks are not part of it."""

    layer_rate = 3e-4

    def __init__(
        self, teacher: Network, student: Network, rows: RowMap, text: Snippets, known: Sequence[str], layers: bool
    ) -> None:
        super().__init__()
        self.teacher, self.student, self.text, self.known = teacher, student, text, list(known) * layers
        self.row_rate = _ROW_RATE * min(max(_USUAL_STEPS / len(text.batches), 1), _MOST_SPEEDUP) ** 0.5
        self.input = self.output = NewRows(student.model.get_input_embeddings().weight, rows.pieces)

    def prepare(self) -> None:
        """The rows need nothing more."""

    def loss(self, step: int) -> tuple[Tensor, float]:
        """What to minimise, and the part of it to report."""
        lines = self.text.batches[step]
        if self.known:
            known = (self.known[(step * _KNOWN_LINES + x) % len(self.known)] for x in range(_KNOWN_LINES))
            lines = lines + cut(known, max(map(len, lines)))[::2][:_KNOWN_LINES]  # a long one would pad them all
        ours, theirs = self.student.batch(lines), self.teacher.batch(lines)
        found, wanted = self.student.states(ours), self.teacher.states(theirs)
        loss = 1 - (self.student.pooled(found, ours) * self.teacher.pooled(wanted, theirs)).sum(1).mean()
        return loss + _STATE_WEIGHT * distance(found, ours, wanted, theirs), loss.item()


def distance(found: Tensor, ours: Batch, wanted: Tensor, theirs: Batch) -> Tensor:
    """How far the student's states are from the teacher's, where a token of each ends at the same place."""
    pairs = [
        (line, ends[end], others[end])
        for line, (ends, others) in enumerate(zip(ours.ends, theirs.ends, strict=True))
        for end in ends
        if end in others
    ]
    line, here, there = torch.tensor(pairs, dtype=torch.long).reshape(-1, 3).T
    return (1 - functional.cosine_similarity(found[line, here], wanted[line, there])).sum() / max(len(pairs), 1)
