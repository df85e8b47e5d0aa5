"""A run: the steps of the recipe, and saving what they give in the run folder."""

import time
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from functools import cached_property
from pathlib import Path
from typing import Any

from tokengraft._cache import Cache
from tokengraft._corpus import Corpus, store_corpus
from tokengraft._errors import InputError
from tokengraft._files import fingerprint, read_manifest, write_json
from tokengraft._folders import locked, replacing
from tokengraft._graft.blueprint import Blueprint, blueprint_for
from tokengraft._graft.folder import MANIFEST, append, changed_files, write_folder, write_loadable
from tokengraft._learn.vocabulary import Vocabulary, digest, joined, unmerged
from tokengraft._loading import LoadedTokenizer, load_tokenizer
from tokengraft._params import Params
from tokengraft._pipeline import layout
from tokengraft._pipeline.counting import Counts, count_corpus
from tokengraft._pipeline.learning import Growth, core_growth, extension_growth
from tokengraft._pipeline.manifest import corpus_record, run_facts
from tokengraft._pipeline.saved import Saved, keep_edit, read_saved, write_saved
from tokengraft._progress import working


class Run:
    """Get one from `tokengraft.train`, `tokengraft.run` or `tokengraft.notebook.open_run`.

    Steps are cached, so calling one again costs little. Nothing reaches the run folder until it is saved.
    """

    def __init__(self, params: Params, out: Path, staging: Path | None = None) -> None:
        self.params, self.out = params, out
        self.tokenizer_path = layout.tokenizer_path(params, out)
        self._cache = Cache(params.cache_dir)
        self._staging = staging
        self._corpus: Corpus | None = None
        self._counts: Counts | None = None
        self._saved: dict[str, Saved] = {}
        self._last_growth: tuple[Vocabulary, Counts, Growth] | None = None
        self._seconds = 0.0  # spent in steps since a stage was last saved

    def __repr__(self) -> str:
        return f"<run of {self.params.recipe_id} in {self.out}>"

    # Stage 1

    def store(self) -> Corpus:
        """Read the sources into the cache."""
        with self._timed():
            self._corpus, self._counts = store_corpus(self.params, self._cache), None
        return self._corpus

    def count_words(self, corpus: Corpus) -> Counts:
        """Count each source's words under the recipe's text profile."""
        with self._timed():
            return count_corpus(corpus, self._blueprint.algorithm.profile, self.params, self._cache)

    def save_corpus(self, corpus: Corpus, counts: Counts) -> None:
        self._corpus, self._counts = corpus, counts
        with self._writing("corpus") as folder:
            write_json(folder / MANIFEST, corpus_record(corpus, counts))

    # Stage 2

    def learn_core(self, counts: Counts) -> Vocabulary:
        """The core: trained on the core language, or else the pretrained tokenizer or the base alphabet."""
        if (growth := self._core_growth(counts)) is None:
            return self._blueprint.given
        with self._timed(), working("Learning the core"):
            candidates = growth.candidates
            if (largest := growth.largest(candidates)) < growth.size:
                self._check_total(largest, counts)
            return joined(growth.start, growth.select(candidates))

    def save_core(self, core: Vocabulary) -> None:
        self._save_core(core, edited=core != self.learn_core(self.counts()))
        self._save_params()

    # Stage 3

    def learn_candidates(self, core: Vocabulary, counts: Counts) -> Vocabulary:
        """Tokens that the core lacks, in the order in which the merge loop found them."""
        with self._timed(), working("Learning candidates"):
            return self._growth(core, counts).candidates

    def select(self, core: Vocabulary, candidates: Vocabulary, counts: Counts) -> Vocabulary:
        """The candidates that get an id."""
        with self._timed(), working("Choosing the additions"):
            return joined(unmerged(self._blueprint.late_specials), self._growth(core, counts).select(candidates))

    def save_additions(self, additions: Vocabulary) -> None:
        core = self.core()
        append(self._blueprint, core, additions)
        self._save_additions(core, additions, edited=additions != self._learn_additions(core))
        self._save_params()

    # Stage 4

    def save_tokenizer(self, core: Vocabulary, additions: Vocabulary) -> None:
        """Append the additions to the core, and write the tokenizer folder."""
        append(self._blueprint, core, additions)
        if core != self.core():
            self.save_core(core)
        if additions != self.additions():
            self.save_additions(additions)
        self._save_tokenizer()

    # What earlier stages saved, built first if it is missing or stale

    def corpus(self) -> Corpus:
        return self._corpus or self.store()

    def counts(self) -> Counts:
        self._counts = self._counts or self.count_words(self.corpus())
        return self._counts

    def core(self) -> Vocabulary:
        if not self._is_fresh("core", self._core_inputs()):
            self._save_core(self.learn_core(self.counts()), edited=False)
        return self._saved["core"].vocabulary

    def additions(self) -> Vocabulary:
        core = self.core()
        if not self._is_fresh("extension", self._extension_inputs(core)):
            self._save_additions(core, self._learn_additions(core), edited=False)
        return self._saved["extension"].vocabulary

    def manifest(self) -> dict[str, Any]:
        self.additions()
        path = self._tokenizer_folder / MANIFEST
        manifest = read_manifest(path) if path.is_file() else {}
        if manifest.get("inputs_sha256") != self._tokenizer_inputs() or changed_files(path.parent, manifest):
            self._save_tokenizer()
        return read_manifest(path)

    def _tokenizer(self) -> LoadedTokenizer:
        self.manifest()
        return load_tokenizer(self._tokenizer_folder)

    def _core_tokenizer(self) -> LoadedTokenizer:
        self.core()
        return self._blueprint.base or load_tokenizer(self._folder / "core")

    # Writing

    @property
    def _folder(self) -> Path:
        """Where files go now. During a command, that is a staging folder, which replaces the output at the end."""
        return self._staging or self.out

    @contextmanager
    def _writing(self, name: str) -> Iterator[Path]:
        with self._replacing(name) as folder:
            yield folder
        self._save_params()

    @contextmanager
    def _replacing(self, name: str) -> Iterator[Path]:
        with self._locked(), replacing(self._folder / name) as folder:
            yield folder

    def _locked(self) -> Any:
        layout.check_params_file(self._folder)
        return nullcontext() if self._staging else locked(self.out)

    def _save_params(self) -> None:
        with self._locked():
            layout.write_params(self.params, self._folder)

    def _save_core(self, core: Vocabulary, edited: bool) -> None:
        append(self._blueprint, core, unmerged([]))
        with self._replacing("core") as folder:
            self._save_stage("core", folder, Saved(core, self._core_inputs(), edited, self._seconds))
            if not self._blueprint.base:
                write_loadable(folder, self._blueprint, core)

    def _save_additions(self, core: Vocabulary, additions: Vocabulary, edited: bool) -> None:
        with self._replacing("extension") as folder:
            saved = Saved(additions, self._extension_inputs(core), edited, self._seconds)
            self._save_stage("extension", folder, saved)

    def _save_stage(self, stage: str, folder: Path, saved: Saved) -> None:
        keep_edit(self._folder, stage, saved.vocabulary)
        write_saved(folder, saved)
        self._saved[stage], self._seconds = saved, 0.0

    def _save_tokenizer(self) -> None:
        core, additions = self._saved["core"].vocabulary, self._saved["extension"].vocabulary
        facts = run_facts(self._blueprint, self.corpus(), self._saved) | {
            "inputs_sha256": self._tokenizer_inputs()
        }
        target = layout.replacing_tokenizer(self._tokenizer_folder, self._folder)
        with self._locked(), target as folder, working("Writing"):
            write_folder(folder, self._blueprint, core, additions, facts)
        self.save_corpus(self.corpus(), self.counts())

    # What decides each result

    @cached_property
    def _blueprint(self) -> Blueprint:
        return blueprint_for(self.params)

    @property
    def _tokenizer_folder(self) -> Path:
        return self._staging / "tokenizer" if self._staging else self.tokenizer_path

    def _core_growth(self, counts: Counts) -> Growth | None:
        size = self._blueprint.core_size
        return core_growth(self._blueprint, size, counts, self._cache) if size else None

    def _growth(self, core: Vocabulary, counts: Counts) -> Growth:
        if self._last_growth is None or self._last_growth[:2] != (core, counts):  # it reads dev_data
            growth = extension_growth(self._blueprint, core, self.corpus(), counts, self._cache)
            self._last_growth = core, counts, growth
        return self._last_growth[2]

    def _learn_additions(self, core: Vocabulary) -> Vocabulary:
        return self.select(core, self.learn_candidates(core, self.counts()), self.counts())

    def _check_total(self, core_size: int, counts: Counts) -> None:
        """Text that cannot fill the core may not fill the rest. Name both sizes, to save a second failed run."""
        trial = Run(self.params.model_copy(update={"english_core_size": core_size}), self.out)
        growth = trial._growth(trial.learn_core(counts), counts)
        largest = growth.largest(growth.candidates)
        if core_size < largest < growth.size and not self.params.target_compression:
            raise InputError(
                f"This text cannot fill english_core_size or vocab_size. The largest english_core_size that works "
                f"is {core_size:,}, and the largest vocab_size is then {largest:,}. For more, add text or lower "
                "min_frequency."
            )

    def _core_inputs(self) -> str:
        growth = self._core_growth(self.counts())
        text = self._blueprint.algorithm.frame["normalizer"], self._blueprint.algorithm.frame["pre_tokenizer"]
        return fingerprint([growth.inputs if growth else digest(self._blueprint.given), text])

    def _extension_inputs(self, core: Vocabulary) -> str:
        return fingerprint(self._growth(core, self.counts()).inputs)

    def _tokenizer_inputs(self) -> str:
        stages = [[saved.inputs, digest(saved.vocabulary)] for saved in self._saved.values()]
        return fingerprint([stages, self._blueprint.config, self.params.pick("recipe_id", "max_length")])

    def _is_fresh(self, stage: str, inputs: str) -> bool:
        saved = self._saved.get(stage) if self._staging else None
        saved = saved or read_saved(self._folder / stage)  # another notebook may have saved since we last looked
        if saved and saved.inputs == inputs:
            self._saved[stage] = saved
            return True
        return False

    @contextmanager
    def _timed(self) -> Iterator[None]:
        started, before = time.monotonic(), self._seconds
        yield
        self._seconds = before + time.monotonic() - started
