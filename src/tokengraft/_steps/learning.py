"""The learn and select steps, cached. They grow the core from its given tokens, and the rest from the core."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

from tokengraft._algorithms.algorithm import Algorithm, DevText
from tokengraft._algorithms.blueprint import Blueprint
from tokengraft._algorithms.fitting import fitted
from tokengraft._algorithms.required import required_words
from tokengraft._analysis.fidelity import protected_languages
from tokengraft._corpus import Corpus
from tokengraft._corpus.discovery import HOW_TO_NAME
from tokengraft._learn.parity import at_parity, levels_to, next_multipliers, spread
from tokengraft._learn.pool import Pool, pool_words
from tokengraft._params import Params
from tokengraft._steps.counting import Counts, SourceCounts, by_language
from tokengraft._steps.parallel_text import parallel_text
from tokengraft._steps.weighting import dev_text, factors_of
from tokengraft._support.cache import Cache
from tokengraft._support.errors import InputError
from tokengraft._support.files import fingerprint, read_json, sha256_file, write_columns
from tokengraft._support.wording import named
from tokengraft._text.languages import UNDETERMINED, is_core, same_language
from tokengraft._text.profiles import mark_aware
from tokengraft._tokenizer.encoded import ids_of
from tokengraft._tokenizer.vocabulary import (
    PART,
    Vocabulary,
    from_json,
    joined,
    lacking,
    subset,
    to_json,
    unmerged,
    with_facts,
)

_FILE = "vocabulary.json"
_LEARN_PARAMETERS = ("min_frequency", "limit_alphabet", "base_alphabet", "equal_languages", "damp_counts")
_ON_A_BASE = ("keep_core_segmentation", "keep_served_languages", "core_alphabet", "keep_languages")
_SELECT_PARAMETERS = ("candidate_factor", "fairness", "target_compression", "min_token_uses")


@dataclass(frozen=True)
class Round:
    """One learning on the way to a fair BPE."""

    fairness: float
    multipliers: dict[str, float]  # what multiplied each language's weight
    costs: dict[str, float]  # tokens per line of the parallel text
    candidates: Vocabulary

    def shares(self) -> dict[str, dict[str, float]]:
        return {
            code: {"weight": self.multipliers[code], "tokens_per_line": cost} for code, cost in self.costs.items()
        }


@dataclass(frozen=True)
class Learner:
    """Growing `start` to `size` tokens from the words of some sources."""

    blueprint: Blueprint
    start: Vocabulary
    size: int
    size_parameter: str
    cache: Cache
    banned: frozenset[str] = frozenset()
    required: tuple[str, ...] = ()
    sources: list[SourceCounts] = field(default_factory=list)
    factors: dict[str, float] = field(default_factory=dict)  # each language's weight
    dev: DevText = field(default_factory=dict)
    parallel: DevText = field(default_factory=dict)  # on which `fairness` compares the languages
    is_stand_in: bool = False  # whether that was cut from the training text
    pool: Pool | None = None  # of the sources, where several rounds share it

    @property
    def _algorithm(self) -> Algorithm:
        algorithm = self.blueprint.algorithm
        return replace(algorithm, banned=self.banned, required=self.required, parallel=self.parallel)

    @property
    def _params(self) -> Params:
        return self.blueprint.algorithm.params

    @property
    def _room(self) -> int:
        return self.size - len(self.start)

    @cached_property
    def _learn_inputs(self) -> dict[str, Any]:
        algorithm, base = self.blueprint.algorithm, self.blueprint.base
        own = set(algorithm.parameters) - {*_SELECT_PARAMETERS, "dev_data"}
        return self._params.pick(*_LEARN_PARAMETERS, *_ON_A_BASE, *own) | {
            "version": algorithm.version,
            "algorithm": algorithm.name,
            "base": base and sha256_file(base.path),
            "start": self.start.digest,
            "counts": [[source.language, source.key] for source in self.sources],
            "factors": self.factors,
            "wanted": algorithm.candidates_wanted(self.start, max(self._room, 0)) + len(self.banned),
            "banned": fingerprint(sorted(self.banned)),
            "letters": algorithm.letters and fingerprint(sorted(algorithm.letters)),
        }

    @cached_property
    def _select_inputs(self) -> dict[str, Any]:
        selecting = {"size": self.size, "dev": fingerprint(self.dev), **self._params.pick(*_SELECT_PARAMETERS)}
        lists = {"required": fingerprint(self.required), "parallel": fingerprint(self.parallel)}
        return self._learn_inputs | selecting | lists

    def _learned_inputs(self) -> dict[str, Any]:
        """A longer result in the cache begins with this one, so a smaller size needs no learning."""
        wanted = self._learn_inputs["wanted"]
        longer = (
            other
            for other in self.cache.stored_inputs("learn")
            if other | {"wanted": wanted} == self._learn_inputs and other["wanted"] >= wanted
        )
        return min(longer, key=lambda other: other["wanted"], default=self._learn_inputs)

    def is_learned(self) -> bool:
        return not self.sources or self.cache.find("learn", self._learned_inputs()) is not None

    @cached_property
    def candidates(self) -> Vocabulary:
        if not self.sources:
            return self._algorithm.requiring(self.start)
        rounds = self.rounds(self._params.fairness) if self._params.fairness else []
        if not rounds:
            return self.learned
        return with_facts(rounds[-1].candidates, shares=rounds[-1].shares())

    def rounds(self, fairness: float) -> list[Round]:
        """Learning with plain weights, and again at each step to this fairness. Empty without parallel text."""
        lines = self.parallel
        if not (self._algorithm.reweighs and lines):
            return []
        pool, multipliers, rounds = self._pool(), dict.fromkeys(lines, 1.0), list[Round]()
        masses = {x: pool.factors[x] * share.characters for x, share in pool.shares.items()}
        for level in (0, *levels_to(fairness)):
            if rounds and rounds[-1].fairness == 1 and at_parity(rounds[0].costs, rounds[-1].costs):
                break
            repeats = sum(each.fairness == level for each in rounds)  # shorter steps end any swinging to and fro
            if level:
                multipliers = next_multipliers(multipliers, rounds[-1].costs, masses, level, 1 / (1 + repeats))
            factors = {
                x: factor * multipliers[x] if level and x in multipliers else factor
                for x, factor in self.factors.items()
            }
            weights = {x: pool.factors[x] * multipliers.get(x, 1) for x in pool.factors}
            learned = replace(self, factors=factors, pool=replace(pool, factors=weights)).learned
            tokenizer = self._algorithm.tokenizer(joined(self.start, subset(learned, slice(max(self._room, 0)))))
            costs = {
                x: max(sum(map(len, ids_of(tokenizer, list(text)))), 1) / len(text) for x, text in lines.items()
            }
            rounds.append(Round(level, multipliers, costs, learned))
        best = min((each for each in rounds if each.fairness == fairness), key=lambda each: spread(each.costs))
        return [*(each for each in rounds if each.fairness != fairness), best]

    @cached_property
    def learned(self) -> Vocabulary:
        """The candidates under these `factors`."""
        algorithm, wanted, inputs = self._algorithm, self._learn_inputs["wanted"], self._learned_inputs()
        learned = self._cached("learn", inputs, lambda: algorithm.learn(self.start, self._pool, inputs["wanted"]))
        return lacking(algorithm.candidates(self.start, learned, wanted), self.banned)

    def select(self, candidates: Vocabulary) -> Vocabulary:
        if not self.sources:
            return candidates
        self._check_size(candidates)
        select, inputs = self._algorithm.select, self._select_inputs | {"candidates": candidates.digest}
        chosen = self._cached(
            "select", inputs, lambda: select(self.start, candidates, self._room, self._pool, self.dev)
        )
        return with_facts(chosen, stand_in=True) if self.is_stand_in else chosen

    def _pool(self) -> Pool:
        if self.pool:
            return self.pool
        equal, damp = self._params.equal_languages, self._params.damp_counts
        expected = sum(source.distinct for source in self.sources)
        return pool_words(by_language(self.sources), self.factors, equal, damp, expected)

    def _cached(self, step: str, inputs: dict[str, Any], compute: Callable[[], Vocabulary]) -> Vocabulary:
        computed: list[Vocabulary] = []

        def build(folder: Path) -> dict[str, Any]:
            computed.append(compute())
            write_columns(folder / _FILE, to_json(computed[0]))
            return {}

        entry = self.cache.get(step, inputs, build)
        return computed[0] if computed else from_json(read_json(entry.folder / _FILE))

    def largest(self, candidates: Vocabulary) -> int:
        """The size that these candidates can fill."""
        return len(self.start) + len(candidates) - candidates.counts.count(PART)

    def _check_size(self, candidates: Vocabulary) -> None:
        name, base = self.size_parameter, self.blueprint.base
        given = len(self.blueprint.given) if base else 0  # `new_tokens` does not count the base's
        asked, largest = self.size - given, self.largest(candidates) - given
        smallest = len(self.start) + candidates.counts.count(0) - given
        if asked < smallest:
            raise InputError(
                f"{name} is {asked:,}, which would drop letters{' or required tokens' * bool(self.required)}. "
                f"The smallest {name} that holds the alphabet is {smallest:,}."
            )
        if asked > largest and not (self._params.target_compression and name != "english_core_size"):
            same_script = ", set keep_core_segmentation=false" if self.blueprint.algorithm.permits else ""
            letters = ", raise limit_alphabet" if base and self._params.limit_alphabet else ""
            regex = self.blueprint.algorithm.profile.regex or ""
            marks = ", set mark_aware=true" if base and mark_aware(regex) != regex else ""
            raise InputError(
                f"{name} is {asked:,}, but this text cannot fill it. The largest {name} that works is "
                f"{largest:,}. For more, add text{marks}{same_script}{letters} or lower min_frequency."
            )


def sized_for_list(blueprint: Blueprint) -> Blueprint:
    """A base that learns nothing from text grows by just what its special and required tokens need."""
    start, algorithm = joined(blueprint.given, unmerged(blueprint.late_specials)), blueprint.algorithm
    required, _ = required_words(algorithm.params.required_tokens, algorithm.profile)
    return replace(blueprint, size=len(start) + len(replace(algorithm, required=required).requiring(start)))


def core_learner(blueprint: Blueprint, counts: Counts, cache: Cache) -> Learner | None:
    params, size = blueprint.algorithm.params, blueprint.core_size
    if not size:
        return None
    sources = [source for source in counts.sources if is_core(source.language, params)]
    unnamed = [source.name for source in counts.sources if source.language == UNDETERMINED]
    if not sources and unnamed:
        raise InputError(
            f"There is no text in the core language, {params.core_language}, and the language of {named(unnamed)} "
            f"is not known. {HOW_TO_NAME} To train on it all with no core, set english_core_size=null."
        )
    if not sources:
        raise InputError(
            f"There is no text in the core language, {params.core_language}. Add some, name another "
            "core_language, or set english_core_size=null to train without a core."
        )
    return Learner(blueprint, blueprint.given, size, "english_core_size", cache, sources=sources)


def extension_learner(
    blueprint: Blueprint, core: Vocabulary, corpus: Corpus, counts: Counts, cache: Cache, banned: frozenset[str]
) -> Learner:
    params = blueprint.algorithm.params
    start = joined(core, unmerged(blueprint.late_specials))
    required, _ = required_words(params.required_tokens, blueprint.algorithm.profile)
    learner = Learner(blueprint, start, blueprint.size, blueprint.size_parameter, cache, banned, required)
    if not params.learns_additions:
        return learner
    sources = [source for source in counts.sources if not _is_served(source.language, blueprint)]
    if not sources:
        way_out = "core_language=null" if blueprint.base else "english_core_size=null"
        raise InputError(
            f"All the text is in the core language, {params.core_language}, so there is nothing to graft. "
            f"Add another language, or set {way_out}."
        )
    languages = sorted({source.language for source in sources})
    factors, dev = factors_of(params, corpus, languages), dev_text(params, corpus, languages)
    if blueprint.base:
        listing = replace(blueprint.algorithm, banned=banned, required=required)
        taken = joined(start, listing.requiring(start))
        protected = protected_languages(blueprint.base, params)
        algorithm = fitted(blueprint, taken, partial(by_language, sources), protected)
        blueprint = replace(blueprint, algorithm=algorithm)
    learner = replace(learner, blueprint=blueprint, sources=sources, factors=factors, dev=dev)
    if not params.fairness or "fairness" in blueprint.algorithm.idle():
        return learner
    parallel, is_stand_in = parallel_text(dev, corpus, languages)
    return replace(learner, parallel=parallel, is_stand_in=is_stand_in)


def _is_served(language: str, blueprint: Blueprint) -> bool:
    """Whether the additions skip this language. A trained core's is skipped unless selection has to weigh it."""
    params = blueprint.algorithm.params
    if blueprint.base:
        return is_core(language, params) or any(same_language(language, kept) for kept in params.keep_languages)
    return bool(blueprint.core_size) and params.candidate_factor == 1 and is_core(language, params)
