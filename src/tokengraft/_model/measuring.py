"""Comparing a result with its base on the same held-out text."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import compress, islice
from typing import Any

import numpy as np

from tokengraft._model import checkpoint as kinds
from tokengraft._model.checkpoint import Checkpoint
from tokengraft._model.judges import Item, Judge, judge_of
from tokengraft._model.rows import RowMap
from tokengraft._support.progress import counting
from tokengraft._tokenizer import LoadedTokenizer
from tokengraft._tokenizer.chat import rendered_chat
from tokengraft._tokenizer.encoded import encode, ids_of
from tokengraft._tokenizer.search import DEPTH, Bm25, Pairs, Questions, nearest

Figures = dict[str, Any]
Case = tuple[float, str, str]  # how much it changed, the text, and how
_QUERY_WORDS, _FEW_CANDIDATES = 8, 4
_MOST_RERANKED = 400  # queries for each language
_REQUESTS = ("What is the capital of France?", "Write a Python function that adds two numbers.")
_WRITTEN_TOKENS = 40


class Comparison:
    """It remembers outputs by the base's ids, so a line that is split as before needs no second forward pass."""

    def __init__(self, base: Checkpoint, lines: dict[str, list[str]], pairs: dict[str, Pairs]) -> None:
        self.base, self.lines, self.pairs = base, lines, pairs
        self._outputs: dict[Any, Any] = {}

    @cached_property
    def judge(self) -> Any:
        return judge_of(self.base)

    def figures(self, result: Checkpoint, rows: RowMap, tuned: bool) -> Iterator[tuple[Figures, list[Case]]]:
        """For each language in turn. `tuned` says that weights of the base have changed."""
        # These give an output for each token of the vocabulary, so every line's changes.
        differs = tuned or self.base.kind in (kinds.LANGUAGE_MODEL, kinds.SPARSE)
        before = _Side(lambda: self.judge, rows.old, None, self._outputs)
        after = _Side(cache(lambda: judge_of(result)), rows.new, rows.source, {} if differs else self._outputs)
        sides = _Sides(self.base, before, after, rows, differs)
        for language, lines in counting(self.lines.items(), "Comparing with the base", "language"):
            figures, cases = sides.compare(lines, self.pairs.get(language, []))
            yield {"language": language} | rows.counts(lines) | figures, cases

    def writings(self, result: Checkpoint, openings: Sequence[str]) -> list[dict[str, str]]:
        """What each language model writes: its answers to two requests, and how it goes on from some openings."""
        found = [{"prompt": prompt} for prompt in (*_REQUESTS, *openings)]
        for name, judge in (("before", self.judge), ("after", judge_of(result))):
            tokenizer = judge.network.tokenizer
            for row in counting(found, f"Writing with the model {name}", "text"):
                turn = [{"role": "user", "content": row["prompt"]}]
                chat = rendered_chat(tokenizer.settings, turn) if row["prompt"] in _REQUESTS else None
                [ids] = ids_of(tokenizer.tokenizer, [chat or row["prompt"]])
                row[name] = judge.write(ids if chat else judge.network.before + ids, _WRITTEN_TOKENS)
        return found


@dataclass(frozen=True)
class _Side:
    judge: Callable[[], Judge]
    tokenizer: LoadedTokenizer
    source: np.ndarray | None  # from its ids to the base's
    known: dict[Any, Any]  # outputs by key, of the items that hold no new token

    def keys(self, items: Sequence[Item]) -> list[Any]:
        """Each item with the base's ids of its two parts, apart and joined. A new token has the id -1."""
        texts = [text for first, second in items for text in (first, second, first + second)]
        rows = encode(self.tokenizer, texts).lines()
        ids = [tuple((row if self.source is None else self.source[row]).tolist()) for row in rows]
        return [(item, *ids[3 * place : 3 * place + 3]) for place, item in enumerate(items)]

    def outputs(self, items: Sequence[Item]) -> list[Any]:
        keys = self.keys(items)
        found = {key: self.known[key] for key in keys if key in self.known}
        if missing := [key for key in dict.fromkeys(keys) if key not in found]:
            found.update(zip(missing, self.judge().outputs([key[0] for key in missing]), strict=True))
        self.known.update({key: value for key, value in found.items() if -1 not in key[3] + key[1] + key[2]})
        return [found[key] for key in keys]


@dataclass(frozen=True)
class _Sides:
    base: Checkpoint
    before: _Side
    after: _Side
    rows: RowMap
    differs: bool  # even where the text is split as before

    def compare(self, lines: list[str], pairs: Pairs) -> tuple[Figures, list[Case]]:
        kind = self.base.kind
        if kind == kinds.LANGUAGE_MODEL:
            return self._bits(lines)
        if kind == kinds.RERANKER:
            return self._order(lines, pairs)
        if kind == kinds.READER:
            return self._answers(pairs or [(_as_query(line), line) for line in lines])
        if kind in (kinds.CLASSIFIER, kinds.TAGGER):
            return self._answers([("", line) for line in lines])
        return self._vectors(lines, pairs)

    def _changed(self, items: Sequence[Item]) -> list[bool]:
        return [x != y for x, y in zip(self.before.keys(items), self.after.keys(items), strict=True)]

    def _both(self, items: Sequence[Item]) -> list[tuple[Item, Any, Any]]:
        """The two outputs of each item for which they can differ."""
        if not self.differs:
            items = list(compress(items, self._changed(items)))
        return list(zip(items, self.before.outputs(items), self.after.outputs(items), strict=True))

    def _bits(self, lines: list[str]) -> tuple[Figures, list[Case]]:
        room = self.base.context - 2
        found = self._both([("", _within(line, room, self.rows.old, self.rows.new)) for line in lines])
        size = sum(len(text.encode()) for (_, text), *_ in found)
        figures = {"base_bits_per_byte": sum(x[1] for x in found) / size}
        figures["bits_per_byte"] = sum(x[2] for x in found) / size
        cases = [(abs(new - old), text, f"{old:.0f} → {new:.0f} bits") for (_, text), old, new in found]
        return figures, cases

    def _answers(self, items: Sequence[Item]) -> tuple[Figures, list[Case]]:
        cases: list[Case] = [
            (-len(text), f"{query} {text}".strip(), f"{old or 'none'} → {new or 'none'}")
            for (query, text), old, new in self._both(items)
            if old != new
        ]
        return {"agreement": 1 - len(cases) / len(items), "compared": len(items)}, cases

    def _order(self, lines: list[str], pairs: Pairs) -> tuple[Figures, list[Case]]:
        """Each query's candidates are its answer and the passages that BM25 finds.

        Without pairs, the start of a line is a query. Every other one lacks its answer, or none would be hard.
        """
        made = Questions.of(pairs or [(_as_query(line), line) for line in lines])
        step = -(-len(made.queries) // _MOST_RERANKED)
        asked = Questions(made.queries[::step], made.passages, made.answers[::step])
        index, depth = Bm25(encode(self.rows.old, asked.passages)), DEPTH if pairs else _FEW_CANDIDATES
        candidates, groups = [], []
        for place, ids in enumerate(encode(self.rows.old, asked.queries).lines()):
            answers = sorted(asked.answers[place])
            others = [row for row in index.search(ids) if row not in answers]
            candidates.append((others if others and place % 2 and not pairs else answers + others)[:depth])
            groups.append([(asked.queries[place], asked.passages[row]) for row in candidates[-1]])
        changed = iter(self._changed([item for group in groups for item in group]))
        places = [at for at, x in enumerate(groups) if sum(islice(changed, len(x))) or pairs or self.differs]
        rankings = []
        for side in (self.before, self.after):
            scores = iter(side.outputs([item for place in places for item in groups[place]]))
            ranked = (sorted(zip(islice(scores, len(groups[x])), candidates[x], strict=True)) for x in places)
            rankings.append([[row for _, row in reversed(group)] for group in ranked])
        cases: list[Case] = [
            (1, asked.queries[place], f"{asked.passages[old[0]]} → {asked.passages[new[0]]}")
            for place, old, new in zip(places, *rankings, strict=True)
            if old[0] != new[0]
        ]
        figures = {"agreement": 1 - len(cases) / len(groups), "compared": len(groups)}
        if pairs:
            figures |= {"base_ndcg_at_10": asked.score(rankings[0]), "ndcg_at_10": asked.score(rankings[1])}
        return figures, cases

    def _vectors(self, lines: list[str], pairs: Pairs) -> tuple[Figures, list[Case]]:
        query, passage = self.base.prompts
        items, source = [(query, line) for line in lines], self.rows.source
        is_sparse = self.base.kind == kinds.SPARSE and self.base.architecture.endswith("ForMaskedLM")
        cosines = {
            item: float(old[source[source >= 0]] @ new[source >= 0] if is_sparse else old @ new)
            for item, old, new in self._both(items)
        }
        figures = {"cosine": float(np.mean([cosines.get(item, 1) for item in items]))}
        if changed := [cosines[item] for item in compress(items, self._changed(items))]:
            figures["changed_cosine"] = float(np.mean(changed))
        questions = Questions.of(pairs)
        texts = [(query, text) for text in questions.queries] + [(passage, text) for text in questions.passages]
        for name, side in (("base_", self.before), ("", self.after)) if pairs else ():
            vectors = np.split(np.array(side.outputs(texts)), [len(questions.queries)])
            figures[f"{name}ndcg_at_10"] = questions.score(nearest(*vectors))
        return figures, [(1 - x, text, f"cosine {x:.3f}") for (_, text), x in cosines.items() if x < 0.9995]


def _as_query(line: str) -> str:
    return " ".join(line.split()[:_QUERY_WORDS])[: len(line) // 2 + 1]


def _within(line: str, room: int, *tokenizers: LoadedTokenizer) -> str:
    """Bits per byte compare only if both models read all of the same bytes."""
    for loaded in tokenizers:
        while len(offsets := loaded.tokenizer.encode(line, add_special_tokens=False).offsets) > room:
            line = line[: min(offsets[room][0], len(line) - 1)]
    return line
