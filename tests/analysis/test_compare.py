import csv
import json

import pytest
from support import needs
from support.books import chromium, reading, snapshot, tooltip, visit
from support.cli import tokengraft
from support.tiny_tokenizers import byte_bpe, sample_lines, saved, spelling_wordpiece

from tokengraft import compare, show, sweep
from tokengraft._notebook.comparison import measure_comparison, open_comparison
from tokengraft._support.errors import InputError


def metrics(out):
    return list(csv.DictReader((out / "analysis" / "metrics.csv").read_text(encoding="utf-8").splitlines()))


@pytest.fixture
def recipe(tmp_path, folder_of):
    path = tmp_path / "recipe.yml"
    values = {"algorithm": "byte_bpe", "vocab_size": 300, "data": folder_of("text", en="en", hi="hi")}
    path.write_text(json.dumps(values | {"cache_dir": str(tmp_path / "cache")}))
    return str(path)


@pytest.mark.parametrize(
    ("vary", "message"),
    [
        ({"vocab_size": ["300", "many"]}, "With vocab_size=many"),
        ({"vocab_sise": ["300"]}, "Did you mean 'vocab_size'"),
        ({"english_core_size": ["280", "300"]}, "With english_core_size=300"),
        ({"workers": ["1", "2"]}, "does not change a tokenizer"),
        ({"vocab_size": list("123456789"), "min_frequency": list("123456789")}, "81 combinations"),
    ],
)
def test_a_sweep_checks_every_value_before_any_work(recipe, tmp_path, vary, message):
    with pytest.raises(InputError, match=message):
        sweep(recipe, vary=vary, out=tmp_path / "out")
    assert not (tmp_path / "out").exists() and not (tmp_path / "cache").exists()


def test_compare_leaves_a_run_and_other_peoples_files_alone(recipe, tmp_path):
    tokengraft("train", recipe, "--out", tmp_path / "run")
    (tmp_path / "mine" / "analysis").mkdir(parents=True)
    (tmp_path / "mine" / "analysis" / "metrics.csv").write_text("mine")
    before = snapshot(tmp_path)
    for tokenizer, out, message in [
        ("run", "run", "is a run folder"),
        ("run", "mine", "did not write it"),
        ("absent", "new", "no tokenizer at"),
    ]:
        with pytest.raises(InputError, match=message):
            compare([tmp_path / tokenizer], data=tmp_path / "text", out=tmp_path / out)
    assert snapshot(tmp_path) == before


def test_a_tokenizer_that_drops_text_does_not_win(tmp_path):
    places = [saved(x, tmp_path).path for x in (spelling_wordpiece(["de"], ["the"]), byte_bpe(["a"], 256))]
    given = {"tokenizers": ",".join(map(str, places)), "labels": ["drops", "keeps"], "languages": "ru,hi"}
    analysis = measure_comparison(open_comparison(given | {"out": tmp_path / "out"}))
    assert analysis.mean("drops", "tokens_per_line") < analysis.mean("keeps", "tokens_per_line")
    assert analysis.findings[0].startswith("`keeps` takes") and analysis.findings[0].endswith("`drops`.")
    assert [row["language"] for row in metrics(tmp_path / "out")] == ["hi", "ru"] * 2


def test_the_playground_follows_the_text_box(tmp_path, monkeypatch):
    needs.module("ipywidgets")
    shown = []
    monkeypatch.setattr("IPython.display.display", shown.append)
    loaded = saved(spelling_wordpiece(["en"], ["the"]), tmp_path)
    show.playground({"<b>": loaded}, "a")
    box, switch, view = shown[0].children
    box.value = "The the"
    assert view.value.count("<bdi>the</bdi>") == 2 and "&lt;b&gt;: 2 tokens" in view.value
    switch.value = True
    assert view.value.count(f"<bdi>{loaded.tokenizer.token_to_id('the')}</bdi>") == 2


@pytest.mark.slow
def test_compare_builds_a_book_in_which_text_stays_text(tmp_path, folder_of):
    markup = "<script>alert(1)</script> {{ x }} {doc}`nowhere` $1$"
    data = folder_of("text", en=[markup], de=["schön schon"])
    first, second = tmp_path / "{{ y }} <i>.json", tmp_path / "=1+1.json"
    spelling_wordpiece(["en"]).save(str(first))
    byte_bpe(sample_lines(["de"]), 300).save(str(second))
    done = tokengraft("compare", first, second, "--data", data, "--out", tmp_path / "out")
    assert done.stdout.strip().endswith(str(tmp_path / "out" / "book" / "index.html"))
    assert {row["tokenizer"] for row in metrics(tmp_path / "out")} == {"{{ y }} <i>", "'=1+1"}
    with chromium() as browser, reading(browser) as page:
        visit(page, tmp_path / "out" / "book" / "index.html")
        text = page.locator("article.bd-article").inner_text()
        assert markup not in text and "{{ y }} <i>" in text
        assert all(tooltip(page, chart) for chart in page.locator(".tg-chart").all())


@pytest.mark.slow
def test_a_sweep_counts_once_and_charts_size_against_length(recipe, tmp_path):
    tokengraft("train", recipe, "--out", tmp_path / "first")
    counts = snapshot(tmp_path / "cache" / "count")
    tokengraft("sweep", recipe, "--out", tmp_path / "out", "--vary", "vocab_size=0.28k,320,280")
    assert counts and snapshot(tmp_path / "cache" / "count") == counts
    small, large = (row for row in metrics(tmp_path / "out") if row["language"] == "hi")
    assert (small["tokenizer"], large["vocab_size"]) == ("vocab_size=280", "320")
    assert int(small["tokens"]) > int(large["tokens"])
    tokengraft("verify", tmp_path / "out" / "runs" / "vocab_size=320")
    page = (tmp_path / "out" / "book" / "index.html").read_text(encoding="utf-8")
    assert "Embedding matrix (MB)" in page and "Going from 280 to 320 tokens saves" in page
