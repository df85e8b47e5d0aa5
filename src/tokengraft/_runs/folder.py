"""A run as its folder holds it. Nothing here writes or learns."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from tokengraft._algorithms.blueprint import Blueprint
from tokengraft._algorithms.folder import MANIFEST
from tokengraft._analysis.analysis import CORE, MERGED
from tokengraft._params import Params, load_params, read_recipe
from tokengraft._runs import layout
from tokengraft._runs.saved import Saved, read_saved
from tokengraft._steps.inputs import Inputs
from tokengraft._steps.vocabularies import blueprint_on
from tokengraft._support import upgrade
from tokengraft._support.errors import InputError
from tokengraft._support.files import read_manifest
from tokengraft._tokenizer import LoadedTokenizer, load_tokenizer
from tokengraft._tokenizer.loading import check_own
from tokengraft._tokenizer.vocabulary import Vocabulary


@dataclass(frozen=True)
class RunFolder:
    """The three paths are the same, except while a command stages the whole run, or only its book."""

    inputs: Inputs
    out: Path  # where the run is published
    trained: Path  # holds the parameters, and the stages up to the tokenizer
    workplace: Path  # takes new output

    @classmethod
    def at(cls, out: Path, params: Params, staging: Path | None = None) -> "RunFolder":
        return cls(Inputs(params), out, staging or out, staging or out)

    @property
    def params(self) -> Params:
        return self.inputs.params

    @property
    def tokenizer_folder(self) -> Path:
        if self.trained != self.out:  # it goes to `output_dir` only when the run is published
            return self.trained / "tokenizer"
        return layout.tokenizer_path(self.params, self.out)

    def place(self, name: str) -> Path:
        """The newest folder of this name."""
        return self.workplace / name if (self.workplace / name).is_dir() else self.trained / name

    def saved(self, stage: str) -> Saved | None:
        return read_saved(self.trained / stage)

    def core(self) -> Vocabulary:
        return self._vocabulary("core")

    def additions(self) -> Vocabulary:
        return self._vocabulary("extension")

    def blueprint(self) -> Blueprint:
        return blueprint_on(self.inputs, self.core())

    def manifest(self) -> dict[str, Any]:
        return upgrade.edit_record(read_manifest(self.tokenizer_folder / MANIFEST))

    def languages(self) -> list[str]:
        """Those of the training text."""
        return sorted({source["language"] for source in self.manifest()["sources"]})

    def tokenizer(self) -> LoadedTokenizer:
        return replace(load_tokenizer(self.tokenizer_folder), name=self.out.name)

    def tokenizers(self) -> dict[str, LoadedTokenizer]:
        """The base or the core alone, and the result."""
        return {
            CORE: self.inputs.blueprint.base or load_tokenizer(self.trained / "core"),
            MERGED: self.tokenizer(),
        }

    def _vocabulary(self, stage: str) -> Vocabulary:
        saved, dropped = self.saved(stage), frozenset(self.params.drop_tokens)
        if saved is None:
            raise _unfinished(self.out)
        return replace(saved.vocabulary, dropped=dropped) if dropped else saved.vocabulary


def manifest_in(folder: Path) -> dict[str, Any]:
    """Empty if the folder has none."""
    return read_manifest(folder / MANIFEST) if (folder / MANIFEST).is_file() else {}


def open_saved(place: Any) -> RunFolder:
    """The run in this folder, with the parameters that it has saved."""
    out = layout.existing_run(Path(place).expanduser().absolute())
    return RunFolder.at(out, load_params(None, read_recipe(out / layout.PARAMS_FILE)))


def open_finished(place: Any) -> RunFolder:
    run = open_saved(place)
    if not (run.saved("core") and run.saved("extension") and (run.tokenizer_folder / MANIFEST).is_file()):
        raise _unfinished(run.out)
    check_own(run.out, run.tokenizer_folder)
    return run


def _unfinished(out: Path) -> InputError:
    return InputError(
        f"The run in {out} is not finished. Run its notebooks up to 04_merge, or `tokengraft train`."
    )
