import csv
import math
import random
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.tiny_tokenizers import byte_bpe, character_bpe, sample_lines, saved, spelling_wordpiece, wordpiece
from tokenizers import Tokenizer, models, pre_tokenizers

from tokengraft._analysis.analysis import analyse
from tokengraft._analysis.bundled import sample_for, whole_sample
from tokengraft._analysis.metrics import gini, measure_all, metric_rows
from tokengraft._analysis.text import EvaluationText
from tokengraft._params import Params
from tokengraft._support.cache import Cache
from tokengraft._support.errors import InputError


def rows_of(tokenizers, lines):
    rows = metric_rows(measure_all(tokenizers, EvaluationText(lines), Cache()))
    return {(row["tokenizer"], row["language"]): row for row in rows}


def test_cached_figures_belong_to_their_tokenizer_and_their_text(tmp_path):
    tokenizers = [saved(x, tmp_path) for x in (spelling_wordpiece(["en"]), spelling_wordpiece(["en"], ["the"]))]
    texts = [{"en": ["the cat", "a dog"]}, {"en": ["the cat a", "dog"]}, {"de": ["the cat", "a dog"]}]
    shared = Cache(tmp_path / "shared")
    for number, (tokenizer, lines) in enumerate(2 * [(x, y) for x in tokenizers for y in texts]):
        caches = (shared, Cache(tmp_path / f"empty{number}"))
        cached, fresh = (
            metric_rows(measure_all({"x": tokenizer}, EvaluationText(lines), each)) for each in caches
        )
        assert str(cached) == str(fresh)
    assert shared.computed.count("reading") == 6


def test_every_figure_matches_a_line_by_line_count(tmp_path):
    lines = sample_for(["en", "de", "ru", "th", "kk"])
    core = saved(spelling_wordpiece(["en"]), tmp_path)
    merged = saved(spelling_wordpiece(["en", "de", "ru"], ["the", "##ing", "die", "не"]), tmp_path)
    rows = rows_of({"core": core, "merged": merged}, lines)

    def encodings(loaded, language):
        raw = Tokenizer.from_file(str(loaded.path))
        raw.no_truncation()
        return [raw.encode(line, add_special_tokens=False) for line in lines[language]]

    totals = {language: sum(map(len, encodings(merged, language))) for language in lines}
    frequencies = Counter()
    for language, texts in lines.items():
        row, new, old = rows["merged", language], encodings(merged, language), encodings(core, language)
        frequencies.update(id for encoding in new for id in encoding.ids)
        lost = sum(
            b - a for x in new for token, (a, b) in zip(x.tokens, x.offsets, strict=True) if token == "[UNK]"
        )
        assert (row["lines"], row["tokens"]) == (12, totals[language])
        assert row["unk_char_share"] == pytest.approx(lost / len("".join(texts)))
        assert row["bytes_per_token"] == pytest.approx(len("".join(texts).encode()) / totals[language])
        assert row["premium_over_english"] == pytest.approx(totals[language] / totals["en"])
        words = len(" ".join(texts).split())
        assert row["tokens_per_word"] == (None if language == "th" else pytest.approx(totals[language] / words))
        assert row["changed_lines"] == sum(a.tokens != b.tokens for a, b in zip(new, old, strict=True))
        assert row["longer_lines"] == sum(len(a) > len(b) for a, b in zip(new, old, strict=True))

    row, size = rows["merged", "de"], merged.tokenizer.get_vocab_size()
    entropy = math.log2(sum((n / frequencies.total()) ** 2.5 for n in frequencies.values())) / -1.5
    assert rows["merged", "kk"]["unk_char_share"] > 0.2 and row["unk_char_share"] == 0
    assert row["renyi_efficiency"] == pytest.approx(entropy / math.log2(size))
    assert row["gini"] == pytest.approx(lorenz_gini(list(totals.values())))
    assert row["mean_tokens_per_line"] == pytest.approx(sum(totals.values()) / 60)
    assert row["unused_tokens"] == len(set(range(3, size)) - set(frequencies))
    assert row["english_changed_lines"] == rows["merged", "en"]["changed_lines"] > 0
    assert sum(share for column, share in row.items() if column.startswith("vocab_share_")) == pytest.approx(1)


def lorenz_gini(values):
    count = len(values)
    return 2 * sum(rank * x for rank, x in enumerate(sorted(values), 1)) / (count * sum(values)) - 1 - 1 / count


@given(st.lists(st.integers(1, 10**6), min_size=1, max_size=30))
def test_gini_equals_the_lorenz_form(values):
    assert gini(values) == pytest.approx(lorenz_gini(values), abs=1e-9)


def test_a_line_of_the_same_length_can_change(tmp_path):
    old, new = wordpiece(["a", "##bc"]), wordpiece(["x", "##bc", "a", "ab", "##c"])
    rows = rows_of({"old": saved(old, tmp_path), "new": saved(new, tmp_path)}, {"en": ["abc", "a", "", "a a"]})
    assert (rows["new", "en"]["changed_lines"], rows["new", "en"]["longer_lines"]) == (1, 0)


def test_merged_words_leave_case_aside(tmp_path):
    lines = {"hi": ["कुल कल, कूल घर"], "de": ["Schon schön SCHON, Haus haus"], "tr": ["İyi iyi"]}
    tokenizers = {"folds": saved(wordpiece([]), tmp_path), "keeps": saved(wordpiece([], fold=False), tmp_path)}
    rows = rows_of(tokenizers, lines)
    assert [rows["folds", language]["merged_word_share"] for language in lines] == [3 / 4, 2 / 3, 0]
    assert rows["folds", "de"]["merged_word_examples"] == "schon/schön"
    assert [rows["keeps", language]["merged_word_share"] for language in lines] == [0, 0, 0]


def test_bytes_lose_nothing_and_count_as_parts_of_characters(tmp_path):
    tokenizers = {"fallback": character_bpe("▁a", []), "bytes": byte_bpe(["a"], 256)}
    rows = rows_of({name: saved(x, tmp_path) for name, x in tokenizers.items()}, {"hi": ["aक"]})
    assert [rows[name, "hi"]["unk_char_share"] for name in tokenizers] == [0, 0]
    assert [rows[name, "hi"]["partial_token_share"] for name in tokenizers] == [3 / 5, 3 / 4]
    assert [rows[name, "hi"]["unreachable_tokens"] for name in tokenizers] == [0, 0]


def test_a_unigram_baseline_is_measured(tmp_path):
    tokenizer = Tokenizer(models.Unigram([("<unk>", 0), ("▁", -1), ("a", -1), ("▁ab", -1)], unk_id=0))
    tokenizer.pre_tokenizer = pre_tokenizers.Metaspace()
    row = rows_of({"unigram": saved(tokenizer, tmp_path)}, {"en": ["ab axy"]})["unigram", "en"]
    assert (row["tokens"], row["unk_char_share"]) == (4, 2 / 6)


def test_text_that_yields_no_token_divides_nothing(tmp_path):
    row = rows_of({"t": saved(wordpiece(["a"]), tmp_path)}, {"en": ["\u200b"]})["t", "en"]
    assert (row["tokens"], row["bytes_per_token"], row["renyi_efficiency"]) == (0, None, None)


def test_a_tokenizer_without_its_unknown_token_is_named(tmp_path):
    with pytest.raises(InputError, match="cannot encode"):
        rows_of({"t": saved(Tokenizer(models.WordPiece({"a": 0})), tmp_path)}, {"en": ["b"]})


def test_the_sample_is_aligned_in_every_language():
    assert {len(lines) for lines in whole_sample().values()} == {12}
    assert all(EvaluationText(sample_for(["en", code])).aligned for code in whole_sample() if code != "en")


def test_equal_line_counts_are_not_alignment(tmp_path):
    chance, lines = random.Random(0), sample_lines(whole_sample())
    for count in (2, 40, 400):
        text = {language: chance.sample(lines, count) for language in ("en", "de", "fr")}
        assert not EvaluationText(text).aligned
    row = rows_of({"t": saved(wordpiece(["a"]), tmp_path)}, text)["t", "de"]
    assert row["gini"] is None and row["premium_over_english"] is None
    assert not EvaluationText({"en": ["aa"] * 9, "de": ["b"] * 9}).aligned
    shifted = sample_for(["en", "de", "fr", "es"])
    assert not EvaluationText(shifted | {"es": shifted["es"][1:] + shifted["es"][:1]}).aligned


@pytest.mark.parametrize("odd", [slice(5), slice(None, None, -1)], ids=["shorter", "as long"])
def test_one_text_that_is_not_parallel_leaves_the_others_their_premiums(odd, tmp_path):
    six = sample_for(["en", "de", "fr", "es", "it", "nl"])
    tokenizer = {"t": saved(spelling_wordpiece([*six, "pl"]), tmp_path)}
    alone, mixed = rows_of(tokenizer, six), rows_of(tokenizer, six | {"pl": whole_sample()["pl"][odd]})
    assert mixed["t", "pl"]["premium_over_english"] is None
    for key, row in alone.items():
        assert mixed[key]["premium_over_english"] == row["premium_over_english"] > 0
        assert mixed[key]["gini"] == row["gini"] > 0


def test_no_parallel_set_is_found_among_many_unrelated_texts():
    chance, lines = random.Random(0), sample_lines(whole_sample())
    sizes = [(languages, count) for languages in (3, 5, 12, 30) for count in (4, 6, 12, 40)] * 5
    texts = [EvaluationText({f"l{n}": chance.sample(lines, count) for n in range(many)}) for many, count in sizes]
    assert [text.parallel for text in texts if text.parallel and not text.aligned] == []


def test_a_blank_line_is_left_out_of_every_language_for_the_premium(tmp_path):
    english = whole_sample()["en"]
    rows = rows_of({"t": saved(spelling_wordpiece(["en"]), tmp_path)}, {"en": english, "de": ["", *english[1:]]})
    assert (rows["t", "de"]["lines"], rows["t", "de"]["premium_over_english"], rows["t", "de"]["gini"]) == (
        11,
        1,
        0,
    )


def test_the_csv_keeps_names_as_text_and_apart(tmp_path):
    tokenizer = saved(wordpiece(["a"]), tmp_path)
    for name in ("=1+1", "core"):
        (tmp_path / f"{name}.json").write_bytes(tokenizer.path.read_bytes())
    baselines = [str(tmp_path / "=1+1.json"), str(tmp_path / "core.json")]
    analyse({"core": tokenizer}, Params(baselines=baselines), EvaluationText({"en": ["a"]}), {}).save(tmp_path)
    header, *rows = csv.reader((tmp_path / "metrics.csv").read_text(encoding="utf-8").splitlines())
    assert header[:5] == ["tokenizer", "language", "lines", "tokens", "unk_char_share"]
    assert [row[0] for row in rows] == ["core", "'=1+1", "core (2)"]
