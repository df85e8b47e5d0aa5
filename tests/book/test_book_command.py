"""`tokengraft book`, and which cells of a notebook reach a book."""

import pytest
from nbformat import v4
from support.books import SMALL, snapshot
from support.cli import tokengraft as command

import tokengraft
from tokengraft._book.chapters import chapter
from tokengraft._views import display
from tokengraft.notebook import open_run


@pytest.fixture
def edited(tmp_path):
    """A run from whose core a notebook has dropped a token, before it made the tokenizer again."""
    tokengraft.train(out=tmp_path / "run", publish_tokenizer=False, **SMALL)
    run = open_run({"out": str(tmp_path / "run")})
    run.save_core(run.core().without(["because"]))
    return run


@pytest.mark.slow
def test_the_book_is_of_the_run_as_it_stands_and_may_leave_the_tokenizer_out(edited, tmp_path):
    edited.save_tokenizer(edited.core(), edited.additions())
    (edited.out / "notebooks").mkdir()
    (edited.out / "notebooks" / "01_corpus.ipynb").write_text("papermill's own copy")
    before = snapshot(edited.out)
    done = command("book", "run", cwd=tmp_path)
    assert before.items() <= snapshot(edited.out).items()
    assert done.stdout.strip().endswith("index.html") and "stay as they are" in done.stderr
    command("verify", edited.out)
    front = (edited.out / "book" / "index.html").read_text(encoding="utf-8")
    assert edited.manifest()["tokenizer_sha256"] in front and "drop_tokens: [because]" in front
    assert "does not carry the tokenizer" in front and "try-it.html" not in front
    assert not {"downloads", "data", "try-it.html"} & {path.name for path in (edited.out / "book").iterdir()}


def test_a_tokenizer_that_is_behind_its_stages_is_refused(edited):
    before = snapshot(edited.out)
    with pytest.raises(tokengraft.InputError, match="Run 04_merge again"):
        tokengraft.book(edited.out)
    assert snapshot(edited.out) == before


@pytest.mark.parametrize(
    ("cells", "kept"),
    [
        ("# T, no, yes", "# T, yes"),
        ("## A, yes, no, yes", "## A, yes, yes"),
        ("## A, yes, prose, no, yes, more, yes", "## A, yes, more, yes"),
        ("## A, no, prose, yes, ### B, yes, ## C, yes", "## C, yes"),
        ("## A, yes, ### B, no, prose, ## C", "## A, yes, ## C"),
    ],
)
def test_a_cell_that_does_not_apply_takes_its_prose_or_its_section_with_it(cells, kept, monkeypatch):
    def cell(source):
        if source not in ("yes", "no"):
            return v4.new_markdown_cell(source)
        made = v4.new_code_cell(source)
        monkeypatch.setattr(display, "_display", lambda x: made.outputs.append(v4.new_output("display_data", x)))
        (display.note if source == "yes" else display.not_applicable)('<p class="tg-not-applicable">')
        return made

    notebook = v4.new_notebook(cells=list(map(cell, ["# Title", *cells.split(", ")])))
    assert [x.source for x in chapter("a.ipynb", notebook, str, {}, False).cells[1:]] == kept.split(", ")
