"""A finished run, as a program or a notebook holds it."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

from tokenizers import Tokenizer

from tokengraft._corpus import Corpus
from tokengraft._params import Params
from tokengraft._pipeline.freshness import changes
from tokengraft._pipeline.stages import ANALYSIS
from tokengraft._runs import layout, tables
from tokengraft._runs.folder import RunFolder
from tokengraft._steps import vocabularies
from tokengraft._steps.counting import Counts
from tokengraft._steps.inputs import Inputs
from tokengraft._support.errors import InputError
from tokengraft._tokenizer.vocabulary import Vocabulary, with_facts

if TYPE_CHECKING:
    from pandas import DataFrame


class Run:
    """A finished run: its parameters, its tokenizer, and what each step gave. It never learns or changes.

    Get one from `tokengraft.load`. To look at it, call `tokenizer()`, `vocabulary()`, `metrics()` or
    `word_counts()`. The steps give what the run saved, so the notebooks also work on it.
    """

    def __init__(self, folder: RunFolder) -> None:
        self._folder, self.out = folder, folder.out

    def __repr__(self) -> str:
        return f"<run of {self.params.recipe_id} in {self.out}>"

    def __fspath__(self) -> str:
        """A run can stand wherever its folder can, as in `baselines=[run]`."""
        return str(self._folder.trained)

    @property
    def params(self) -> Params:
        """The run's parameters, each as an attribute."""
        return self._current().params

    @property
    def tokenizer_path(self) -> Path:
        """The tokenizer folder, which `AutoTokenizer.from_pretrained` opens."""
        return self._current().tokenizer_folder

    def tokenizer(self) -> Tokenizer:
        """The run's `tokenizer.json` as a new `tokenizers.Tokenizer`. It cuts text only if `max_length` is set."""
        tokenizer = Tokenizer.from_file(str(self._finished().tokenizer().path))
        tokenizer.no_padding()
        if not self.params.max_length:  # a base may have saved a limit of its own
            tokenizer.no_truncation()
        return tokenizer

    def vocabulary(self) -> DataFrame:
        """A row for each token. `run.vocabulary().query("language == 'hi'")` gives the tokens that Hindi got.

        id, token   as in `tokenizer.json`
        text        the token for people: `▁` is a space, and `<0xE0>` one byte of a character
        stage       `core` or `extension`
        script      that of its first letter
        language    the one whose token it is; missing if languages share it, or if it is never used
        uses        how often the training text uses it, and `uses_hi` and so on for each language
        """
        return tables.vocabulary(self._finished())

    def metrics(self) -> DataFrame:
        """The rows of `analysis/metrics.csv`. If this tokenizer has none yet, they are measured and not saved."""
        run = self._finished()
        is_saved = not changes(run, ANALYSIS) and run.params == layout.saved_params(run.trained)
        return tables.metrics(run, is_saved)

    def word_counts(self, top: int | None = None) -> DataFrame:
        """Each source's words, or its `top` ones, the most frequent first: source, language, word and count."""
        return tables.word_counts(self.counts(), top)

    def corpus(self) -> Corpus:
        """The run's sources, read into the cache first if they are not there."""
        return self._current().inputs.corpus

    def counts(self) -> Counts:
        """The word counts in the form that the steps take. `word_counts()` gives them as a table."""
        return self._current().inputs.counts

    def core(self) -> Vocabulary:
        """The saved core, whose ids never move."""
        return self._folder.core()

    def additions(self) -> Vocabulary:
        """The saved tokens that follow the core."""
        return self._folder.additions()

    def manifest(self) -> dict[str, Any]:
        """The tokenizer's `manifest.json`: its size, sources and hashes."""
        return self._folder.manifest()

    def store(self) -> Corpus:
        """Read the sources into the cache."""
        return self.corpus()

    def count_words(self, corpus: Corpus) -> Counts:
        """Count each source's words under the recipe's text profile."""
        return self._current().inputs.count(corpus)

    def learn_core(self, counts: Counts) -> Vocabulary:
        """The core: trained on the core language, or else the pretrained tokenizer or the base alphabet."""
        return self.core()

    def learn_candidates(self, core: Vocabulary, counts: Counts) -> Vocabulary:
        """Tokens that the core lacks, in the order in which the merge loop found them."""
        learner = vocabularies.learner_on(self._folder.inputs, core, counts)
        return learner.candidates if learner.is_learned() else with_facts(self.additions(), only_the_kept=True)

    def select(self, core: Vocabulary, candidates: Vocabulary, counts: Counts) -> Vocabulary:
        """The candidates that get an id."""
        return self.additions()

    def save_corpus(self, corpus: Corpus, counts: Counts) -> None:
        """Record the sources and their counts in the run folder."""

    def save_core(self, core: Vocabulary) -> None:
        """Save the core. Tokens that were dropped from it join the run's `drop_tokens`."""
        self._require_saved(core, self.core())

    def save_additions(self, additions: Vocabulary) -> None:
        """Save the additions. Tokens dropped from them, or from their candidates, join the run's `drop_tokens`."""
        self._require_saved(additions, self.additions())

    def save_tokenizer(self, core: Vocabulary, additions: Vocabulary) -> None:
        """Append the additions to the core, and write the tokenizer folder."""
        self.save_core(core)
        self.save_additions(additions)

    def _require_saved(self, given: Vocabulary, saved: Vocabulary) -> None:
        if given != saved:
            raise InputError(f"The run in {self.out} is open only for reading. To edit it, use notebook.open_run.")

    def _current(self) -> RunFolder:
        return self._folder

    def _finished(self) -> RunFolder:
        return self._folder


def read_only(run: Run) -> Run:
    """The same run as it stands. Asking it for a result never builds one."""
    return Run(run._folder)  # noqa: SLF001


def inputs_of(run: Run) -> Inputs:
    """For a view of the parameters or the text."""
    return run._current().inputs  # noqa: SLF001


def finished(run: Run) -> RunFolder:
    """For a view or a product of the tokenizer."""
    return run._finished()  # noqa: SLF001
