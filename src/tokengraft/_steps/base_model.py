"""The model that belongs to a base tokenizer, for trimming to look at."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from tokengraft._model.checkpoint import WEIGHTS, Checkpoint, open_checkpoint
from tokengraft._params import Params
from tokengraft._support.errors import InputError
from tokengraft._support.files import checksum_file
from tokengraft._support.snapshots import size_on_hub

MOST_BYTES = 2 * 10**9  # of weights that are fetched though only a tokenizer was named


@dataclass(frozen=True)
class BaseModel:
    """The recipe's `model`, or else whatever lies beside its `base_tokenizer`. Nothing is fetched until needed."""

    params: Params

    @property
    def _name(self) -> str:
        return self.params.model or str(self.params.base_tokenizer)

    @cached_property
    def settings(self) -> Checkpoint | None:
        """Its configs and its card, without its weights."""
        return None if Path(self._name).is_file() else open_checkpoint(self._name, with_weights=False)

    @cached_property
    def weights(self) -> Checkpoint | None:
        """None if there are no weights that `adapt` could take."""
        if not self.settings:
            return None
        is_unasked = self.settings.repository and not self.params.model
        if is_unasked and not 0 < size_on_hub(self._name, WEIGHTS) <= MOST_BYTES:
            return None
        model = open_checkpoint(self._name)
        try:
            model.check_supported()
            return model if model.by_token else None
        except InputError:
            return None

    @cached_property
    def checksums(self) -> list[str]:
        return list(map(checksum_file, self.weights.shards)) if self.weights else []
