"""What WordPiece and Unigram share: a token works on its own, so any candidate can be kept or left out."""

from abc import abstractmethod
from collections.abc import Callable, Iterable

from tokengraft._algorithms.algorithm import Algorithm, DevText
from tokengraft._learn.fairness import Fairness
from tokengraft._learn.longest_match import Matcher
from tokengraft._learn.merge_loop import SpelledWords, learn_merges
from tokengraft._learn.parts import parts_of
from tokengraft._learn.pool import Pool, pool_words
from tokengraft._learn.selection import select_tokens
from tokengraft._learn.spelling import merged_tokens
from tokengraft._support.errors import InputError
from tokengraft._support.limits import MAX_VOCAB_SIZE
from tokengraft._support.process import release_memory
from tokengraft._support.progress import bar
from tokengraft._text.splitting import count_lines
from tokengraft._tokenizer.vocabulary import PART, Vocabulary, subset, unmerged

_LONGEST_SPLIT = 32  # a token has twice as many parts as characters, and longer ones are not words


class PieceModel(Algorithm):
    parameters = ("base_alphabet", "limit_alphabet", "candidate_factor", "fairness", "dev_data")

    @property
    def _prefix(self) -> str:
        """What marks a token that continues a word. Unigram has no such mark."""
        return self.frame["model"].get("continuing_subword_prefix", "")

    @property
    def _factor(self) -> float:
        """How many candidates to learn for each id."""
        return self.params.candidate_factor

    @abstractmethod
    def _spelled(self, pool: Pool) -> tuple[list[str], SpelledWords]:
        """The first tokens, and the words in those."""

    def check(self) -> None:
        if self.params.target_compression or self.params.min_token_uses:
            raise InputError(f"target_compression and min_token_uses tune BPE. Unset them for {self.label}.")
        if self.params.fairness and self.params.dev_data and self._factor == 1:
            raise InputError("fairness chooses among spare candidates. Set candidate_factor, say to 4.")

    def idle(self) -> set[str]:
        return set() if self._factor > 1 else {"fairness", "dev_data"}

    def learn(self, core: Vocabulary, pool: Callable[[], Pool], wanted: int) -> Vocabulary:
        """Learning starts from the letters and not from the core."""
        tokens, spelled = self._spelled(pool())
        release_memory()  # the pool's, which the merge loop can use
        # There is no telling how many merges it takes to get enough permitted tokens.
        alphabet, limit = len(tokens), MAX_VOCAB_SIZE if self.permits else max(0, wanted - len(tokens))
        with bar("Learning merges", None if self.permits else limit, "merge") as progress:
            merges = learn_merges(spelled, alphabet, limit, self.params.min_frequency, advance=progress.update)
        tokens = merged_tokens(tokens, merges, self._prefix)
        counts = (0,) * alphabet + tuple(merges[:, 3].tolist())
        learned = Vocabulary(tuple(tokens), counts, (0,) * len(tokens), {"alphabet": alphabet})
        if self.permits:
            kept = [index for index, token in enumerate(tokens) if self.permits(token)]
            return subset(learned, kept[: max(wanted, alphabet)])
        return learned

    def candidates(self, core: Vocabulary, learned: Vocabulary, wanted: int) -> Vocabulary:
        learned, prefix = subset(learned, slice(max(wanted, learned.facts["alphabet"]))), self._prefix
        found = dict(zip(learned.tokens, learned.counts, strict=True))
        split = [x for x, count in found.items() if count and len(x) <= _LONGEST_SPLIT] if self._factor > 1 else []
        if required := dict.fromkeys(self.requiring(core).tokens, 0):
            found = required | found | required  # like letters, they come first and are always kept
        parts = tuple(filter(self.permits, parts_of(split, prefix, [*found, *core.tokens]))) if split else ()
        for token in core.tokens:
            found.pop(token, None)
        counts = (*found.values(), *(PART,) * len(parts))
        return Vocabulary((*found, *parts), counts, (0,) * len(counts))

    def requiring(self, vocabulary: Vocabulary) -> Vocabulary:
        known = set(vocabulary.tokens) if self.required else ()
        return unmerged(token for token in dict.fromkeys(self._required_tokens()) if token not in known)

    def _required_tokens(self) -> Iterable[str]:
        return self.required

    def _choose(
        self, core: Vocabulary, candidates: Vocabulary, size: int, training: Pool, dev: DevText, matcher: Matcher
    ) -> Vocabulary:
        params, fairness = self.params, None
        if self.parallel:
            lines = len(next(iter(self.parallel.values())))
            fairness = Fairness(
                params.fairness, self._pooled(self.parallel), lines, training.language_weights, matcher
            )
        dev_pool = self._pooled(dev, params.damp_counts) if dev else None
        return select_tokens(core, candidates, size, matcher, training, dev_pool, fairness)

    def _pooled(self, texts: DevText, damp: bool = False) -> Pool:
        counted = ((code, count_lines(lines, self.profile)) for code, lines in texts.items())
        return pool_words(counted, {}, damp=damp)
