"""The split regexes that llama.cpp has built in, held to llama.cpp itself, and what a user's own rules out."""

import pytest
from support import exports, needs
from support.exports import own_ids, runtime_ids, saved
from tokenizers import Regex, Tokenizer, models, pre_tokenizers, trainers

from tokengraft._export import check_format, export, split_notes
from tokengraft._export.named_splits import SPLITS, WHOLE_WORDS, approximations, names_for, samples, splitter
from tokengraft._support.errors import InputError
from tokengraft._text.profiles import GPT2_REGEX, LLAMA3_REGEX, O200K_REGEX, QWEN35_REGEX, mark_aware

TEXTS = [*samples()[:60], *exports.SAMPLE[:7]]
CL100K = (
    r"'(?i:[sdmt]|ll|ve|re)|[^\r\n\p{L}\p{N}]?+\p{L}+|\p{N}{1,3}"
    r"| ?[^\s\p{L}\p{N}]++[\r\n]*|\s*[\r\n]|\s+(?!\S)|\s+"
)


@pytest.fixture(scope="module")
def unsplit():
    """A vocabulary learned with no split. Its merges cross every boundary, so a misplaced one changes ids."""
    tokenizer = Tokenizer(models.BPE())
    tokenizer.pre_tokenizer = splitter()
    options = {"initial_alphabet": pre_tokenizers.ByteLevel.alphabet(), "special_tokens": ["<|endoftext|>"]}
    tokenizer.train_from_iterator(TEXTS, trainers.BpeTrainer(vocab_size=1200, show_progress=False, **options))
    return tokenizer.to_str()


@pytest.mark.parametrize("name", SPLITS)
def test_llama_cpp_runs_each_split_exactly_or_as_the_report_says(name, unsplit, tmp_path):
    tokenizer = Tokenizer.from_str(unsplit)
    tokenizer.pre_tokenizer, tokenizer.model.ignore_merges = splitter(*SPLITS[name]), name in WHOLE_WORDS
    loaded = saved(tmp_path / "in", tokenizer)
    report = export(loaded, "gguf", tmp_path)
    assert needs.module("gguf").GGUFReader(report.files[0]).fields["tokenizer.ggml.pre"].contents() == name
    exact = runtime_ids(report, TEXTS) == own_ids(loaded, TEXTS)
    assert exact == (not approximations(name)) == ("a simpler form" not in str(report))


def test_a_tilde_that_llama_cpp_splits_otherwise_is_named_and_not_refused(tmp_path):
    """With DeepSeek V3's split, as in that model's published GGUF."""
    needs.program("llama-tokenize")
    tokenizer, texts = Tokenizer(models.BPE()), ["a ~~ b ~5 =~ c~/d", "x ~y"]
    tokenizer.pre_tokenizer = splitter(*SPLITS["deepseek-v3"])
    options = {"initial_alphabet": pre_tokenizers.ByteLevel.alphabet(), "special_tokens": ["<|endoftext|>"]}
    tokenizer.train_from_iterator(texts, trainers.BpeTrainer(show_progress=False, **options))
    (tmp_path / "en.txt").write_text("\n".join(texts))
    report = export(saved(tmp_path / "in", tokenizer), "gguf", tmp_path, data=str(tmp_path / "en.txt"))
    assert any("simpler form" in each.cause and "~" in each.example for each in report.differences)


def test_a_split_is_known_in_any_spelling():
    level = pre_tokenizers.ByteLevel(add_prefix_space=False)
    digits, punctuation = pre_tokenizers.Digits(individual_digits=True), pre_tokenizers.Punctuation("contiguous")
    assert names_for(pre_tokenizers.Sequence([digits, level])) == ["smollm"]
    thousands = pre_tokenizers.Split(Regex("[0-9][0-9][0-9]"), "isolated")
    assert names_for(pre_tokenizers.Sequence([punctuation, level, thousands])) == ["falcon"]
    assert names_for(splitter(CL100K)) == ["llama-bpe", "dbrx"]


@pytest.mark.parametrize(
    "regex",
    [
        mark_aware(GPT2_REGEX),
        mark_aware(LLAMA3_REGEX),
        LLAMA3_REGEX.replace("{1,3}", "{1,4}"),
        LLAMA3_REGEX.replace(r"\p{L}+", r"\p{L}{1,64}"),
        LLAMA3_REGEX.replace("?i:", "?:"),
        f"New York|{LLAMA3_REGEX}",
    ],
)
def test_a_near_miss_rules_out_gguf_alone(regex):
    [note] = split_notes(regex)
    assert "rules out gguf" in note
    check_format("byte_bpe", "tiktoken", regex)
    with pytest.raises(InputError, match="rules out gguf"):
        check_format("byte_bpe", "gguf", regex)


@pytest.mark.parametrize("regex", [r"\p{N}{1,3}+|\D+", r"\p{L}+", r"\w*|\W", r"\X"])
def test_a_regex_that_tiktoken_reads_otherwise_rules_it_out(regex):
    needs.module("tiktoken")
    assert "rules out tiktoken" in split_notes(regex)[-1]


def test_the_profiles_rule_out_nothing_and_o200k_warns_of_marks():
    assert [split_notes(regex) for regex in (GPT2_REGEX, QWEN35_REGEX, LLAMA3_REGEX)] == [[], [], []]
    [note] = split_notes(O200K_REGEX)
    assert "cuts words at combining marks" in note
