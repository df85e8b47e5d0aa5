"""A book is safe to publish as it is built: a planted secret is in the notebooks, and nowhere in the site."""

import json
import re
from zipfile import ZipFile

import nbformat
import pytest
from support.cli import tokengraft
from support.text import made_up_lines, write_lines

from tokengraft import train
from tokengraft._book.chapters import chapter
from tokengraft._book.downloads import Site
from tokengraft._book.front_page import run_summary
from tokengraft._book.model_card import model_card
from tokengraft._notebook.run import finished
from tokengraft._params import load_params
from tokengraft._support.markup import TWIN
from tokengraft._support.public import path_shortener, shorten_all
from tokengraft.notebook import measure

SECRET = "zqxacme"
SMALL = {"algorithm": "byte_bpe", "vocab_size": 400}


def leaks(book):
    """The files of a site that hold the secret, those in its zip files included."""
    files = {path.name: path.read_bytes() for path in book.rglob("*") if path.is_file()}
    for path in book.rglob("*.zip"):
        with ZipFile(path) as archive:
            files |= {name: archive.read(name) for name in archive.namelist()}
    return [name for name, content in files.items() if SECRET.encode() in (name.encode() + content).lower()]


def shown(path):
    """What JupyterLab shows of an executed copy."""
    outputs = [x for cell in nbformat.read(path, 4).cells for x in cell.get("outputs", [])]
    return " ".join(output.get("data", {}).get("text/plain", "") for output in outputs)


@pytest.fixture
def home(tmp_path):
    """A folder whose name, subfolders, ignored file, first document and evaluation lines all hold the secret."""
    home = tmp_path / f"{SECRET}'s é"
    first = {"de": [f"Konto {SECRET}1 ist leer", *made_up_lines("de", 80)], "hi": made_up_lines("hi", 80)}
    data = write_lines(home / f"{SECRET}-text", first)
    (data / f"{SECRET}-layoffs.xlsx").write_bytes(b"PK\3\4\0")
    write_lines(data / "en" / f"{SECRET}-board", {"minutes": made_up_lines("en", 80)})
    lines = [f"{SECRET}é {SECRET}e {SECRET.upper()} {number}" for number in range(5)]
    write_lines(home / f"{SECRET}-eval", {"de": lines, "en": lines})
    plain = write_lines(tmp_path / "plain", {"en": made_up_lines("en", 80), "de": made_up_lines("de", 80)})
    train("kazakh-bpe", data=plain, text_profile=None, out=home / f"{SECRET}-base", **SMALL)
    train("balanced", data=plain, vocab_size=900, english_core_size=600, out=home / f"{SECRET}-old")
    return home


@pytest.mark.slow
def test_a_runs_book_holds_no_secret(home):
    settings = {"eval_data": f"{SECRET}-eval", "base_tokenizer": f"{SECRET}-base", "baselines": f"{SECRET}-old"}
    settings |= {"new_tokens": 60, "languages": "de,hi,en", "pack": True, "block_size": 32, "exports": "tiktoken"}
    flags = [f"--set={name}={value}" for name, value in (settings | {"shuffle": False}).items()]
    tokengraft("run", "extend", "--data", f"{SECRET}-text", "--out", f"../{SECRET}-out", *flags, cwd=home)
    out = home.with_name(f"{SECRET}-out")
    assert leaks(out / "book") == []
    assert f"{SECRET}-layoffs.xlsx" in shown(out / "notebooks" / "01_corpus.ipynb")
    assert f"`{SECRET}-old`" in shown(out / "notebooks" / "05_analysis.ipynb")
    assert f"Konto {SECRET}1" in shown(out / "notebooks" / "07_pack.ipynb")
    analysis = (out / "book" / "05_analysis.html").read_text(encoding="utf-8")
    assert "baseline 1" in analysis and "These lines are from the bundled sample" in analysis
    assert 'href="downloads/metrics.csv"' in analysis
    assert re.search(r'To try your own text, open <a [^>]*href="try-it.html"', analysis)


@pytest.mark.slow
@pytest.mark.parametrize(
    "command",
    [
        f"compare {SECRET}-base {SECRET}-old --data {SECRET}-eval",
        f"sweep --set vocab_size=900 --set english_core_size=600 --vary data={SECRET}-text,../plain",
    ],
    ids=["compare", "sweep"],
)
def test_a_comparisons_book_holds_no_secret(home, command):
    tokengraft(*command.split(), "--out", "out", cwd=home)
    assert leaks(home / "out" / "book") == []
    assert "tokenizer 2" in (home / "out" / "book" / "downloads" / "metrics.csv").read_text(encoding="utf-8")
    assert SECRET in shown(home / "out" / "notebooks" / "compare.ipynb")


@pytest.mark.parametrize(("publish_text", "expected"), [(False, "sample"), (True, "own")])
def test_publish_text_chooses_between_an_outputs_twins(publish_text, expected):
    twins = [{"data": {"text/plain": text}, "quotes": text == "own"} for text in ("own", "sample")]
    output = nbformat.v4.new_output("display_data", {"text/plain": SECRET}, metadata={TWIN: twins})
    printed = nbformat.v4.new_output("stream", text="a word")
    cells = [
        nbformat.v4.new_code_cell(outputs=[output]),
        nbformat.v4.new_code_cell(outputs=[printed], metadata={"tags": ["quotes-text"]}),
    ]
    page = chapter("a.ipynb", nbformat.v4.new_notebook(cells=cells), str, {}, publish_text)
    assert [x.data["text/plain"] for x in page.cells[1].outputs] == [expected]
    assert ("a word" in json.dumps(page)) == publish_text


@pytest.mark.parametrize("folder", [SECRET, f"{SECRET}\u200cها", f"{SECRET}/*.txt"])
def test_a_parameters_path_gives_way_to_its_name(folder):
    values = load_params("balanced", {"data": folder, "required_tokens": ["/usr"]}).model_dump(mode="json")
    public = shorten_all(values, path_shortener(values | {"out": "/runs/a"}))
    assert (public["data"], public["required_tokens"]) == ("path/to/data", ["/usr"])


def test_the_front_page_and_the_card_of_a_trim_give_the_models_verdict(home):
    text = write_lines(home / "trim", {"en": made_up_lines("en", 80)})
    given = {"base_tokenizer": home / f"{SECRET}-base", "keep_tokens": 380, "data": text, "eval_data": text}
    run = train("trim", **given, out=home / "trimmed")
    assert list(measure(run).measurements) == ["base", "merged"]
    language = {"language": "en", "cosine": 0.9, "characters": 9, "lost_characters": 0, "base_lost_characters": 0}
    record = {"format_version": 1, "tokenizer_sha256": run.manifest()["tokenizer_sha256"], "kind": "encoder"}
    record |= {"rows": 380, "kept_rows": 380, "base_rows": 400, "unspelled_rows": 0, "tuning": None}
    (run.out / "model").mkdir()
    (run.out / "model" / "adaptation.json").write_text(
        json.dumps(record | {"languages": [language], "not_measured": None, "notes": []})
    )
    site = Site(finished(run), str, home / "book", [])
    for page in (run_summary(site), model_card(site)):
        assert "The model got worse in English" in page
        assert "calls for a change" not in page and "under new ids" in page
