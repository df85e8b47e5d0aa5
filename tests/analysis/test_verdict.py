"""Real runs on a few lines: which text they are measured on, and whether the verdict's advice works."""

import csv
import json
import re
from collections import ChainMap
from pathlib import Path

import pytest
from support.tiny_tokenizers import byte_bpe, sample_lines, saved, spelling_wordpiece

from tokengraft import show, train
from tokengraft._analysis.bundled import whole_sample
from tokengraft._params import load_params
from tokengraft._steps.evaluation import check_inputs
from tokengraft._support.errors import InputError
from tokengraft._views import display
from tokengraft.notebook import evaluation_text, measure

WORDPIECE = {"text_profile": "bert", "english_core_size": 150, "vocab_size": 330, "min_frequency": 1}
BYTES = {"algorithm": "byte_bpe", "vocab_size": 380, "core_language": None, "min_frequency": 1}
COLUMNS = ("tokens_per_line", "bytes_per_token", "tokens_per_word", "premium_over_english")


@pytest.fixture
def run_with(tmp_path):
    def run(*layers, **values):
        (recipe := tmp_path / "custom.yml").write_text("recipe_id: custom")
        return train(recipe, out=tmp_path / "run", **ChainMap(values, *reversed(layers)))

    return run


def advice(run):
    return " ".join(measure(run).findings)


def test_the_verdict_names_the_profile_that_cures_confused_words(run_with, folder_of):
    data = folder_of("text", en="en", hi="hi")
    assert "`कुल/कल`. Set `text_profile=script_aware`" in advice(run_with(WORDPIECE, data=data, max_length=8))
    assert "cuts text at 8 tokens" in advice(run_with(WORDPIECE, data=data, max_length=8))
    cured = advice(
        run_with(WORDPIECE, data=data, text_profile="script_aware", english_core_size=400, vocab_size=800)
    )
    assert "कुल" not in cured and "max_length" not in cured


def test_the_verdict_names_the_regex_that_cures_cut_words(run_with, folder_of):
    data = folder_of("text", hi="hi")
    assert "Set `text_profile=qwen35`" in advice(run_with(BYTES, data=data, text_profile="gpt2"))
    cured = advice(run_with(BYTES, data=data))
    assert "regex" not in cured and "English" not in cured


def test_the_verdict_on_an_extension_names_its_own_parameters(run_with, folder_of, tmp_path):
    base = saved(byte_bpe(sample_lines(["en"]), 400), tmp_path)
    extend = {"base_tokenizer": str(base.path), "new_tokens": 60, "data": folder_of("text", hi="hi")}
    analysis = measure(run_with(extend))
    findings = " ".join(analysis.findings)
    assert "The base takes" in findings and "`mark_aware=true`" in findings and "`vocab_size`" not in findings
    assert analysis.measurements["merged"].overall["english_changed_lines"] == 0
    assert "mark_aware" not in advice(run_with(extend, mark_aware=True))


def test_the_verdict_on_a_trimmed_base_gives_its_price_and_no_advice_on_learning(run_with, folder_of, tmp_path):
    base = saved(byte_bpe(sample_lines(["en", "de", "hi"]), 900), tmp_path)
    data = folder_of("text", en="en", de="de", hi="hi")
    analysis = measure(run_with(base_tokenizer=str(base.path), keep_tokens=400, data=data, eval_data=data))
    ours, theirs = (analysis.mean(name, "tokens_per_line") for name in ("merged", "base"))
    assert f"With 400 ids for the base's 900, it takes {ours / theirs - 1:.0%} more than" in analysis.findings[0]
    assert not re.search("new_tokens|keep_core_segmentation|mark_aware", " ".join(analysis.findings))


def test_an_untrained_language_is_measured_but_not_averaged(run_with, folder_of, tmp_path):
    data, held_out = folder_of("text", en="en", de="de"), folder_of("eval", en="en", de="de", el="el")
    baseline = saved(spelling_wordpiece(["el"]), tmp_path)
    analysis = measure(run_with(WORDPIECE, data=data, eval_data=held_out, baselines=[str(baseline.path)]))
    assert "over 2 languages" in analysis.findings[0]
    assert (
        analysis.findings[1].startswith("Greek (`el`) loses")
        and "not in the training text" in analysis.findings[1]
    )
    folder = tmp_path / "run" / "analysis"
    rows = list(csv.DictReader((folder / "metrics.csv").read_text(encoding="utf-8").splitlines()))
    names = ("core", "merged", baseline.name)
    assert [(x["tokenizer"], x["language"]) for x in rows] == [(a, b) for a in names for b in ("de", "el", "en")]
    assert json.loads((folder / "summary.json").read_bytes())["findings"] == analysis.findings


def test_the_overall_comparison_with_each_baseline_comes_first(run_with, folder_of, tmp_path):
    data = folder_of("text", en="en", de="de")
    baselines = []
    for size in (260, 900):
        (tmp_path / str(size)).mkdir()
        baselines.append(saved(byte_bpe(sample_lines(["en", "de"]), size), tmp_path / str(size)))
    analysis = measure(run_with(BYTES, data=data, eval_data=data, baselines=[str(x.path) for x in baselines]))
    lines = sample_lines(["en", "de"])
    ours, worse, better = (
        sum(len(x.tokenizer.encode(line).ids) for line in lines) / len(lines)
        for x in (analysis.measurements["merged"].tokenizer, *baselines)
    )
    first = analysis.findings[0]
    assert f"takes {ours:.1f} tokens per line" in first
    assert re.search(rf"{1 - ours / worse:.0%} fewer than `[^`]+` \({worse:.1f}\)", first)
    assert re.search(rf"{ours / better - 1:.0%} more than `[^`]+` \({better:.1f}\)", first)


def test_look_alike_letters_are_named_as_the_cause_of_a_premium(run_with, folder_of, tmp_path):
    data, held_out = folder_of("text", en="en", ru="ru"), Path(folder_of("eval", en="en", ru="ru"))
    settings = {"data": data, "eval_data": str(held_out), "vocab_size": 700}
    assert "look-alike" not in advice(run_with(BYTES, **settings))
    (held_out / "ru.txt").write_text("\n".join(whole_sample()["ru"]).translate(str.maketrans("аео", "aeo")))
    assert "mix look-alike letters" in advice(run_with(BYTES, **settings))


def test_more_tokens_are_not_advised_where_the_word_split_is_the_limit(run_with, folder_of, tmp_path):
    data = folder_of("text", zh="zh")
    joined = saved(byte_bpe(sample_lines(["zh"]), 900), tmp_path)
    settings = {"data": data, "min_frequency": 1, "baselines": [str(joined.path)]}
    with pytest.raises(InputError, match="works is") as refusal:
        run_with(settings, vocab_size=20_000)
    largest = re.search(r"works is ([\d,]+\d)", str(refusal.value))[1]
    assert "No vocabulary can close that gap" in advice(run_with(settings, vocab_size=largest))


def test_the_rows_after_the_row_limit_are_the_default_text(run_with, folder_of):
    text = evaluation_text(run_with(BYTES, data=folder_of("text", hi="hi"), rows_per_language=9))
    assert text.lines == {"hi": whole_sample()["hi"][9:]} and "rows that follow" in text.origin


def test_the_sample_says_which_languages_it_lacks(run_with, folder_of):
    analysis = measure(run_with(BYTES, data=folder_of("text", hin_Deva="hi", mr="hi"), core_language="en"))
    assert list(analysis.text.lines) == ["en", "hin_Deva"] and "model-written" in analysis.text.origin
    assert "The sample lacks Marathi (`mr`)." in analysis.findings[-1]


def test_a_language_in_the_same_script_stands_in(run_with, folder_of):
    analysis = measure(run_with(BYTES, data=folder_of("text", mr="hi")))
    assert list(analysis.text.lines) == ["hi"] and "other languages stand in" in analysis.findings[-1]


@pytest.mark.parametrize("parameter", ["baselines", "eval_data", "retrieval_data"])
def test_a_wrong_path_is_refused_before_training(parameter, tmp_path):
    with pytest.raises(InputError, match="absent"):
        check_inputs(load_params(None, {parameter: str(tmp_path / "absent")}))


@pytest.mark.parametrize("languages", [["th"], ["en", "hi", "zh"]], ids=["one unspaced", "aligned"])
def test_every_view_draws_or_says_why_not(languages, run_with, folder_of, tmp_path, monkeypatch, capsys):
    charts = []
    monkeypatch.setattr(display, "chart", lambda chart: charts.append(chart.to_dict(validate=False)))
    pairs = tmp_path / f"{languages[0]}.jsonl"
    lines = whole_sample()[languages[0]]
    pairs.write_text("\n".join(json.dumps({"query": line[:12], "pos": line}) for line in lines))
    data = folder_of("text", **{language: language for language in languages})
    analysis = measure(run_with(BYTES, data=data, retrieval_data=str(pairs)))
    for column in (*COLUMNS, "unk_char_share", "merged_word_share"):
        show.by_language(analysis, column)
    for view in (show.verdict, show.overall, show.scripts, show.heatmap, show.retrieval, show.side_by_side):
        view(analysis)
    printed, aligned = capsys.readouterr().out, len(languages) > 1
    assert len(charts) == (7 if aligned else 5)
    assert ("The premium needs English" in printed, "Gini needs aligned" in printed) == (not aligned, not aligned)
    assert (tmp_path / "run" / "analysis" / "retrieval.csv").is_file()
