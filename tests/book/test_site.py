"""A copy of a book on a web server, under a sub-path and far from its run folder."""

import csv
import io
import json
import shutil
import zipfile
from types import SimpleNamespace
from urllib.request import urlopen

import pandas as pd
import pytest
from huggingface_hub import ModelCard
from support.books import overflows, reading, serve_library, served, visit
from support.cli import tokengraft as command
from support.site import TYPED, check_trying, downloaded, shown_ids, start_trying
from support.text import write_made_up
from tokenizers import Tokenizer, models, normalizers

import tokengraft
from tokengraft._book import live_pages
from tokengraft._book.downloads import Site
from tokengraft._notebook.run import finished
from tokengraft._tokenizer import load_tokenizer
from tokengraft._tokenizer.spelling import Spelling


@pytest.fixture(scope="module")
def address(small_run, tmp_path_factory):
    with served(small_run[0] / "book", tmp_path_factory.mktemp("server")) as address:
        yield address


@pytest.fixture
def page(browser, address):
    with reading(browser, allowed=address) as page:
        yield page


@pytest.fixture
def copy(small_run, tmp_path):
    """A book on disk, whose data a test may replace."""
    return shutil.copytree(small_run[0] / "book", tmp_path / "book")


def rows(page):
    page.locator("#tg-vocabulary form").wait_for(timeout=120_000)
    cells = "rows => rows.map(row => [...row.cells].map(cell => cell.textContent))"
    return page.locator("#tg-vocabulary tbody tr").evaluate_all(cells)


def choose(page, label, start):
    options = page.get_by_label(label).locator("option").all_inner_texts()
    page.get_by_label(label).select_option(label=next(x for x in options if x.startswith(start)))


@pytest.mark.slow
def test_the_front_pages_code_downloads_and_loads_the_tokenizer(small_run, page, address, tmp_path):
    tokenizer, own = downloaded(page, address, tmp_path), load_tokenizer(small_run[0]).tokenizer
    assert [tokenizer(text).input_ids for text in TYPED] == [own.encode(text).ids for text in TYPED]
    command("verify", tmp_path / "demo-tokenizer")


def test_the_download_has_a_model_card_and_the_metrics_are_the_runs(small_run, address):
    out = small_run[0]
    archive = zipfile.ZipFile(io.BytesIO(urlopen(f"{address}downloads/demo-tokenizer.zip").read()))
    assert archive.read("demo-tokenizer/tokenizer.json") == (out / "tokenizer" / "tokenizer.json").read_bytes()
    card = ModelCard(archive.read("demo-tokenizer/README.md").decode())
    assert (card.data.language, card.data.library_name) == (["ar", "de", "en", "hi"], "transformers")
    metrics = urlopen(f"{address}downloads/metrics.csv").read()
    assert metrics == (out / "analysis" / "metrics.csv").read_bytes()
    cost = pd.read_csv(io.BytesIO(metrics)).set_index(["tokenizer", "language"]).tokens_per_line["merged", "hi"]
    assert f"| Hindi (`hi`) | {cost:.1f} |" in card.text and "CC BY-SA" in card.text
    assert not [name for name in archive.namelist() if str(out.parent).encode() in archive.read(name)]


def test_the_try_it_page_gives_the_librarys_ids(small_run, page, address):
    check_trying(page, address, *(load_tokenizer(small_run[0] / name) for name in ("tokenizer", "core")))
    samples = page.get_by_label("Sample").locator("option").all_inner_texts()
    assert samples[:-1] == ["Arabic (ar)", "German (de)", "Hindi (hi)", "English (en)"]


@pytest.mark.slow
@pytest.mark.parametrize("publish_text", [False, True])
def test_the_try_it_page_runs_a_unigram_from_disk_and_quotes_text_only_if_allowed(
    publish_text, copy, browser, tmp_path
):
    text = write_made_up(tmp_path / "text", ("en", "hi"))
    (text / "hi.txt").rename(text / "mr.txt")  # which the bundled sample lacks
    first_line = (text / "mr.txt").read_text().splitlines()[0]
    settings = {"vocab_size": 1200, "english_core_size": 700, "publish_text": publish_text}
    run = finished(
        tokengraft.train(data=text, algorithm="unigram", text_profile=None, out=tmp_path / "run", **settings)
    )
    live_pages.write_data(Site(run, str, copy, []))
    own = run.tokenizers()
    assert (first_line in (copy / "data" / "try-it.js").read_text()) == publish_text
    with reading(browser) as page:
        check_trying(page, f"{copy.as_uri()}/", own["merged"], own["core"])
        samples = page.get_by_label("Sample").locator("option").all_inner_texts()
    assert samples == ["Marathi (mr)"] * publish_text + ["English (en)", "Your own text"]


def test_typed_text_is_kept_while_a_sample_is_shown(page, address):
    serve_library(page)
    start_trying(page, address)
    box, samples = page.get_by_label("Text to tokenize"), page.get_by_label("Sample")
    box.fill(TYPED[0])
    ids = shown_ids(page)
    samples.select_option(label="Hindi (hi)")
    assert shown_ids(page) != ids
    samples.select_option(label="Your own text")
    assert (box.input_value(), shown_ids(page)) == (TYPED[0], ids)


def test_a_host_that_hangs_gives_a_message_and_start_keeps_the_focus(page, address):
    unanswered = []
    page.route("**/tokenizers.mjs", lambda route: unanswered.append(route))
    page.clock.install()
    visit(page, f"{address}try-it.html")
    with page.expect_request("**/tokenizers.mjs"):
        page.get_by_role("button", name="Start").press("Enter")
    assert page.locator(".tg-status").inner_text() == "Loading…"
    page.clock.run_for(21_000)
    assert "The library could not be loaded" in page.locator(".tg-status.tg-warning").inner_text()
    unanswered.pop().abort()
    serve_library(page)
    page.keyboard.press("Enter")
    page.locator(".tg-passed").wait_for()


def test_copy_keeps_the_focus(page, address):
    visit(page, address)
    page.locator("#how-to-load-it .copybtn").first.press("Enter")
    assert page.evaluate("document.activeElement.dataset.tooltip") == "Copied!"


def test_the_library_is_fetched_only_on_start_and_only_the_pinned_file_is_run(page, address):
    requests = serve_library(page, lambda script: script + b"\nwindow.ran = 1;")
    visit(page, f"{address}try-it.html")
    page.wait_for_load_state("networkidle")
    assert requests == []
    assert "The library could not be loaded" in start_trying(page, address)
    assert len(requests) == 1 and page.evaluate("window.ran") is None
    assert page.get_by_label("Text to tokenize").is_hidden()
    serve_library(page)
    page.get_by_role("button", name="Start").click()
    page.locator(".tg-passed").wait_for()
    assert all(shown_ids(page))


def test_the_try_it_page_says_when_the_ids_do_not_match(copy, browser):
    script = (copy / "data" / "try-it.js").read_text(encoding="utf-8")
    data = json.loads(json.loads(script[script.index("(") + 1 : script.rindex(")")]))
    data["tokenizers"][0]["cases"][1][1][0] += 1
    live_pages.write_script(copy, "try-it", data)
    with reading(browser) as page:
        serve_library(page)
        said = start_trying(page, f"{copy.as_uri()}/")
    assert "do not match Python's in 1 of" in said and data["tokenizers"][0]["cases"][1][0] in said


def test_the_vocabulary_page_searches_and_filters_as_pandas_does(small_run, page, address):
    frame = tokengraft.load(small_run[0]).vocabulary()
    visit(page, f"{address}browse-vocabulary.html")
    assert [int(row[0]) for row in rows(page)] == list(frame.nlargest(50, "uses").id)
    page.get_by_label("Order").select_option("id")
    page.get_by_role("button", name="Next", exact=True).click()
    assert [row[1] for row in rows(page)] == list(frame.text[50:100])
    for label, start in (("Language", "German"), ("Script", "Latin"), ("Stage", "extension")):
        choose(page, label, start)
    page.get_by_label("Search the tokens").fill("SCH")
    chosen = frame.query("language == 'de' and script == 'Latin' and stage == 'extension'")
    expected = chosen[chosen.text.str.contains("sch")]
    assert 1 < len(expected) <= 50 and {int(row[0]) for row in rows(page)} == set(expected.id)
    page.get_by_label("Search the tokens").fill("no such token")
    assert rows(page) == [] and page.locator(".tg-status").inner_text() == "No token matches."


def publish_vocabulary(book, tokens, normalizer, byte_level):
    """Give the book a vocabulary of these tokens, with ids from 30,620."""
    raw = Tokenizer(models.BPE({token: 30_620 + place for place, token in enumerate(tokens)}, []))
    raw.normalizer = normalizer
    spelling = Spelling(raw, byte_level, raw.get_vocab())
    frame = pd.DataFrame({"id": list(spelling.tokens), "text": map(spelling.readable, spelling.tokens)})
    frame = frame.assign(uses=0, language=None, script="x", stage="y")
    loaded = SimpleNamespace(tokenizer=raw, byte_level=byte_level)
    live_pages.write_script(book, "vocabulary", live_pages.vocabulary_columns(frame, loaded))


@pytest.mark.parametrize(
    ("normalizer", "byte_level", "tokens", "first_found"),
    [
        pytest.param(
            normalizers.BertNormalizer(),
            False,
            ["further", "fur", "viet", "mornings", "morning", "##ing", "中"],
            {"für": "fur", "fu\u0308r": "fur", "Việt": "viet", "morning ": "morning", "▁morning": "morning"}
            | {"30,624": "morning", "30 624": "morning", "##ing": "##ing", "中": "中", "\u0301": None},
            id="uncased",
        ),
        pytest.param(
            normalizers.NFC(),
            True,
            ["Ġfur", "ĠfÃ¼r", "Ġmorning", "ĊĊ", "Ċ", "ĉ", "other", "Ġthe"],
            {"für": "▁für", "morning ": "▁morning", r"\n": r"\n", r"\n\n": r"\n\n", r"\t": r"\t"}
            | {"Ġthe": "▁the", " the": "▁the", "Ċ": r"\n", "mörning": None},
            id="byte-level",
        ),
        pytest.param(
            normalizers.Sequence([normalizers.Prepend("▁"), normalizers.NFKC(), normalizers.Replace("ي", "ی")]),
            False,
            ["<0x0A>", "▁five", "▁این", "ing"],
            {r"\n": "<0x0A>", "ﬁve": "▁five", "اين": "▁این", "##ing": "ing"},
            id="byte fallback",
        ),
    ],
)
def test_the_vocabulary_search_knows_the_tokenizers_normalization_and_spelling(
    normalizer, byte_level, tokens, first_found, copy, browser
):
    publish_vocabulary(copy, tokens, normalizer, byte_level)
    found = {}
    with reading(browser) as page:
        visit(page, copy / "browse-vocabulary.html")
        for typed in first_found:
            page.get_by_label("Search the tokens").fill(typed)
            found[typed] = next((row[1] for row in rows(page)), None)
    assert found == first_found


def test_back_returns_to_the_same_filter_and_rows(page, address):
    visit(page, f"{address}browse-vocabulary.html")
    rows(page)
    choose(page, "Language", "Hindi")
    page.get_by_role("button", name="Next", exact=True).click()
    before = rows(page)
    visit(page, f"{address}metrics.html")
    page.go_back()
    assert rows(page) == before and {row[2] for row in before} == {"Hindi (hi)"}
    assert page.get_by_label("Language").locator("option:checked").inner_text().startswith("Hindi")


def test_the_last_page_of_tokens_keeps_the_focus_on_next(copy, browser):
    publish_vocabulary(copy, [f"token{number}" for number in range(60)], normalizers.NFC(), False)
    with reading(browser) as page:
        visit(page, copy / "browse-vocabulary.html")
        page.get_by_role("button", name="Next", exact=True).press("Enter")
        page.keyboard.press("Enter")
        assert len(rows(page)) == 10
        assert page.evaluate("document.activeElement.textContent") == "Next"


@pytest.mark.slow
def test_the_vocabulary_page_draws_one_page_of_200_000_tokens_and_keeps_markup_as_text(small_run, copy, browser):
    texts = [f"token{id}" for id in range(199_999)] + [TYPED[2]]
    frame = pd.DataFrame({"id": range(200_000), "text": texts, "uses": 0, "language": None})
    columns = live_pages.vocabulary_columns(frame.assign(script="x", stage="y"), load_tokenizer(small_run[0]))
    live_pages.write_script(copy, "vocabulary", columns)
    with reading(browser, 390) as page:
        visit(page, copy / "browse-vocabulary.html")
        assert len(rows(page)) == 50 and "of 200,000 tokens" in page.locator(".tg-status").inner_text()
        page.get_by_label("Search the tokens").fill("199999")
        assert [row[1] for row in rows(page)] == [TYPED[2]]
        assert page.evaluate("window.ran") is None and not overflows(page)


def test_a_tap_and_the_keyboard_reach_a_charts_values(small_run, browser, address):
    means = tokengraft.load(small_run[0]).metrics().groupby("tokenizer").tokens_per_line.mean()
    with reading(browser, 390, allowed=address, has_touch=True) as page:
        visit(page, address)
        page.locator(".role-mark path[aria-label*='This tokenizer']").tap()
        assert f"{means['merged']:.1f}" in page.locator("#vg-tooltip-element.visible").inner_text()
        page.locator(".tg-values summary").press("Enter")
        with page.expect_download() as download:
            page.get_by_role("link", name="Download as CSV").press("Enter")
        assert page.locator(".tg-values tbody tr").count() == 2
        table = list(csv.DictReader(download.value.path().read_text().splitlines()))
    costs = {row["Tokenizer"]: float(row["Tokens per line"]) for row in table}
    assert costs == pytest.approx({"This tokenizer": means["merged"], "The core alone": means["core"]})


def test_the_contents_drawer_closes_after_a_tap(browser, address):
    with reading(browser, 390, allowed=address, has_touch=True) as page:
        visit(page, f"{address}metrics.html")
        page.locator(".secondary-toggle:visible").tap()
        (entry := page.locator(".page-toc").get_by_role("link", name="The retrieval alarm")).tap()
        entry.wait_for(state="hidden")
        page.wait_for_function(
            "Math.abs(document.querySelector('#the-retrieval-alarm').getBoundingClientRect().top) < 200"
        )


@pytest.mark.slow
def test_search_finds_a_language_by_name_and_opens_at_a_parameter(page, address):
    visit(page, f"{address}search.html?q=Arabic")
    page.locator("#search-results a[href^='05_analysis']").first.click()
    page.wait_for_function("location.pathname.endsWith('05_analysis.html') && scrollY > 0")
    visit(page, f"{address}search.html?q=fairness")
    page.locator("#search-results a[href='parameters.html#fairness']").wait_for()
    page.locator("#search-results a[href^='parameters']").first.click()
    page.wait_for_url("**/parameters.html#fairness")
    page.wait_for_function("Math.abs(document.querySelector('#fairness').getBoundingClientRect().top) < 200")


def test_a_search_excerpt_quotes_the_match_and_not_the_contents(page, address):
    visit(page, f"{address}search.html?q=retrieval alarm")
    excerpt = page.locator("#search-results li:has(a[href='metrics.html']) .context").inner_text()
    visit(page, f"{address}metrics.html")
    article = " ".join(page.locator("article.bd-article").text_content().replace("#", "").split())
    assert "retrieval alarm" in excerpt.lower()
    assert " ".join(excerpt.strip(".").replace("#", "").split()) in article


@pytest.mark.slow
def test_a_chapter_shows_this_runs_parameters_and_only_its_sections(page, address):
    visit(page, f"{address}03_extension.html")
    assert "vocab_size = 3000" in page.locator("details.hide pre").text_content()
    visit(page, f"{address}05_analysis.html")
    headings = " ".join(page.locator("article h2").all_text_contents())
    assert "The cost of text" in headings and "retrieval" not in headings and "baselines" not in headings
