"""A run that is being made: its steps learn, and what a notebook saves goes through the runner."""

import os
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any

from tokengraft._algorithms.folder import append
from tokengraft._corpus import Corpus
from tokengraft._notebook.run import Run
from tokengraft._params import load_params
from tokengraft._pipeline.freshness import changes
from tokengraft._pipeline.runner import commit, update
from tokengraft._pipeline.stage import Stage
from tokengraft._pipeline.stages import CORE, CORPUS, EXTENSION, TOKENIZER
from tokengraft._runs import layout
from tokengraft._runs.folder import RunFolder
from tokengraft._steps import vocabularies
from tokengraft._steps.counting import Counts
from tokengraft._steps.inputs import Inputs
from tokengraft._steps.survey import announce
from tokengraft._support.limits import MAX_LISTED_TOKENS
from tokengraft._support.output import recover
from tokengraft._support.progress import say
from tokengraft._support.wording import named
from tokengraft._tokenizer.vocabulary import Vocabulary


class Draft(Run):
    """A run folder: its parameters, its tokenizer, and the steps that make it.

    Get one from `tokengraft.train`, `tokengraft.run` or `tokengraft.notebook.open_run`. To look at it, call
    `tokenizer()`, `vocabulary()`, `metrics()` or `word_counts()`. A result that is missing or stale is built
    first. Steps are cached, so calling one again costs little. Nothing reaches the run folder until it is saved.
    """

    def __init__(self, folder: RunFolder, given: dict[str, Any] | None = None) -> None:
        super().__init__(folder)
        self._given = given or {}  # the notebook's own parameters, until they are saved
        self._saved = layout.saved_params(folder.trained)  # as we last saw them

    def core(self) -> Vocabulary:
        return self._updated(CORE).core()

    def additions(self) -> Vocabulary:
        return self._updated(EXTENSION).additions()

    def manifest(self) -> dict[str, Any]:
        return self._updated(TOKENIZER).manifest()

    def store(self) -> Corpus:
        self._folder = replace(self._current(), inputs=Inputs(self.params))  # the files may have changed
        return self.corpus()

    def learn_core(self, counts: Counts) -> Vocabulary:
        return vocabularies.learn_core(self._current().inputs, counts)

    def learn_candidates(self, core: Vocabulary, counts: Counts) -> Vocabulary:
        return vocabularies.learn_candidates(self._current().inputs, core, counts)

    def select(self, core: Vocabulary, candidates: Vocabulary, counts: Counts) -> Vocabulary:
        return vocabularies.select(self._current().inputs, core, candidates, counts)

    def save_corpus(self, corpus: Corpus, counts: Counts) -> None:
        run = self._current()
        run.inputs.corpus, run.inputs.counts = corpus, counts
        if layout.STAGING_VARIABLE in os.environ:  # the terminal of `tokengraft run` does not show the chapter
            announce(run.inputs)
        commit(run, CORPUS)

    def save_core(self, core: Vocabulary) -> None:
        inputs = self._updated(CORPUS).inputs
        append(vocabularies.blueprint_on(inputs, vocabularies.fixed_tokens(inputs, inputs.counts)), core)
        self._save(CORE, core, (), lambda edited: vocabularies.learn_core(edited, edited.counts))

    def save_additions(self, additions: Vocabulary) -> None:
        run = self._updated(CORE)
        core = run.core()
        append(run.blueprint(), core, additions)
        vacated = additions.dropped.difference(additions.facts.get("banned", ()), run.params.drop_tokens)
        self._save(EXTENSION, additions, vacated, lambda edited: vocabularies.learn_additions(edited, core))

    def save_tokenizer(self, core: Vocabulary, additions: Vocabulary) -> None:
        saved_core = self.core()
        append(self._folder.blueprint(), core, additions)
        if core != saved_core:
            self.save_core(core)
        if additions != self.additions():
            self.save_additions(additions)
        commit(self._updated(EXTENSION), TOKENIZER)

    def _save(
        self, stage: Stage, vocabulary: Vocabulary, vacated: Iterable[str], learn: Callable[[Inputs], Vocabulary]
    ) -> None:
        """An edit becomes parameters, so that it survives. If those give another result, as for a vocabulary
        from another run, it is saved as it is."""
        run = self._folder
        drop_tokens = list(dict.fromkeys([*run.params.drop_tokens, *sorted(vocabulary.dropped)]))
        vacated_tokens = list(dict.fromkeys([*run.params.vacated_tokens, *sorted(vacated)]))
        edited = run.inputs.dropping(drop_tokens, vacated_tokens)
        if len(drop_tokens) > MAX_LISTED_TOKENS or learn(edited) != vocabulary:
            commit(run, stage, vocabulary)
            return
        self._folder, core = replace(run, inputs=edited), run.saved(CORE.name)
        if stage is EXTENSION and core and changes(self._folder, CORE):  # as `drop_tokens` has grown
            commit(self._folder, CORE, None if core.repeatable else core.vocabulary)
        commit(self._folder, stage)

    def _updated(self, stage: Stage) -> RunFolder:
        update(self._current(), stage)
        return self._folder

    def _finished(self) -> RunFolder:
        """Looking reads no text, so the tokenizer is made again only if the parameters have moved past it."""
        run = self._current()
        if self._saved is None or run.params.differences(self._saved) or changes(run, TOKENIZER):
            update(run, TOKENIZER)
        return run

    def _current(self) -> RunFolder:
        """Follow what another notebook has saved, so that old parameters never roll the run back."""
        recover(self.out)
        run, before = self._folder, self._saved
        now = self._saved = layout.saved_params(run.trained)
        if now == run.params:
            self._given = {}
        elif now and now != before and (before or now.recipe_id == run.params.recipe_id):
            if before:  # what the other notebook changed overrules this one's own parameters
                self._given = {x: own for x, own in self._given.items() if getattr(now, x) == getattr(before, x)}
            params = load_params(None, now.model_dump(), self._given)
            if changed := params.differences(run.params):
                say(f"The run in {self.out} has changed since it was opened, and has another {named(changed)}.")
            self._folder = replace(run, inputs=Inputs(params))
        return self._folder
