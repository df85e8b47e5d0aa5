"""BPE over characters and over bytes. New merges continue the core's, so the encoder can reach them all."""

import json
import math
from abc import abstractmethod
from collections import Counter
from collections.abc import Callable, Container, Mapping
from functools import cached_property
from itertools import pairwise
from typing import ClassVar

import numpy as np

from tokengraft._algorithms.algorithm import Algorithm, DevText, Spec, template
from tokengraft._algorithms.bpe_record import bpe_record
from tokengraft._learn.alphabet import parse_characters
from tokengraft._learn.merge_loop import GAP, SpelledWords, learn_merges
from tokengraft._learn.pool import Pool
from tokengraft._learn.spelling import spell, spell_with
from tokengraft._learn.tuning import keep_used, tokens_by_size
from tokengraft._support.errors import InputError
from tokengraft._support.process import release_memory
from tokengraft._support.progress import bar
from tokengraft._text.byte_level import (
    BYTE_CHARACTERS,
    FALLBACK_BYTES,
    decodes_as_byte,
    is_whole,
    readable_bytes,
    spell_bytes,
    token_bytes,
)
from tokengraft._text.profiles import WORD_START, TextProfile
from tokengraft._tokenizer.vocabulary import NOTHING, Vocabulary, joined, subset, unmerged, with_facts

_REFILL_FACTOR = 4  # how many times the needed merges to learn, when rarely used ones are to be replaced
_CURVE_POINTS = 200


def _model(**settings: object) -> Spec:
    unused = dict.fromkeys(("dropout", "unk_token", "continuing_subword_prefix", "end_of_word_suffix"))
    return {"type": "BPE", **unused, "fuse_unk": False, "byte_fallback": False, "ignore_merges": False, **settings}


def _merged(pieces: list[str], ranks: Mapping[tuple[str, str], int], fewest: int = 1) -> list[str]:
    """
    >>> _merged(list("abab"), {("a", "b"): 0, ("ab", "ab"): 1}, fewest=2)
    ['ab', 'ab']
    """
    while len(pieces) > fewest:
        rank, at = min((ranks.get(pair, math.inf), at) for at, pair in enumerate(pairwise(pieces)))
        if rank == math.inf:
            break
        pieces[at : at + 2] = [pieces[at] + pieces[at + 1]]
    return pieces


class _Bpe(Algorithm):
    label, reweighs, builds_on_pieces = "BPE", True, True
    parameters: ClassVar[tuple[str, ...]] = (
        "base_alphabet",
        "limit_alphabet",
        "candidate_factor",
        "target_compression",
        "min_token_uses",
        "dev_data",
        "fairness",
    )
    _by_byte: ClassVar[bool]

    def idle(self) -> set[str]:
        """The `extend` recipe sets `candidate_factor` for any base, so on a base it is not reported as idle."""
        return set() if self.params.english_core_size or self.pretrained else {"candidate_factor"}

    @abstractmethod
    def _symbols(self, pool: Pool, weights: np.ndarray) -> dict[int, str]:
        """The token of each code point, or byte, that training may use."""

    def _may_join(self, left: str, right: str) -> bool:
        return True

    def learn(self, core: Vocabulary, pool: Callable[[], Pool], wanted: int) -> Vocabulary:
        """Asking about each merge before it is made is slow. Where a refusal is unlikely, we ask afterwards."""
        may_refuse = self.pretrained or self.banned
        learned = None if may_refuse else self._learn(core, pool(), wanted, ask_first=False)
        if learned is None:
            learned = self._learn(core, pool(), wanted, ask_first=True)
        assert learned is not None
        return learned

    def _learn(self, core: Vocabulary, pool: Pool, wanted: int, ask_first: bool) -> Vocabulary | None:
        """None if a merge was made that should have been refused."""
        alphabet, tokens, spelled = self._start(core, pool)
        del pool
        release_memory()  # the pool's, which the merge loop can use
        known, first_id = {*core.tokens, *alphabet.tokens, *self.banned}, len(tokens)
        permits = self.permits or (lambda token: True)

        def accept(left: int, right: int) -> bool:
            token = tokens[left] + tokens[right]
            if token in known or not permits(token) or not self._may_join(tokens[left], tokens[right]):
                return False
            known.add(token)
            tokens.append(token)
            return True

        limit, ask = max(0, wanted - len(alphabet)), accept if ask_first else None
        with bar("Learning merges", limit, "merge") as progress:
            merges = learn_merges(spelled, first_id, limit, self.params.min_frequency, ask, progress.update)
        if not (ask_first or all(map(accept, merges[:, 0].tolist(), merges[:, 1].tolist()))):
            return None
        joints = tuple(len(tokens[left]) for left in merges[:, 0].tolist())
        return joined(alphabet, Vocabulary(tuple(tokens[first_id:]), tuple(merges[:, 3].tolist()), joints))

    def _start(self, core: Vocabulary, pool: Pool) -> tuple[Vocabulary, list[str], SpelledWords]:
        """The letters that the core lacks, the tokens that the merge loop starts with, and the words in those."""
        weights = pool.weights()
        symbols, known = self._symbols(pool, weights), {*core.tokens, *self.banned}
        alphabet = unmerged(sorted(filter(self.permits, set(symbols.values()) - known)))
        start = joined(core, alphabet)
        if core.merges or self.pretrained:
            tokens, spelled = list(start.tokens), self._continue(start, pool, weights)
        else:  # Ids break ties, so they follow the stock trainer's: the whole alphabet by code point.
            tokens = sorted(set(start.tokens).intersection(symbols.values()))
            ids = {token: index for index, token in enumerate(tokens)}
            table = {point: ids[token] for point, token in symbols.items() if token in ids}
            spelled = spell(pool.words, weights, table, table, self._by_byte)
        characters = int(pool.words.counts @ pool.words.lengths())
        return with_facts(alphabet, characters=characters, symbols=spelled.symbols), tokens, spelled

    def candidates(self, core: Vocabulary, learned: Vocabulary, wanted: int) -> Vocabulary:
        return subset(learned, slice(max(wanted, learned.joints.count(0))))

    def _continue(self, start: Vocabulary, pool: Pool, weights: np.ndarray) -> SpelledWords:
        """Each word as the tokens that the existing merges leave. Fallback bytes and unknowns join nothing."""
        model, unknown = self.tokenizer(start).model, self.frame["model"]["unk_token"]
        ids = [GAP if t in FALLBACK_BYTES or t == unknown else i for i, t in enumerate(start.tokens)]
        return spell_with(
            pool.words, weights, lambda word: [ids[t.id] for t in model.tokenize(self.spelled(word))]
        )

    def candidates_wanted(self, core: Vocabulary, size: int) -> int:
        """A few spare ones take the place of any that are dropped in a notebook."""
        return size * _REFILL_FACTOR if self.params.min_token_uses else size + size // 16 + 16

    def select(
        self, core: Vocabulary, candidates: Vocabulary, size: int, pool: Callable[[], Pool], dev: DevText
    ) -> Vocabulary:
        """Required words get their merges last, so that they leave the merges of other words as they were."""
        lines, spare = [line for lines in dev.values() for line in lines if line], 0
        smallest, tuned = candidates.joints.count(0), self.params.min_token_uses or self.params.target_compression
        while True:  # unless dev text shapes the choice, it is measured only once the size is known
            chosen = self._first(core, candidates, max(size - spare, smallest), lines if tuned else [])
            more = self.requiring(joined(core, chosen))
            if len(chosen) + len(more) <= size:
                break
            if size - spare <= smallest:
                name = "new_tokens" if self.pretrained else "vocab_size"
                raise InputError(
                    f"required_tokens need more ids. Raise {name} by {smallest + len(more) - size:,}."
                )
            spare = len(more)
        if not tuned:
            chosen = self._first(core, candidates, len(chosen), lines)
        if not self.required:
            return chosen
        facts = chosen.facts | {"required": len(more)}
        chosen = joined(chosen, more)
        if not self.params.target_compression:  # the last round may have left a few ids free
            known, filling = {*core.tokens, *chosen.tokens}, list[int]()
            for index, (token, joint) in enumerate(zip(candidates.tokens, candidates.joints, strict=True)):
                if (
                    token not in known
                    and {token[:joint], token[joint:]} <= known
                    and len(chosen) + len(filling) < size
                ):
                    known.add(token)
                    filling.append(index)
            chosen = joined(chosen, subset(candidates, filling))
        return with_facts(chosen, **facts)

    def requiring(self, vocabulary: Vocabulary) -> Vocabulary:
        if not self.required:
            return NOTHING
        words = list(map(self.spelled, self.required))
        letters = unmerged(sorted(set("".join(words)).difference(vocabulary.tokens)))
        model, known = self.tokenizer(joined(vocabulary, letters)).model, {*vocabulary.tokens, *self.banned}
        merges: dict[tuple[str, str], int] = {}
        for word in words:
            pieces = _merged([piece.value for piece in model.tokenize(word)], merges)
            while pair := next((x for x in pairwise(pieces) if "".join(x) not in known), None):
                known.add("".join(pair))
                merges[pair] = len(merges)
                pieces = _merged(pieces, merges)
        made = tuple(map("".join, merges))
        return joined(letters, Vocabulary(made, (0,) * len(made), tuple(len(left) for left, _ in merges)))

    def pieces(self, token: str, kept: Container[str]) -> list[str]:
        """A token may have several merges. Only the last step in merging its own text can ever make it."""
        merged = len(token) > 1 and token not in FALLBACK_BYTES and token not in self._added
        return _merged(list(token), self._ranks, fewest=2) if merged else []

    @cached_property
    def _added(self) -> set[str]:
        return {token["content"] for token in self.frame["added_tokens"]}

    @cached_property
    def _ranks(self) -> dict[tuple[str, str], int]:
        return {(left, right): rank for rank, (left, right) in enumerate(self.frame["model"]["merges"])}

    def _first(self, core: Vocabulary, candidates: Vocabulary, size: int, lines: list[str]) -> Vocabulary:
        size = min(size, len(candidates))
        chosen = first = subset(candidates, slice(size))
        if self.params.min_token_uses:
            chosen = keep_used(
                candidates, self._emitted(core, candidates, lines), self.params.min_token_uses, size
            )
            chosen = with_facts(chosen, replaced=len(set(first.tokens).difference(chosen.tokens)))
        if not lines:
            return chosen
        ratios = sum(map(len, lines)) / tokens_by_size(chosen, self._emitted(core, chosen, lines))
        smallest = chosen.joints.count(0)
        if target := self.params.target_compression:
            size = min(max(int(np.searchsorted(ratios, target)), smallest), size)
        sizes = np.unique(np.linspace(smallest, len(chosen), _CURVE_POINTS).astype(int)).tolist()
        curve = [[len(core) + n, float(ratios[n])] for n in sizes]
        return with_facts(subset(chosen, slice(size)), dev_compression=float(ratios[size]), dev_curve=curve)

    def _emitted(self, core: Vocabulary, additions: Vocabulary, lines: list[str]) -> Counter[str]:
        vocabulary = joined(core, additions)
        encodings = self.tokenizer(vocabulary).encode_batch_fast(lines, add_special_tokens=False)
        return Counter(vocabulary.tokens[index] for encoding in encodings for index in encoding.ids)

    def build(self, vocabulary: Vocabulary) -> Spec:
        model = self.frame["model"]
        merges = model.get("merges", []) + [[left, right] for left, right, _ in vocabulary.merges]
        return self.frame | {"model": model | {"vocab": vocabulary.ids(), "merges": merges}}

    def extra_files(self, core: Vocabulary, additions: Vocabulary) -> dict[str, str]:
        record = bpe_record(self.build(joined(core, additions)), core, additions, self.params.target_compression)
        return {"bpe_model.json": json.dumps(record, ensure_ascii=False) + "\n"}


class CharacterBpe(_Bpe):
    name, profiles, _by_byte = "bpe", ("sentencepiece",), False
    roles: ClassVar = {"unk": "<unk>", "bos": "<s>", "eos": "</s>"}

    @staticmethod
    def empty_frame(profile: TextProfile, special_ids: Mapping[str, int], roles: Mapping[str, str]) -> Spec:
        decoders = [
            {"type": "Replace", "pattern": {"String": WORD_START}, "content": " "},
            {"type": "ByteFallback"},
            {"type": "Fuse"},
            {"type": "Strip", "content": " ", "start": 1, "stop": 0},
        ]
        return {
            "post_processor": template([roles["bos"], "A"], [roles["bos"], "A", roles["bos"], "B"], special_ids),
            "decoder": {"type": "Sequence", "decoders": decoders},
            "model": _model(unk_token="<unk>", fuse_unk=True, byte_fallback=True),
        }

    def base_tokens(self) -> list[str]:
        return [*FALLBACK_BYTES, *sorted(parse_characters(self.params.base_alphabet) | {WORD_START})]

    def _symbols(self, pool: Pool, weights: np.ndarray) -> dict[int, str]:
        letters, _ = self.alphabet(pool, weights)
        letters |= parse_characters(self.params.base_alphabet) | {WORD_START}
        return {ord(letter): letter for letter in letters}

    def _may_join(self, left: str, right: str) -> bool:
        return not decodes_as_byte(left + right)


class ByteBpe(_Bpe):
    name, profiles, _by_byte = "byte_bpe", ("qwen35", "gpt2", "llama3", "o200k"), True
    parameters = (*_Bpe.parameters, "split_regex")
    roles: ClassVar = {"eos": "<|endoftext|>"}

    def idle(self) -> set[str]:
        return super().idle() | {"base_alphabet"} | (set() if self.pretrained else {"limit_alphabet"})

    @staticmethod
    def empty_frame(profile: TextProfile, special_ids: Mapping[str, int], roles: Mapping[str, str]) -> Spec:
        byte_level = {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": False, "use_regex": False}
        bos = roles.get("bos")
        post_processor = template([bos, "A"], [bos, "A", bos, "B"], special_ids) if bos else byte_level
        return {"post_processor": post_processor, "decoder": byte_level, "model": _model()}

    def base_tokens(self) -> list[str]:
        return sorted(BYTE_CHARACTERS)

    def _symbols(self, pool: Pool, weights: np.ndarray) -> dict[int, str]:
        return dict(enumerate(BYTE_CHARACTERS))

    def spelled(self, word: str) -> str:
        return spell_bytes(word.encode())

    def _may_join(self, left: str, right: str) -> bool:
        """On a pretrained base, complete a character before joining it to another.

        Otherwise slots go to tokens such as "a letter and two thirds", which later merges always swallow.
        """
        return not self.pretrained or token_bytes(right)[0] & 0xC0 == 0x80 or is_whole(token_bytes(left + right))

    def readable(self, token: str) -> str:
        return readable_bytes(token_bytes(token))
